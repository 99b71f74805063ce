"""An edited photograph as the bytes of a file, with as much of the original as the format holds."""

import io
from typing import Any

import numpy as np
from PIL import ExifTags, PngImagePlugin

from wherewhat.editing.originals import TEXT_TAGS, Original, Tag, png_chunks
from wherewhat.editing.samples import Samples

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
_XMP_TAG = 700


def suffix_of(kind: str) -> str:
    known = (SUFFIXES | {".heic": "HEIF"}).items()
    return next((suffix for suffix, own in known if own == kind), f".{kind.lower()}")


def file_bytes(samples: Samples, original: Original, kind: str) -> bytes:
    if samples.colours == 4 and kind not in ("JPEG", "TIFF"):
        samples = samples.in_srgb().at_depth(np.uint8)
    if kind == "TIFF":
        return _tiff(samples, original)
    options = _metadata(samples, original, kind)
    is_deep = samples.values.dtype != np.uint8
    if kind == "PNG" and is_deep:
        return _deep_png(samples.at_depth(np.uint16).values, options)
    if kind == "PPM" and is_deep and samples.values.shape[2] == 1:
        values = samples.at_depth(np.uint16).values
        return b"P5\n%d %d\n65535\n" % values.shape[1::-1] + values.astype(">u2").tobytes()
    buffer = io.BytesIO()
    (samples.opaque() if kind == "JPEG" else samples).as_picture().save(buffer, kind, **options)
    return buffer.getvalue()


def _metadata(samples: Samples, original: Original, kind: str) -> dict[str, Any]:
    """As arguments of Pillow's `save`. A format ignores those that it has no place for."""
    exif = original.exif
    blocks = {"exif": exif.tobytes() if exif or _date(original) else None, "xmp": original.xmp}
    if kind == "JPEG":
        blocks = {name: b for name, b in blocks.items() if b and len(b) < _LARGEST_JPEG_MARKER}
    options: dict[str, Any] = {"dpi": original.dpi, "icc_profile": samples.profile, **blocks}
    options |= original.options if kind == original.format else {}
    if kind == "PNG":
        info = PngImagePlugin.PngInfo()
        for chunk in options.pop("chunks", ()):
            info.add(*chunk)
        if original.xmp:
            info.add_itxt("XML:com.adobe.xmp", original.xmp.decode(errors="replace"))
        options |= {"pnginfo": info, "compress_level": _ZLIB_LEVEL}
    elif "qtables" not in options:
        options["quality"] = _QUALITY
    return {name: value for name, value in options.items() if value is not None}


def _deep_png(values: np.ndarray, options: dict[str, Any]) -> bytes:
    """imagecodecs writes no metadata, and Pillow no 16-bit colour. This joins their chunks."""
    import imagecodecs

    small, chunks = io.BytesIO(), io.BytesIO()
    Samples(np.zeros((1, 1, 3), np.uint8), 3).as_picture().save(small, "PNG", **options)
    for name, data in png_chunks(small.getvalue()):
        if name[:1].islower():  # ancillary
            PngImagePlugin.putchunk(chunks, name, data)
    bare = bytes(imagecodecs.png_encode(np.ascontiguousarray(values), _ZLIB_LEVEL))
    return bare[:_PNG_HEADER_BYTES] + chunks.getvalue() + bare[_PNG_HEADER_BYTES:]


def _tiff(samples: Samples, original: Original) -> bytes:
    import tifffile

    texts = {tag: original.exif.get(tag) for tag in TEXT_TAGS} | {Tag.DateTime: _date(original)}
    tags: list[Any] = [
        (tag, "s", 0, text.encode("latin-1", "replace"), True)
        for tag, text in texts.items()
        if isinstance(text, str)
    ]
    if original.xmp:
        tags.append((_XMP_TAG, "B", len(original.xmp), original.xmp, True))
    values, buffer = samples.values, io.BytesIO()
    tifffile.imwrite(
        buffer,
        values[..., 0] if values.shape[2] == 1 else values,
        photometric={1: "minisblack", 3: "rgb", 4: "separated"}[samples.colours],
        planarconfig="contig" if values.shape[2] > 1 else None,
        extrasamples=["unassalpha"] if samples.has_alpha else None,
        compression="zlib",
        compressionargs={"level": _ZLIB_LEVEL},
        predictor=values.dtype.kind == "u",
        iccprofile=samples.profile,
        resolution=original.dpi,
        resolutionunit="inch" if original.dpi else None,
        extratags=tags,
        metadata=None,
        software=False,
    )
    return buffer.getvalue()


def _date(original: Original) -> str | None:
    taken = original.exif.get_ifd(ExifTags.IFD.Exif).get(Tag.DateTimeOriginal)
    return original.exif.get(Tag.DateTime) or taken
