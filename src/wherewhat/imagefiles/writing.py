"""Images as the bytes of a file, with as much of the original as the format holds."""

import io
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image, PngImagePlugin

from wherewhat.imagefiles.captions import add_to_exif, added_to_xmp, iptc_block
from wherewhat.imagefiles.containers import is_jpeg_metadata, jpeg_segments, png_chunks
from wherewhat.imagefiles.metadata import (
    IPTC_RESOURCE,
    PHOTOSHOP,
    PNG_XMP,
    Metadata,
    copy_of,
    turned,
)
from wherewhat.imagefiles.pillow import import_heif
from wherewhat.imagefiles.raster import Raster, backdrop
from wherewhat.imagefiles.scrubbing import Tag

SUFFIXES = {
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WEBP",
}

_QUALITY = 95
# Zlib's usual level takes three times as long, and gains a tenth on a photograph.
_ZLIB_LEVEL = 2
_LARGEST_JPEG_MARKER = 65_000
_PNG_HEADER_BYTES = 33


def suffix_of(kind: str) -> str:
    known = (SUFFIXES | {".heic": "HEIF"}).items()
    return next((suffix for suffix, own in known if own == kind), f".{kind.lower()}")


def file_bytes(
    pages: Sequence[Raster], metadata: Metadata, kind: str, background: str = "white"
) -> bytes:
    """Encode images. Nothing of the original file gets into the result but `metadata`.

    Args:
        pages: scaled images. Only TIFF takes several, or channels that are not grey or colour.
        metadata: from `read_metadata`, or an empty `Metadata()`.
        kind: the format, as Pillow names it.
        background: the colour behind transparency, where the format has no alpha.

    Returns:
        The content of the file.

    Example:
        >>> file_bytes([Raster(np.zeros((8, 8, 3), np.uint8), "rgb")], Metadata(), "PNG")[1:4]
        b'PNG'
    """
    if kind == "TIFF":
        from wherewhat.imagefiles.tiff_metadata import tiff_bytes  # tifffile is slow to import

        return tiff_bytes(pages, metadata)
    [raster] = pages
    if raster.space == "cmyk" and kind != "JPEG":
        raster = Raster(np.asarray(raster.in_srgb(background)), "rgb")
    options = _options(raster, metadata, kind)
    is_deep = raster.values.dtype != np.uint8
    if is_deep and kind == "PNG":
        return _deep_png(_sixteen_bits(raster), options)
    if is_deep and kind == "PPM" and raster.values.shape[2] == 1:
        return b"P5\n%d %d\n65535\n" % raster.size + _sixteen_bits(raster).astype(">u2").tobytes()
    buffer = io.BytesIO()
    if is_deep and kind == "HEIF":
        values = raster.at_depth(np.uint16).values
        mode = ("L", "LA", "RGB", "RGBA")[values.shape[2] - 1] + ";16"
        import_heif().encode(mode, raster.size, values.tobytes(), buffer, **options)
        return buffer.getvalue()
    picture = raster.as_picture()
    if kind == "JPEG" and raster.has_alpha:
        picture, translucent = backdrop(picture.mode, picture.size, background), picture
        picture.paste(translucent.convert(picture.mode), mask=translucent.getchannel("A"))
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def jpeg_with_metadata(content: bytes, profile: bytes | None, metadata: Metadata) -> bytes:
    """A JPEG with only this metadata, and its compressed pixels exactly as they were."""
    metadata = turned(metadata)
    exif = copy_of(metadata.exif)
    if metadata.orientation in range(2, 9):
        exif[Tag.Orientation] = metadata.orientation
    blank = Raster(np.zeros((1, 1, 3), np.uint8), "rgb", profile=profile)
    comment = {"comment": metadata.options.get("comment")}
    header = file_bytes([blank], replace(metadata, exif=exif, options=comment), "JPEG")
    has_jfif = content[6:10] == b"JFIF"  # which declares the colour space to be YCbCr
    new = [
        segment
        for marker, segment in jpeg_segments(header)
        if is_jpeg_metadata(marker, segment) and (has_jfif or marker != b"\xff\xe0")
    ]
    old = [part[1] for part in jpeg_segments(content) if not is_jpeg_metadata(*part)]
    return b"".join([b"\xff\xd8", *new, *old, b"\xff\xd9"])


def _sixteen_bits(raster: Raster) -> np.ndarray:
    """Counts stay the numbers that they are, so that the model reads the result on its scale."""
    assert raster.value_range
    black, white = raster.value_range
    if raster.values.dtype == np.uint16 and black >= 0:
        return raster.values
    if black >= 0 and 255 < white <= 65535:
        raster = replace(raster, value_range=(0, 65535))
    return raster.at_depth(np.uint16).values


def _options(raster: Raster, metadata: Metadata, kind: str) -> dict[str, Any]:
    """As arguments of Pillow's `save`. A format ignores those that it has no place for."""
    exif, xmp = copy_of(metadata.exif), metadata.xmp
    if kind != "JPEG":
        add_to_exif(exif, metadata.iptc)
        xmp = added_to_xmp(xmp, metadata.iptc)
    blocks = {"exif": exif.tobytes() if exif else None, "xmp": xmp}
    if kind == "JPEG":
        blocks["extra"] = _photoshop_segment(iptc_block(metadata.iptc))
        blocks = {name: b for name, b in blocks.items() if b and len(b) < _LARGEST_JPEG_MARKER}
    options: dict[str, Any] = {"dpi": metadata.dpi, "icc_profile": raster.profile, **blocks}
    options |= metadata.options if kind == metadata.format else {}
    if "color_primaries" in options and kind == "HEIF":  # the profile only stood in for these
        options["icc_profile"] = None
    if kind == "PNG":
        info = PngImagePlugin.PngInfo()
        for chunk in options.pop("chunks", ()):
            info.add(*chunk)
        for name, text in options.pop("texts", {}).items():
            info.add_text(name, text)
        if xmp:
            info.add_itxt(PNG_XMP, xmp.decode(errors="replace"))
        options |= {"pnginfo": info, "compress_level": _ZLIB_LEVEL}
    elif "qtables" not in options:
        options["quality"] = _QUALITY
    return {name: value for name, value in options.items() if value is not None}


def _photoshop_segment(iptc: bytes) -> bytes | None:
    if not 0 < len(iptc) < _LARGEST_JPEG_MARKER:
        return None
    resource = b"8BIM" + IPTC_RESOURCE.to_bytes(2) + bytes(2) + len(iptc).to_bytes(4)
    content = PHOTOSHOP + resource + iptc + bytes(len(iptc) % 2)
    return b"\xff\xed" + (len(content) + 2).to_bytes(2) + content


def _deep_png(values: np.ndarray, options: dict[str, Any]) -> bytes:
    """imagecodecs writes no metadata, and Pillow no 16-bit colour. This joins their chunks."""
    import imagecodecs

    small, chunks = io.BytesIO(), io.BytesIO()
    Image.new("RGB", (1, 1)).save(small, "PNG", **options)
    for name, data in png_chunks(small.getvalue()):
        if name[:1].islower():  # ancillary
            PngImagePlugin.putchunk(chunks, name, data)
    values = values[..., 0] if values.shape[2] == 1 else values
    bare = bytes(imagecodecs.png_encode(np.ascontiguousarray(values), _ZLIB_LEVEL))
    return bare[:_PNG_HEADER_BYTES] + chunks.getvalue() + bare[_PNG_HEADER_BYTES:]
