"""One picture file as an upright, opaque, 8-bit sRGB picture in mode L or RGB."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from types import ModuleType
from typing import IO

import numpy as np
from PIL import Image, ImageCms, ImageOps, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from wherewhat.data import deep
from wherewhat.data.fitting import Size, backdrop, fit_picture
from wherewhat.data.limits import check_picture_size
from wherewhat.data.settings import Preprocessing, ValueRange
from wherewhat.errors import DataError, MissingDependencyError, WherewhatError, import_extra

NEARLY_BLACK = 20  # of 255; 12-bit values in a 16-bit file reach 16

# Pillow knows more, but some of those run other programs, and some claim any file.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF", "PPM")
_HEIF_START = re.compile(rb"....ftyp(hei|hev|m[is]f1)", re.DOTALL)
_DEEP_GREY = ("I", "I;16", "I;16B", "I;16L", "I;16N", "F")
_GREY = ("1", "L", "LA", "La", *_DEEP_GREY)
_LARGE_PIXELS = 50_000_000
_DECODER_BYTES = 12  # a pixel, at the most
_ROUNDING = 3  # of 255: how far the makers of sRGB profiles differ
_one_large_picture = threading.Lock()  # each takes a gigabyte or so


class _NoPictureError(DataError):
    """No decoder makes sense of the file, as opposed to a picture that is refused."""


class OutOfMemoryError(DataError):
    def __init__(self, message: str | None = None) -> None:
        super().__init__(
            message or "too little memory is free. Close other programs, or use smaller pictures."
        )


@dataclass
class Decoded:
    pixels: np.ndarray  # as fit_picture gives them
    size: Size
    mode: str
    nearly_black: bool
    has_more_frames: bool


@contextmanager
def own_pixel_limit() -> Iterator[None]:
    """Lift Pillow's limits, which refuse the largest phone pictures and an editor's long history.

    `open_picture` has our own limit on pixels.
    """
    before = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
    Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = None, PngImagePlugin.MAX_TEXT_MEMORY
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")  # odd metadata that is not used
            yield
    finally:
        Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = before


@contextmanager
def open_picture(file: IO[bytes], value_range: ValueRange | None = None) -> Iterator[Image.Image]:
    """Read a picture's header. Any failure in the block becomes a DataError with the reason."""
    pixels = 0
    try:
        picture = _identify(file, value_range)
        check_picture_size(*picture.size, "it has")
        pixels = picture.width * picture.height
        yield picture
    except WherewhatError:
        raise
    except Exception as error:  # each decoder fails in its own way
        if isinstance(error, MemoryError) or not _has_room(_DECODER_BYTES * pixels):
            raise OutOfMemoryError from error
        reason = " ".join(str(error).split())
        raise _NoPictureError(f"a damaged picture file: {reason}") from error


def _has_room(size: int) -> bool:
    """The JPEG and WebP libraries report a failed allocation as they do a damaged file."""
    try:
        np.empty(size, np.uint8)
    except MemoryError:
        return False
    return True


def is_picture(file: IO[bytes]) -> bool:
    """Whether the content is that of a picture, even one that cannot be used."""
    try:
        with own_pixel_limit(), open_picture(file):
            return True
    except WherewhatError as error:
        return not isinstance(error, _NoPictureError)


def decode(picture: Image.Image, to: Preprocessing, value_range: ValueRange | None) -> Decoded:
    """Load a picture and fit it. `value_range` applies to those with more than 8 bits a sample."""
    width, height = picture.size
    more_frames = picture.format != "MPO" and getattr(picture, "is_animated", False)
    more_frames = more_frames or picture.info.get("more_frames", False)
    mode = "LA" if _png_packing(picture).startswith("LA") else picture.mode
    is_deep = mode in _DEEP_GREY or _is_deep_colour(picture) or picture.info.get("deep", False)
    if to.recipe == "none":  # JPEG can skip most of the work for a much smaller picture
        picture.draft(None, (4 * max(to.size),) * 2)  # it may yet be turned
    drafted = picture.size
    with _one_large_picture if picture.width * picture.height > _LARGE_PIXELS else nullcontext():
        flat = _load(picture, to.background, value_range)
        pixels = fit_picture(flat, to)
    dark = is_deep and np.asarray(flat).max() < NEARLY_BLACK
    size = (width, height) if flat.size == drafted else (height, width)
    return Decoded(pixels, size, mode, bool(dark), more_frames)


def read_original(file: IO[bytes], to: Preprocessing) -> Image.Image:
    """The whole picture, upright and opaque, as it was before it was fitted to the model."""
    with own_pixel_limit(), open_picture(file, to.value_range) as picture:
        return _load(picture, to.background, to.value_range)


@cache
def _formats() -> list[str]:
    with suppress(MissingDependencyError):  # which `_identify` reports if it meets such a file
        _import_heif().register_heif_opener()
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def _import_heif() -> ModuleType:
    return import_extra("pillow_heif", "heic", "Reading HEIC")


def _identify(file: IO[bytes], value_range: ValueRange | None) -> Image.Image:
    with suppress(UnidentifiedImageError):
        return Image.open(file, formats=_formats())
    file.seek(0)
    head = file.read(12)
    if head.startswith(tuple(TiffImagePlugin.PREFIXES)):  # a layout that Pillow has no mode for
        return deep.read_tiff(file, value_range)
    if _HEIF_START.match(head):
        _import_heif()
    raise _NoPictureError(
        "not a picture in a known format, or damaged" if head else "the file is empty"
    )


def _png_packing(picture: Image.Image) -> str:
    """How a PNG that is not loaded yet stores its pixels, such as "L;4"."""
    tiles = getattr(picture, "tile", None)
    return str(tiles[0][3]) if picture.format == "PNG" and tiles else ""


def _is_deep_colour(picture: Image.Image) -> bool:
    """Whether Pillow, on loading, would keep only the upper 8 of 16 bits."""
    if picture.mode not in ("RGB", "RGBA"):
        return False
    if isinstance(picture, TiffImagePlugin.TiffImageFile):
        return 16 in picture.tag_v2[TiffImagePlugin.BITSPERSAMPLE]
    return _png_packing(picture).endswith(";16B")


def _pillow_misreads(picture: Image.Image) -> bool:
    """Whether this is one of the TIFF layouts that Pillow opens, and then gets wrong."""
    if not isinstance(picture, TiffImagePlugin.TiffImageFile):
        return False
    compression = picture.info["compression"]
    has_planes = picture.tag_v2.get(TiffImagePlugin.PLANAR_CONFIGURATION) == 2
    several_greys = (
        picture.mode == "L" and picture.tag_v2.get(TiffImagePlugin.SAMPLESPERPIXEL, 1) > 1
    )
    raw_planes = has_planes and compression == "raw" and _is_deep_colour(picture)
    return picture.mode in _DEEP_GREY or several_greys or raw_planes or compression == "webp"


def _load(picture: Image.Image, background: str, value_range: ValueRange | None) -> Image.Image:
    packing = _png_packing(picture)
    needs_all_bits = value_range is not None and _is_deep_colour(picture)
    if isinstance(picture, ImageFile) and (needs_all_bits or _pillow_misreads(picture)):
        picture, packing = deep.read_again(picture, value_range), ""
    picture.load()
    with suppress(Exception):  # broken EXIF is no reason to lose a picture
        ImageOps.exif_transpose(picture, in_place=True)
    return _flatten(picture, packing, background, value_range)


def _flatten(
    picture: Image.Image, packing: str, background: str, value_range: ValueRange | None
) -> Image.Image:
    colours, alpha = _split_alpha(picture, packing, value_range)
    if (profile := picture.info.get("icc_profile")) and (
        transform := _to_srgb(profile, colours.mode)
    ):
        converted = transform.apply(colours)
        colours = converted.convert("L") if colours.mode == "L" else converted
    if colours.mode not in ("L", "RGB"):
        colours = colours.convert("RGB")
    if alpha is None or alpha.getextrema() == (255, 255):
        return colours
    flat = backdrop(colours.mode, colours.size, background)
    flat.paste(colours, mask=alpha)
    return flat


def _split_alpha(
    picture: Image.Image, packing: str, value_range: ValueRange | None
) -> tuple[Image.Image, Image.Image | None]:
    key = picture.info.get("transparency")
    if picture.mode in _DEEP_GREY:
        values = np.asarray(picture)
        alpha = None if key is None else Image.fromarray(values != key).convert("L")
        return Image.fromarray(deep.scale_values(values, value_range)), alpha
    if picture.mode in ("CMYK", "LAB"):
        return picture, None
    # Pillow scales such pixels to 8 bits, but not the value that marks them as transparent.
    if packing in ("L;2", "L;4") and isinstance(key, int) and key < 2 ** int(packing[-1]):
        picture.info["transparency"] = key * 255 // (2 ** int(packing[-1]) - 1)
    elif packing == "RGB;16B" and isinstance(key, tuple) and max(key) > 255:
        picture.info["transparency"] = tuple(value >> 8 for value in key)
    mode = "L" if is_grey(picture) or packing.startswith("LA") else "RGB"
    if not picture.has_transparency_data:
        return picture if picture.mode == mode else picture.convert(mode), None
    with_alpha = picture.convert("RGBA")
    return with_alpha.convert(mode), with_alpha.getchannel("A")


def is_grey(picture: Image.Image) -> bool:
    """Whether the mode is a grey one, or every palette entry in use is grey."""
    if picture.mode != "P":
        return picture.mode in _GREY
    palette = np.array(picture.getpalette() or [0, 0, 0]).reshape(-1, 3)
    used = palette[np.array(picture.histogram()[: len(palette)]) > 0]
    return bool((used == used[:, :1]).all())


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is sRGB already, is broken, or does not suit the mode."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        target = ImageCms.createProfile("sRGB")
        shareable = ImageCms.Flags.NOCACHE  # lets threads use one transform
        transform = ImageCms.buildTransform(source, target, mode, "RGB", flags=shareable)
    except (OSError, TypeError, ImageCms.PyCMSError):
        return None
    if mode not in ("L", "RGB"):
        return transform
    # The name tells nothing: photo editors call the linear profile of their float files sRGB too.
    colours = np.indices((6, 6, 6), np.uint8).reshape(3, 1, -1).T * np.uint8(51)
    probe = Image.fromarray(colours).convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > _ROUNDING else None
