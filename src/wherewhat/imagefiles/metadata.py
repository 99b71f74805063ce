"""What an edited copy keeps of a file besides its pixels."""

import io
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image, JpegImagePlugin

from wherewhat.imagefiles.containers import (
    is_jpeg_metadata,
    jpeg_segments,
    photoshop_resources,
    png_chunks,
    webp_chunks,
)
from wherewhat.imagefiles.pillow import open_with_pillow
from wherewhat.imagefiles.raster import is_turned
from wherewhat.imagefiles.reading import is_tiff, own_pixel_limit
from wherewhat.imagefiles.scrubbing import IFD, Dataset, Scrubber, Tag

IPTC_RESOURCE = 0x0404
PHOTOSHOP = b"Photoshop 3.0\0"
PNG_XMP = "XML:com.adobe.xmp"

_JPEG_KNOWN = (b"Exif\0", b"http://ns.adobe.com/xap/1.0/\0", b"ICC_PROFILE\0", PHOTOSHOP)
_JFIF_BYTES = 18  # without a thumbnail
_PNG_KEPT = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"tIME")
_PNG_KNOWN = b"IHDR PLTE IDAT IEND tRNS iCCP pHYs sBIT bKGD eXIf tEXt zTXt iTXt".split()
_WEBP_KNOWN = (b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ICCP", b"EXIF", b"XMP ")
_RAW_PROFILE = "Raw profile type "  # ImageMagick's way to put EXIF, IPTC or XMP into a PNG


@dataclass
class Metadata:
    """Holds no preview, and no location or serial number unless those were asked for."""

    format: str = "PNG"
    """As Pillow names it."""
    orientation: int = 1
    """Of the stored pixels. Everything else here describes the upright picture."""
    dpi: tuple[float, float] | None = None
    exif: Image.Exif = field(default_factory=Image.Exif)
    xmp: bytes | None = None
    iptc: list[Dataset] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    """How the file was compressed, and what else only its own format can hold."""
    dropped_private: bool = False
    """Whether the file has a location or a serial number that is not here."""
    is_complete: bool = False
    """Whether nothing at all was left out, so that the file itself may be passed on."""


def read_metadata(content: bytes, keep_location: bool = False) -> Metadata:
    """Collect the captions, dates, copyright and encoder settings of a file that decodes.

    Args:
        content: the whole file.
        keep_location: also keep GPS positions, place names and serial numbers.

    Returns:
        What `file_bytes` needs to write an edited copy.

    Example:
        >>> read_metadata(Path("phone.jpg").read_bytes()).dropped_private
        True
    """
    found, scrubber = Metadata(), Scrubber(keep_location)
    with own_pixel_limit():
        if is_tiff(content):
            from wherewhat.imagefiles.tiff_metadata import read_tiff_metadata  # slow to import

            read_tiff_metadata(content, found, scrubber)
        else:
            _read_with_pillow(content, found, scrubber)
    found = turned(found)
    found.dropped_private = scrubber.dropped_private
    found.is_complete = not scrubber.dropped_any
    return found


def turned(metadata: Metadata) -> Metadata:
    """With width and height swapped, if the orientation swaps them. Twice gives the same back."""
    if not is_turned(metadata.orientation):
        return metadata
    exif = copy_of(metadata.exif)
    _swap(exif, Tag.XResolution, Tag.YResolution)
    if IFD.Exif in exif:
        exif[IFD.Exif] = dict(exif[IFD.Exif])
        _swap(exif[IFD.Exif], Tag.ExifImageWidth, Tag.ExifImageHeight)
    return replace(metadata, exif=exif, dpi=metadata.dpi and metadata.dpi[::-1])


def copy_of(exif: Image.Exif) -> Image.Exif:
    copy = Image.Exif()
    copy.update(exif)
    return copy


def take_exif(source: Image.Exif, found: Metadata, scrubber: Scrubber) -> None:
    """Raises on broken EXIF, of which nothing but the orientation is then kept."""
    found.orientation = source.get(Tag.Orientation, 1)
    exif = scrubber.exif(source)
    exif.tobytes()  # fails for a value of the wrong type
    found.exif = exif


def take_iptc(block: bytes, found: Metadata, scrubber: Scrubber) -> None:
    """From IPTC itself, or from Photoshop's resources, which hold it."""
    if not block.startswith(b"\x1c"):
        resources = photoshop_resources(block)
        block = resources.pop(IPTC_RESOURCE, b"")
        scrubber.dropped_any |= bool(resources) or not block
    found.iptc = found.iptc or scrubber.iptc(block)


def _swap(tags: Any, first: int, second: int) -> None:
    if first in tags and second in tags:
        tags[first], tags[second] = tags[second], tags[first]


def _read_with_pillow(content: bytes, found: Metadata, scrubber: Scrubber) -> None:
    picture = open_with_pillow(io.BytesIO(content))
    found.format = "JPEG" if picture.format == "MPO" else str(picture.format)
    try:
        source = picture.getexif()
        take_exif(source, found, scrubber)
        scrubber.dropped_any |= bool(source.get_ifd(IFD.IFD1))
    except Exception:  # broken EXIF is no reason to lose a picture
        scrubber.dropped_any = True
    across, down = map(float, picture.info.get("dpi", (0, 0)))
    found.dpi = (across, down) if across > 0 and down > 0 else None
    found.xmp = scrubber.xml(picture.info.get("xmp"))
    if isinstance(picture, JpegImagePlugin.JpegImageFile):
        _read_jpeg(picture, content, found, scrubber)
    elif found.format == "PNG":
        _read_png(picture, content, found, scrubber)
    elif found.format == "WEBP":
        names = [name for name, _ in webp_chunks(content)]
        scrubber.dropped_any |= not set(names) <= set(_WEBP_KNOWN)
        found.options = {"lossless": True, "exact": True} if b"VP8L" in names else {}
    else:
        scrubber.dropped_any = True
        if (nclx := picture.info.get("nclx_profile")) and not picture.info.get("icc_profile"):
            found.options = {k: nclx[k] for k in ("color_primaries", "transfer_characteristics")}


def _read_jpeg(picture: Any, content: bytes, found: Metadata, scrubber: Scrubber) -> None:
    seen: Counter[bytes | None] = Counter()
    photoshop = b""
    for marker, segment in jpeg_segments(content):
        is_jfif = marker == b"\xff\xe0" and len(segment) == _JFIF_BYTES
        if is_jpeg_metadata(marker, segment) and not is_jfif:
            kind = next((start for start in _JPEG_KNOWN if segment.startswith(start, 4)), None)
            seen[marker if marker == b"\xff\xfe" else kind] += 1
            if kind == PHOTOSHOP:
                photoshop += segment[4 + len(PHOTOSHOP) :]
    del seen[b"ICC_PROFILE\0"]  # which alone comes in several parts
    scrubber.dropped_any |= None in seen or max(seen.values(), default=1) > 1
    if photoshop:
        take_iptc(photoshop, found, scrubber)

    # With the same tables, the blocks that the edit leaves alone hardly change.
    tables, sampling = picture.quantization, JpegImagePlugin.get_sampling(picture)
    if is_turned(found.orientation):
        tables = {n: np.reshape(table, (8, 8)).T.ravel().tolist() for n, table in tables.items()}
    # Pillow cannot halve the chroma only downwards, which is what 4:2:2 becomes when turned.
    is_halved_downwards = sampling == 1 and is_turned(found.orientation)
    if picture.mode == "RGB" and (sampling == -1 or is_halved_downwards):
        sampling = 0
    found.options = {
        "qtables": tables,
        "subsampling": sampling,
        "progressive": bool(picture.info.get("progressive")),
    }
    if (comment := picture.info.get("comment")) and scrubber.allows("", comment):
        found.options["comment"] = comment


def _read_png(picture: Any, content: bytes, found: Metadata, scrubber: Scrubber) -> None:
    chunks = list(png_chunks(content))
    scrubber.dropped_any |= any(name not in (*_PNG_KEPT, *_PNG_KNOWN) for name, _ in chunks)
    texts = {}
    for name, text in picture.text.items():
        if name.startswith(_RAW_PROFILE) or name == "exif":
            scrubber.dropped_any = True
            with suppress(ValueError, IndexError):
                block = bytes.fromhex(text.split(maxsplit=2)[2])  # after its type and its length
                if name.endswith(("iptc", "8bim")):
                    take_iptc(block, found, scrubber)
                elif name.endswith("xmp"):
                    found.xmp = found.xmp or scrubber.xml(block)
        elif name != PNG_XMP and scrubber.allows(name, text):
            texts[name] = text
    found.options = {"chunks": [chunk for chunk in chunks if chunk[0] in _PNG_KEPT], "texts": texts}
