"""Reading a photograph whole, with all that its edited copy should keep."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin

from wherewhat.data import Preprocessing
from wherewhat.data.decoding import is_grey, open_picture, own_pixel_limit
from wherewhat.editing.samples import Samples

Tag = ExifTags.Base

# A TIFF's other tags say how its samples were stored.
TEXT_TAGS = (Tag.Make, Tag.Model, Tag.DateTime, Tag.Artist, Tag.Copyright)
_KEPT_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"tIME", b"tEXt", b"zTXt", b"iTXt")
# These may hold an orientation, which no longer applies.
_REWRITTEN_TEXTS = (b"XML:com.adobe.xmp", b"Raw profile type exif", b"exif\0")
_XMP_ORIENTATION = re.compile(rb'(?<=tiff:Orientation)(="|>)\d')
_PNG_BIT_DEPTH = 24


@dataclass(frozen=True)
class Original:
    samples: Samples
    format: str = "PNG"
    """As Pillow names it."""
    dpi: tuple[float, float] | None = None
    exif: Image.Exif = field(default_factory=Image.Exif)
    xmp: bytes | None = None
    options: dict[str, Any] = field(default_factory=dict)
    """How the file was compressed, and what else only its own format can hold."""
    has_more_frames: bool = False


def read_whole(content: bytes, to: Preprocessing) -> Original:
    with own_pixel_limit(), open_picture(io.BytesIO(content), to.value_range) as picture:
        # Only an unusual TIFF comes as a picture without a format, and MPO is JPEG with extras.
        kind = {None: "TIFF", "MPO": "JPEG"}.get(picture.format, str(picture.format))
        more_frames = picture.format != "MPO" and getattr(picture, "is_animated", False)
        exif, options = _exif(picture, kind, content), _options(picture, kind, content)
        orientation = exif.pop(Tag.Orientation, 1)
        values = _deep_values(kind, content)
        values = _pillow_values(picture) if values is None else _upright(values, orientation)
        colours = 4 if picture.mode == "CMYK" else 1 if values.shape[2] < 3 else 3
        profile = picture.info.get("icc_profile") if picture.mode != "LAB" else None
        dpi, xmp = _dpi(picture, exif, kind), picture.info.get("xmp")
    if dpi and orientation in (5, 6, 7, 8):
        dpi = dpi[1], dpi[0]
    xmp = _XMP_ORIENTATION.sub(rb"\g<1>1", xmp) if isinstance(xmp, bytes) else None
    black, white = _black_and_white(values[..., :colours], to)
    samples = Samples(values, colours, black, white, profile, to.background)
    return Original(samples, kind, dpi, exif, xmp, options, more_frames)


def png_chunks(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = 8
    while start + 8 <= len(content):
        end = start + 8 + int.from_bytes(content[start : start + 4])
        yield content[start + 4 : start + 8], content[start + 8 : end]
        start = end + 4


def _deep_values(kind: str, content: bytes) -> np.ndarray | None:
    """The samples of a PNG or TIFF of more than 8 bits, which Pillow would cut short."""
    if kind == "PNG" and content[_PNG_BIT_DEPTH] == 16:
        import imagecodecs

        return np.atleast_3d(imagecodecs.png_decode(content))
    if kind != "TIFF":
        return None
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content), name="picture") as tiff:
        page = tiff.pages.first
        kinds = tifffile.PHOTOMETRIC
        colours = {kinds.MINISWHITE: 1, kinds.MINISBLACK: 1, kinds.RGB: 3}
        if page.bitspersample <= 8 or page.photometric not in colours:
            return None
        count = colours[kinds(page.photometric)]
        has_alpha = page.extrasamples[:1] in ((1,), (2,))
        values = np.concatenate(list(page.asarray(squeeze=False)[:, 0]), axis=-1)
        values = values[..., : count + has_alpha]
        if page.photometric == kinds.MINISWHITE:
            white = 1 if values.dtype.kind == "f" else 2**page.bitspersample - 1
            values[..., 0] = white - values[..., 0]
        if page.extrasamples[:1] == (1,):  # premultiplied
            opaque = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
            alpha = values[..., -1:] / np.float32(opaque)
            values[..., :-1] = np.minimum(values[..., :-1], values[..., -1:]) / alpha.clip(1e-9)
    return values


def _pillow_values(picture: Image.Image) -> np.ndarray:
    picture.load()
    with suppress(Exception):  # broken EXIF is no reason to lose a picture
        ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode.startswith("I"):
        return np.atleast_3d(np.asarray(picture).astype(np.uint16))
    if picture.mode not in ("F", "CMYK"):
        alpha = "A" if picture.has_transparency_data else ""
        picture = picture.convert(("L" if is_grey(picture) else "RGB") + alpha)
    return np.atleast_3d(np.asarray(picture))


def _upright(values: np.ndarray, orientation: Any) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return values[::down, ::across]


def _black_and_white(values: np.ndarray, to: Preprocessing) -> tuple[float, float]:
    """As the model's own reading takes them."""
    if values.dtype == np.uint8:
        return 0, 255
    if to.value_range:
        return to.value_range
    most = np.nanmax(values)
    return 0, 65535 if values.dtype.kind != "f" or most >= 256 else 1 if most < 1.5 else 255


def _exif(picture: Image.Image, kind: str, content: bytes) -> Image.Exif:
    """A copy without the thumbnail, which would show the picture as it was."""
    copy = Image.Exif()
    with suppress(Exception):  # broken EXIF is no reason to lose a picture
        if kind != "TIFF":
            copy.load(picture.getexif().tobytes())
            return copy
        tags = Image.Exif()
        tags.load(content)
        resolution = (Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit)
        copy.update({t: tags[t] for t in (*TEXT_TAGS, *resolution, Tag.Orientation) if t in tags})
        if taken := tags.get_ifd(ExifTags.IFD.Exif).get(Tag.DateTimeOriginal):
            copy.get_ifd(ExifTags.IFD.Exif)[Tag.DateTimeOriginal] = taken
    return copy


def _dpi(picture: Image.Image, exif: Image.Exif, kind: str) -> tuple[float, float] | None:
    dpi = picture.info.get("dpi", (0, 0))
    if kind == "TIFF":
        per_inch = {2: 1, 3: 2.54}.get(exif.get(Tag.ResolutionUnit, 2), 0)
        dpi = [exif.get(tag, 0) * per_inch for tag in (Tag.XResolution, Tag.YResolution)]
    across, down = map(float, dpi)
    return (across, down) if across > 0 and down > 0 else None


def _options(picture: Image.Image, kind: str, content: bytes) -> dict[str, Any]:
    if isinstance(picture, JpegImagePlugin.JpegImageFile):
        # With the same tables, the blocks that the edit leaves alone hardly change.
        return {
            "qtables": picture.quantization,
            "subsampling": JpegImagePlugin.get_sampling(picture),
            "progressive": bool(picture.info.get("progressive")),
            "comment": picture.info.get("comment"),
        }
    if kind == "PNG":
        chunks = [(name, data) for name, data in png_chunks(content) if name in _KEPT_CHUNKS]
        return {"chunks": [chunk for chunk in chunks if not chunk[1].startswith(_REWRITTEN_TEXTS)]}
    if kind == "WEBP" and b"VP8L" in content and b"VP8 " not in content:
        return {"lossless": True, "exact": True}
    return {}
