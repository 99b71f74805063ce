"""Taking previews, locations and serial numbers out of EXIF, XMP and IPTC metadata."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from PIL import ExifTags, Image

Tag, IFD = ExifTags.Base, ExifTags.IFD

# Any other tag may be a maker's own, with a preview inside, or say how the samples were stored.
MAIN_TAGS = (
    Tag.DocumentName,
    Tag.ImageDescription,
    Tag.Make,
    Tag.Model,
    Tag.XResolution,
    Tag.YResolution,
    Tag.PageName,
    Tag.ResolutionUnit,
    Tag.Software,
    Tag.DateTime,
    Tag.Artist,
    Tag.YCbCrPositioning,
    Tag.Rating,
    Tag.RatingPercent,
    Tag.Copyright,
    Tag.XPTitle,
    Tag.XPComment,
    Tag.XPAuthor,
    Tag.XPKeywords,
    Tag.XPSubject,
)
_EXPOSURE_TAGS = range(Tag.ExposureTime, Tag.Gamma + 1)
_SERIAL_TAGS = (
    Tag.BodySerialNumber,
    Tag.LensSerialNumber,
    Tag.CameraSerialNumber,
    Tag.ImageUniqueID,  # some phones put their sensor's serial number here
)
_LONGEST_BINARY_VALUE = 64  # bytes: too few for any picture

_PRIVATE_NAME = re.compile(
    r"gps|serial|latitude|longitude|longtitude|altitude|location|geotag|imageuniqueid|"
    r"(^|:)(city|state|country|countrycode|lat|lon|lng)$",
    re.IGNORECASE,
)
_PRIVATE_TEXT = re.compile(
    r"\b(gps\w*|serial ?(number|no)?|s/n|lat(itude)?)\s*[:=#]", re.IGNORECASE
)
# Other pictures that were stored with this one, the notes that announce them, and local paths.
_STALE_NAME = re.compile(
    r"thumb|preview|gainmap|hdrgm|depthmap|motionphoto|microvideo|bindata|makernote|filepath|"
    r"extendedxmp|tiff:orientation",
    re.IGNORECASE,
)
_STALE_NAMESPACE = re.compile(
    r"gain-?map|/g/img/|ns\.google\.com/photos/(dd/)?1\.0/(image|depth|container|audio|device)|"
    r"ns\.apple\.com/(pixeldata|depthdata)",
    re.IGNORECASE,
)
# A run of base64 or hexadecimal, or the first bytes of a JPEG or PNG file.
_EMBEDDED = re.compile(r"[A-Za-z0-9+/]{130}|/9j/[A-Za-z0-9+/]{20}|iVBORw0KGgo|\xff\xd8\xff|\x89PNG")

Dataset = tuple[int, int, bytes]  # of IPTC: record, number, value
_IPTC_CHARACTER_SET = (1, 90)
_IPTC_PLACES = (26, 27, 90, 92, 95, 100, 101)
_IPTC_PREVIEWS = (125, 200, 201, 202)


@dataclass
class Scrubber:
    """Each method returns what may be copied into an edited file, and notes what it left out."""

    keep_location: bool
    dropped_private: bool = False
    dropped_any: bool = False

    def allows_private(self) -> bool:
        """Ask this for each location or serial number that is met."""
        if not self.keep_location:
            self.dropped_private = self.dropped_any = True
        return self.keep_location

    def allows(self, name: str, value: Any) -> bool:
        """Whether a named value, such as a PNG's text or an XMP property, may stay."""
        text = value.decode("latin-1") if isinstance(value, bytes) else str(value)
        if _STALE_NAME.search(name) or _EMBEDDED.search(re.sub(r"[\r\n]\s*", "", text)):
            self.dropped_any = True
            return False
        if _PRIVATE_NAME.search(name) or _PRIVATE_TEXT.search(text):
            return self.allows_private()
        return True

    def exif(self, source: Image.Exif) -> Image.Exif:
        """Without the orientation, the thumbnail and the MakerNote."""
        kept = Image.Exif()
        pointers = (IFD.Exif, IFD.GPSInfo, Tag.Orientation)
        kept.update(self._tags({t: source[t] for t in source if t not in pointers}, MAIN_TAGS))
        if exposure := self._tags(source.get_ifd(IFD.Exif), _EXPOSURE_TAGS):
            if IFD.Interop in source.get_ifd(IFD.Exif):  # where cameras say "Adobe RGB"
                exposure[IFD.Interop] = {1: str(source.get_ifd(IFD.Interop).get(1, "R98"))[:3]}
            kept[IFD.Exif] = exposure
        if (place := source.get_ifd(IFD.GPSInfo)) and self.allows_private():
            kept[IFD.GPSInfo] = {tag: v for tag, v in place.items() if self.allows("", v)}
        return kept

    def _tags(self, tags: Mapping[int, Any], known: range | tuple[int, ...]) -> dict[int, Any]:
        kept = {}
        for tag, value in tags.items():
            if tag in _SERIAL_TAGS:
                stays = self.allows_private()
            elif tag in known and tag in ExifTags.TAGS and tag not in (IFD.Interop, Tag.MakerNote):
                is_text = tag in MAIN_TAGS or tag == Tag.UserComment or isinstance(value, str)
                is_short = not isinstance(value, bytes) or len(value) <= _LONGEST_BINARY_VALUE
                stays = self.allows("", value) if is_text else is_short
            else:
                stays = False
            if not stays:
                self.dropped_any = True
            elif isinstance(value, str) and not value.isascii():
                kept[tag] = value.encode("latin-1", "replace")  # the bytes that Pillow read
            else:
                kept[tag] = value
        return kept

    def xml(self, packet: bytes | str | None) -> bytes | None:
        """XMP, or an OME-TIFF's description. What cannot be parsed cannot be checked, and goes."""
        if not packet:
            return None
        packet = packet.encode() if isinstance(packet, str) else packet
        try:
            document = minidom.parseString(packet.strip(b"\0 \t\r\n"))
            changed = document.doctype or self._prune(document)
        except (ExpatError, RecursionError, ValueError, LookupError):
            document = None
        if document is None or document.doctype or not document.documentElement:
            self.dropped_any = True
            return None
        if not changed:
            return packet
        self.dropped_any = True
        return "".join(node.toxml() for node in document.childNodes).encode()

    def _prune(self, parent: Any) -> bool:
        changed = False
        for node in list(parent.childNodes):
            if not self._allows_node(node):
                parent.removeChild(node)
                changed = True
            elif node.nodeType == node.ELEMENT_NODE:
                for attribute in list(node.attributes.values()):
                    if not self._allows_node(attribute):
                        node.removeAttributeNode(attribute)
                        changed = True
                changed |= self._prune(node)
        return changed

    def _allows_node(self, node: Any) -> bool:
        name, value = node.nodeName, node.nodeValue or ""
        if name.startswith("xmlns"):
            return not _STALE_NAMESPACE.search(value)
        if _STALE_NAMESPACE.search(node.namespaceURI or ""):
            return False
        return self.allows(name, value)

    def iptc(self, block: bytes) -> list[Dataset]:
        kept = []
        for record, number, value in _datasets(block):
            is_text = record == 2 and number not in _IPTC_PREVIEWS
            if not is_text and (record, number) != _IPTC_CHARACTER_SET:
                self.dropped_any = True
            elif self.allows("location" if is_text and number in _IPTC_PLACES else "", value):
                kept.append((record, number, value))
        return kept


def _datasets(block: bytes) -> Iterator[Dataset]:
    start = 0
    while block[start : start + 1] == b"\x1c" and start + 5 <= len(block):
        record, number = block[start + 1 : start + 3]
        size, start = int.from_bytes(block[start + 3 : start + 5]), start + 5
        if size & 0x8000:  # so many bytes hold the size of a value too long to be text
            width = size & 0x7FFF
            start += width + int.from_bytes(block[start : start + width])
            yield 0, 0, b""
        else:
            yield record, number, block[start : start + size]
            start += size
