"""One picture file as an upright, opaque, 8-bit sRGB picture in mode L or RGB."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from wherewhat.data.fitting import Size, backdrop, fit_picture
from wherewhat.data.limits import check_picture_size
from wherewhat.data.settings import Preprocessing, ValueRange, parse_value_range
from wherewhat.data.sniff import HEAD_BYTES, picture_format
from wherewhat.errors import DataError, WherewhatError, import_extra
from wherewhat.files import PathLike

NEARLY_BLACK = 20  # of 255; 12-bit values in a 16-bit file reach 16

_DEEP_GREY = ("I", "I;16", "I;16B", "I;16L", "I;16N", "F")
_GREY = ("1", "L", "LA", "La", *_DEEP_GREY)
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_LARGE_PIXELS = 50_000_000
_one_large_picture = threading.Lock()  # each takes a gigabyte or so


@dataclass
class Decoded:
    pixels: np.ndarray  # as fit_picture gives them
    size: Size
    mode: str
    nearly_black: bool
    has_more_frames: bool


@contextmanager
def own_pixel_limit() -> Iterator[None]:
    """Lift Pillow's limit, which refuses the largest phone pictures; `open_picture` has ours."""
    before = Image.MAX_IMAGE_PIXELS
    Image.MAX_IMAGE_PIXELS = None
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")  # odd metadata that is not used
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = before


@contextmanager
def open_picture(file: IO[bytes]) -> Iterator[Image.Image]:
    """Read a picture's header. Any failure in the block becomes a DataError with the reason."""
    head = file.read(HEAD_BYTES)
    file.seek(0)
    kind = picture_format(head)
    if kind is None:
        raise DataError("not a picture in a known format" if head else "the file is empty")
    if kind == "HEIF":
        _register_heif()
    try:
        picture = Image.open(file, formats=[kind])
        check_picture_size(*picture.size, "it has")
        yield picture
    except WherewhatError:
        raise
    except UnidentifiedImageError as error:
        raise DataError(f"a damaged or unusual {kind} file") from error
    except Exception as error:  # each of Pillow's decoders fails in its own way
        raise DataError(f"a damaged {kind} file: {' '.join(str(error).split())}") from error


def decode(picture: Image.Image, to: Preprocessing, value_range: ValueRange | None) -> Decoded:
    """Load a picture and fit it. `value_range` applies to those with more than 8 bits of grey."""
    width, height = picture.size
    more_frames = picture.format != "MPO" and getattr(picture, "is_animated", False)
    packing = _png_packing(picture)
    if to.recipe == "none":  # JPEG can skip most of the work for a much smaller picture
        picture.draft(None, (4 * max(to.size),) * 2)  # it may yet be turned
    with _one_large_picture if picture.width * picture.height > _LARGE_PIXELS else nullcontext():
        drafted = picture.size
        picture.load()
        turned = picture.size != drafted  # some formats turn themselves while loading
        mode = "LA" if packing.startswith("LA") else picture.mode
        flat = _flatten(picture, packing, to.background, value_range)
        if (turn := _upright_turn(picture)) is not None:
            turned = turn not in (_UPRIGHT[2], _UPRIGHT[3], _UPRIGHT[4])
            flat = flat.transpose(turn)
        pixels = fit_picture(flat, to)
    dark = mode in _DEEP_GREY and _nearly_black(picture, flat)
    size = (height, width) if turned else (width, height)
    return Decoded(pixels, size, mode, dark, more_frames)


def read_original(path: PathLike, background: str) -> Image.Image:
    """The whole picture, upright and opaque, as it was before it was fitted to the model."""
    with own_pixel_limit(), Path(path).open("rb") as file, open_picture(file) as picture:
        packing = _png_packing(picture)
        picture.load()
        flat, turn = _flatten(picture, packing, background, None), _upright_turn(picture)
        return flat.copy() if turn is None else flat.transpose(turn)


def _nearly_black(original: Image.Image, scaled: Image.Image) -> bool:
    return bool(np.asarray(scaled).max() < NEARLY_BLACK and np.asarray(original).any())


@cache
def _register_heif() -> None:
    import_extra("pillow_heif", "heic", "Reading HEIC").register_heif_opener()


def _upright_turn(picture: Image.Image) -> Image.Transpose | None:
    with suppress(Exception):  # broken EXIF is no reason to lose a picture
        return _UPRIGHT.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def _png_packing(picture: Image.Image) -> str:
    """How a PNG that is not loaded yet stores its pixels, such as "L;4"."""
    tiles = getattr(picture, "tile", None)
    return str(tiles[0][3]) if picture.format == "PNG" and tiles else ""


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
        return _scale_deep_grey(values, value_range), alpha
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


def _scale_deep_grey(values: np.ndarray, value_range: ValueRange | None) -> Image.Image:
    values = np.nan_to_num(values)
    if value_range is not None:
        low, high = parse_value_range(value_range)
    elif values.dtype.kind == "f" and values.max() < 256:
        low, high = 0, 1 if values.max() < 1.5 else 255
    else:
        low, high = 0, 65535
    if value_range is None and (values.min() < -0.05 * high or values.max() > 1.5 * high):
        raise DataError(
            f"its values run from {values.min():g} to {values.max():g}; "
            "say which are black and white with --value-range LOW,HIGH"
        )
    scaled = (values.astype(np.float32) - low) * (255 / (high - low))
    return Image.fromarray(np.rint(scaled.clip(0, 255)).astype(np.uint8))


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is sRGB already, is broken, or does not suit the mode."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (source.profile.profile_description or "").startswith("sRGB"):
            return None
        target = ImageCms.createProfile("sRGB")
        shareable = ImageCms.Flags.NOCACHE  # lets threads use one transform
        return ImageCms.buildTransform(source, target, mode, "RGB", flags=shareable)
    except (OSError, TypeError, ImageCms.PyCMSError):
        return None
