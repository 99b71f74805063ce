"""The formats that Pillow opens. Where it would cut samples to 8 bits, another codec reads them."""

import io
import re
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from wherewhat.errors import MissingDependencyError, import_extra
from wherewhat.imagefiles.profiles import profile_of_primaries, to_srgb
from wherewhat.imagefiles.raster import ImageFile, Raster, Space, upright

# Pillow knows more, but some of those run other programs, and some claim any file.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF", "PPM")
_DEEP_GREY = ("I", "I;16", "I;16B", "I;16L", "I;16N", "F")
_GREY = ("1", "L", "LA", "La", *_DEEP_GREY)
_END_OF_JPEG = b"\xff\xd9"
_JUNK = bytes(range(37, 250, 7)) * 8
_ZERO_PADDING = bytes(64)
_AVIF_PRIMARIES = re.compile(rb"colrnclx\0(.)", re.DOTALL)
_AVIF_HEADER_BYTES = 2**16


class PillowFile(ImageFile):
    """Without a `file`, the picture is one that a program holds in memory."""

    def __init__(self, picture: Image.Image, file: IO[bytes] | None = None) -> None:
        self.picture, self._file = picture, file
        tiles = getattr(picture, "tile", None)
        # How a PNG that is not loaded yet stores its pixels, such as "L;4".
        self.packing = str(tiles[0][3]) if picture.format == "PNG" and tiles else ""
        self.format = "JPEG" if picture.format == "MPO" else str(picture.format)
        self.size = picture.size
        self.mode = "LA" if self.packing.startswith("LA") else picture.mode
        self.is_grey = self.mode in _GREY
        self.is_deep = picture.mode in _DEEP_GREY or self.packing.endswith(";16B")
        self.is_animated = self.format != "JPEG" and getattr(picture, "is_animated", False)

    def read(self, page: int = 0, least_side: int | None = None) -> Raster:
        picture = self.picture
        if self.is_deep and picture.mode not in _DEEP_GREY:
            return self._deep_png()
        if self.format == "HEIF" and picture.info.get("bit_depth", 8) > 8:
            return self._deep_heif()
        try:
            _load(picture, least_side)
        except OSError:
            if self.format != "JPEG" or not (whole := _with_end(self._content(), least_side)):
                raise
            self.picture = picture = whole
        with suppress(Exception):  # broken EXIF is no reason to lose a picture
            ImageOps.exif_transpose(picture, in_place=True)
        return raster_of(picture, self._profile(), self.packing)

    def _content(self, size: int = -1) -> bytes:
        assert self._file
        self._file.seek(0)
        return self._file.read(size)

    def _profile(self) -> bytes | None:
        info = self.picture.info
        if profile := info.get("icc_profile"):
            return profile
        if self.format == "AVIF":  # whose codes Pillow does not pass on
            found = _AVIF_PRIMARIES.search(self._content(_AVIF_HEADER_BYTES))
            return profile_of_primaries(ord(found[1])) if found else None
        return profile_of_primaries(info.get("nclx_profile", {}).get("color_primaries"))

    def _deep_png(self) -> Raster:
        import imagecodecs

        orientation = 1
        with suppress(Exception):  # broken EXIF is no reason to lose a picture
            orientation = self.picture.getexif().get(ExifTags.Base.Orientation, 1)
        # A transparent colour comes as alpha.
        values = upright(np.atleast_3d(imagecodecs.png_decode(self._content())), orientation)
        profile, count = self._profile(), values.shape[2]
        space: Space = "grey" if count < 3 else "rgb"
        return Raster(values, space, count in (2, 4), profile, None, 65535 if profile else None)

    def _deep_heif(self) -> Raster:
        """Its 10 or 12 bits come stretched to 16, and upright."""
        heif = import_heif().open_heif(self._content(), convert_hdr_to_8bit=False)
        values = np.atleast_3d(np.array(heif))
        space: Space = "grey" if values.shape[2] < 3 else "rgb"
        return Raster(values, space, heif.has_alpha, self._profile(), (0, 65535))


def open_with_pillow(file: IO[bytes]) -> Image.Image:
    return Image.open(file, formats=_formats())


def import_heif() -> ModuleType:
    return import_extra("pillow_heif", "heic", "Reading HEIC")


def raster_of(picture: Image.Image, profile: bytes | None, packing: str = "") -> Raster:
    """From a picture that is loaded and upright."""
    key = picture.info.get("transparency")
    if picture.mode in _DEEP_GREY:
        values = np.atleast_3d(np.asarray(picture))
        if key is not None:
            values = np.dstack([values, (values != key) * 65535]).astype(np.uint16)
        white = 1 if picture.mode == "F" else 65535
        return Raster(values, "grey", key is not None, profile, None, white if profile else None)
    if picture.mode == "CMYK":
        return Raster(np.asarray(picture), "cmyk", False, profile)
    if picture.mode == "LAB":
        transform = to_srgb(profile, "LAB") if profile else None
        rgb = transform.apply(picture) if transform else picture.convert("RGB")
        return Raster(np.asarray(rgb), "rgb")
    # Pillow scales such pixels to 8 bits, but not the value that marks them as transparent.
    if packing in ("L;2", "L;4") and isinstance(key, int) and key < 2 ** int(packing[-1]):
        picture.info["transparency"] = key * 255 // (2 ** int(packing[-1]) - 1)
    is_grey, has_alpha = _is_grey(picture), picture.has_transparency_data
    mode = ("L" if is_grey else "RGB") + ("A" if has_alpha else "")
    if picture.mode != mode:
        picture = (picture.convert("RGBA") if has_alpha else picture).convert(mode)
    values = np.atleast_3d(np.asarray(picture))
    return Raster(values, "grey" if is_grey else "rgb", has_alpha, profile)


def _is_grey(picture: Image.Image) -> bool:
    """Whether the mode is a grey one, or every palette entry in use is grey."""
    if picture.mode != "P":
        return picture.mode in _GREY
    palette = np.array(picture.getpalette() or [0, 0, 0]).reshape(-1, 3)
    used = palette[np.array(picture.histogram()[: len(palette)]) > 0]
    return bool((used == used[:, :1]).all())


def _load(picture: Image.Image, least_side: int | None) -> Image.Image:
    if least_side:
        picture.draft(None, (least_side, least_side))
    picture.load()
    return picture


def _with_end(content: bytes, least_side: int | None) -> Image.Image | None:
    """A JPEG that lacks only its end marker, or None for one that is cut short.

    Given the marker, libjpeg fills in missing rows without an error. So the file is decoded twice,
    once with junk before the marker, which changes the picture only if data was missing.
    """
    if content.endswith(_ZERO_PADDING):
        content = content.rstrip(b"\0")
    content = content.removesuffix(_END_OF_JPEG[:1])
    if content.endswith(_END_OF_JPEG):
        return None
    with suppress(OSError):
        plain, padded = (
            _load(open_with_pillow(io.BytesIO(content + junk + _END_OF_JPEG)), least_side)
            for junk in (b"", _JUNK)
        )
        if plain.tobytes() == padded.tobytes():
            return plain
    return None


@cache
def _formats() -> list[str]:
    with suppress(MissingDependencyError):  # which `open_image` reports if it meets such a file
        import_heif().register_heif_opener()
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]
