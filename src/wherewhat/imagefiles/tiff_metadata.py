"""A TIFF's tags and the layout of its stack: reading them, and writing a copy that has them."""

import io
import json
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import tifffile
from PIL import Image, TiffImagePlugin

from wherewhat.imagefiles.captions import iptc_block
from wherewhat.imagefiles.metadata import Metadata, take_exif, take_iptc
from wherewhat.imagefiles.raster import Raster, is_turned
from wherewhat.imagefiles.scrubbing import IFD, MAIN_TAGS, Scrubber, Tag
from wherewhat.imagefiles.tiff import Page, open_tiff, pages_of

# These say how the samples are stored.
_STORAGE_TAGS = (
    *(254, 256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 284, 297, 317, 320),
    *(322, 323, 324, 325, 338, 339, 347, 530, 532, Tag.InterColorProfile),
)
_GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737)
_IMAGEJ_KEPT = ("Labels", "LUTs", "Ranges")
_PHOTOMETRIC = {"grey": "minisblack", "channels": "minisblack", "rgb": "rgb", "cmyk": "separated"}
_ZLIB = {"compression": "zlib", "compressionargs": {"level": 2}}
_LARGEST_CLASSIC = 3_900_000_000


def read_tiff_metadata(content: bytes, found: Metadata, scrubber: Scrubber) -> None:
    found.format = "TIFF"
    with open_tiff(io.BytesIO(content)) as tiff:
        first, pages = tiff.pages.first, pages_of(tiff)
        tags = first.tags

        def raw(code: int) -> bytes:
            tag = tags.get(code)
            return content[tag.valueoffset : tag.valueoffset + tag.valuebytecount] if tag else b""

        found.xmp = scrubber.xml(raw(Tag.XMLPacket))
        for code in (Tag.IPTCNAA, Tag.ImageResources):
            if code in tags:
                take_iptc(raw(code), found, scrubber)
        has_layout = tiff.is_imagej or tiff.is_ome or tiff.is_shaped
        read = (*_STORAGE_TAGS, Tag.XMLPacket, Tag.IPTCNAA, Tag.ImageResources)
        try:
            source = Image.Exif()
            source.endian, source.bigtiff = tiff.byteorder, tiff.is_bigtiff
            source.load_from_fp(io.BytesIO(content), first.offset)
            for known in {*read, *([Tag.ImageDescription] if has_layout else [])} & set(source):
                del source[known]
            take_exif(source, found, scrubber)
        except Exception:  # broken EXIF is no reason to lose a picture
            scrubber.dropped_any = True
        # Only the first plane's tags were looked at.
        scrubber.dropped_any |= len(tiff.pages) > 1
        per_inch = {2: 1, 3: 2.54}.get(found.exif.get(Tag.ResolutionUnit, 2), 0)
        across, down = (float(found.exif.get(t, 0)) for t in (Tag.XResolution, Tag.YResolution))
        if per_inch and across > 0 and down > 0:
            found.dpi = across * per_inch, down * per_inch

        geo = [tags[code] for code in _GEO_TAGS if code in tags and scrubber.allows_private()]
        extra = [(tag.code, tag.dtype, tag.count, tag.value, True) for tag in geo]
        shown = {k: v for k, v in (tiff.imagej_metadata or {}).items() if k in _IMAGEJ_KEPT}
        found.options = {
            "planes": _plane_numbers(tiff, pages),
            "separate": first.planarconfig == tifffile.PLANARCONFIG.SEPARATE,
            "description": _layout(tiff, pages, found, scrubber),
            "tags": [*extra, *tifffile.imagej_metadata_tag(shown, "<")],
        }


def _plane_numbers(tiff: Any, pages: Sequence[Page]) -> list[list[tuple[int, int, int]]]:
    """For each page, keys that sort its planes into the order that they had."""
    order = {id(series): number for number, series in enumerate(tiff.series)}
    return [[(order[id(p.series)], plane, p.depth) for plane in p.planes] for p in pages]


def _layout(tiff: Any, pages: Sequence[Page], found: Metadata, scrubber: Scrubber) -> bytes | None:
    """The description that gives the planes their axes, the channels' names and the pixel size."""
    first = tiff.pages.first
    if tiff.is_ome:
        return scrubber.xml(first.description)
    if tiff.is_imagej:
        lines = first.description.splitlines(keepends=True)
        return "".join(line for line in lines if scrubber.allows("", line)).encode()
    if not tiff.is_shaped:
        return None
    is_same = len(tiff.series) == 1 and pages[0].is_plain and first.imagedepth == 1
    if is_same and not is_turned(found.orientation):
        fields = dict(tiff.shaped_metadata[0])
        fields.pop("truncated", None)
        kept = {name: value for name, value in fields.items() if scrubber.allows(name, value)}
        return json.dumps(kept).encode()
    scrubber.dropped_any = True
    return None


def tiff_bytes(pages: Sequence[Raster], metadata: Metadata) -> bytes:
    """The pages in the planes that they came from."""
    exif = dict(metadata.exif)
    if taken := exif.get(IFD.Exif, {}).get(Tag.DateTimeOriginal):
        exif.setdefault(Tag.DateTime, taken)
    blocks = {Tag.XMLPacket: metadata.xmp, Tag.IPTCNAA: iptc_block(metadata.iptc)}
    options = metadata.options if metadata.format == "TIFF" else {}
    keys = options.get("planes") or [[(0, number, 0)] for number in range(len(pages))]
    planes = {}
    for page, own in zip(pages, keys, strict=True):
        for key, values in zip(own, np.split(page.values, len(own), axis=-1), strict=True):
            planes[key] = page, values
    is_big = sum(page.values.nbytes for page in pages) > _LARGEST_CLASSIC
    directories = {tag: exif[tag] for tag in (IFD.Exif, IFD.GPSInfo) if tag in exif and not is_big}
    tags = [*_plain_tags(exif), *options.get("tags", ())]
    tags += [(code, "B", len(block), block, True) for code, block in blocks.items() if block]
    tags += [(code - 1, "I", 1, 0, True) for code in directories]  # see `_append_directories`
    first: dict[str, Any] = {
        "description": options.get("description") or _ascii(exif.get(Tag.ImageDescription)),
        "software": _ascii(exif.get(Tag.Software)) or False,
        "extratags": tags,
    }
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer, bigtiff=is_big, byteorder="<", ome=False) as writer:
        for key in sorted(planes):
            page, values = planes[key]
            storage = _storage(page, values, options.get("separate", False))
            writer.write(**storage, **_resolution(metadata), **first, metadata=None)
            first = {"software": False}
    _append_directories(buffer, directories)
    return buffer.getvalue()


def _storage(page: Raster, values: np.ndarray, separate: bool) -> dict[str, Any]:
    count = values.shape[2]
    colours = {"rgb": 3, "cmyk": 4}.get(page.space, 1)
    extra = ["unspecified"] * (count - colours)
    if page.has_alpha:  # which comes first among a TIFF's extra samples
        values = np.insert(values[..., :-1], colours, values[..., -1], axis=-1)
        extra[0] = "unassalpha"
    if count == 1:
        values, layout = values[..., 0], None
    elif separate:
        values, layout = np.moveaxis(values, -1, 0), "separate"
    else:
        layout = "contig"
    return _ZLIB | {
        "data": values,
        "photometric": _PHOTOMETRIC[page.space],
        "planarconfig": layout,
        "extrasamples": extra or None,
        "predictor": values.dtype.kind == "u" and values.dtype.itemsize < 8,
        "iccprofile": page.profile,
    }


def _resolution(metadata: Metadata) -> dict[str, Any]:
    """A TIFF keeps its own unit, which ImageJ names in the description."""
    own = [float(metadata.exif.get(tag, 0)) for tag in (Tag.XResolution, Tag.YResolution)]
    unit = metadata.exif.get(Tag.ResolutionUnit, 2)
    if metadata.format == "TIFF" and all(value > 0 for value in own) and unit in (1, 2, 3):
        return {"resolution": tuple(own), "resolutionunit": unit}
    return {"resolution": metadata.dpi, "resolutionunit": "inch"} if metadata.dpi else {}


def _plain_tags(exif: dict[int, Any]) -> list[tuple[Any, ...]]:
    tags: list[tuple[Any, ...]] = []
    for tag in set(MAIN_TAGS) - {Tag.ImageDescription, Tag.Software}:
        value = exif.get(tag)
        if Tag.XPTitle <= tag <= Tag.XPSubject and isinstance(value, bytes):
            tags.append((tag, "B", len(value), value, True))
        elif tag in (Tag.Rating, Tag.RatingPercent) and isinstance(value, int):
            tags.append((tag, "H", 1, value, True))
        elif text := _ascii(value):
            tags.append((tag, "s", 0, text, True))
    return tags


def _ascii(value: Any) -> bytes | None:
    if isinstance(value, str):
        return value.encode()
    return value if isinstance(value, bytes) else None


def _append_directories(buffer: io.BytesIO, directories: dict[Any, dict[int, Any]]) -> None:
    """tifffile writes no EXIF or GPS directory, so tags that stand in for them are filled in."""
    for code, values in directories.items():
        with open_tiff(buffer) as tiff:
            entry = tiff.pages.first.tags[code - 1].offset
        directory = TiffImagePlugin.ImageFileDirectory_v2(prefix=b"II", group=code)
        directory.update(values)
        buffer.write(bytes(buffer.seek(0, io.SEEK_END) % 2))
        start = buffer.tell()
        buffer.write(directory.tobytes(start))
        buffer.seek(entry)
        buffer.write(struct.pack("<HHII", code, 4, 1, start))
