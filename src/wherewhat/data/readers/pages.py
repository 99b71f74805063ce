"""From an image file's pages to pictures of a model's size."""

import io
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from wherewhat.data.cropping import side_before_crop
from wherewhat.data.dataset import to_images
from wherewhat.data.fitting import Size, fit_picture, with_channels
from wherewhat.data.readers.listing import Entry, file_entry
from wherewhat.data.settings import Preprocessing, Request
from wherewhat.errors import DataError, WherewhatError, printable
from wherewhat.files import PathLike
from wherewhat.imagefiles.first_release import FirstReleaseFile
from wherewhat.imagefiles.intensity import NEARLY_BLACK, Extent
from wherewhat.imagefiles.raster import ChannelError, ImageFile
from wherewhat.imagefiles.reading import OutOfMemoryError, open_image, own_pixel_limit

if TYPE_CHECKING:
    from torch import Tensor

_OFF_THE_SCALE = (
    "On the set's intensity scale, these come out %s: {}. --value-range LOW,HIGH sets another."
)
_LARGE_PIXELS = 50_000_000
_one_large_picture = threading.Lock()  # each takes a gigabyte or so


@dataclass
class Decoded:
    pixels: np.ndarray  # as fit_picture gives them
    size: Size
    mode: str
    page: int | None
    """None unless the file is a stack."""
    is_deep: bool
    """Whether the set's intensity scale applied."""
    warnings: list[str]
    """Each a sentence with {} for the names of the files."""


def decode_pages(image: ImageFile, to: Preprocessing) -> Iterator[Decoded]:
    """Without a value range in `to`, the file is taken for a set of its own."""
    value_range = image.stack_range(to.value_range, to.use_channels)
    # JPEG can skip most of the work for a much smaller picture.
    least_side = side_before_crop(4 * max(to.size), to.crop) if to.recipe == "none" else None
    for page in range(image.pages):
        with _memory_lock(image):
            raster = image.read(page, least_side)
            raster.check_channels(to.use_channels, to.channels)
            flat = raster.scaled(value_range, to.use_channels).shown(to.use_channels)
            picture = flat.in_srgb(to.background)
            pixels = fit_picture(picture, to)
        size, warnings = raster.size, []
        is_deep = raster.value_range is None
        if image.format == "JPEG":  # which may have come smaller, and turned
            is_turned = (size[0] > size[1]) != (image.size[0] > image.size[1])
            size = image.size[::-1] if is_turned else image.size
        if is_deep and np.asarray(picture).max() < NEARLY_BLACK:
            warnings.append(_OFF_THE_SCALE % "nearly black")
        elif is_deep and np.asarray(picture).min() == 255:
            warnings.append(_OFF_THE_SCALE % "white")
        if image.is_animated:
            warnings.append("Only the first frame is used of {}.")
        if raster.space == "rgb" and raster.channels > 3 and to.use_channels is None:
            warnings.append("Only red, green and blue are used of {}. --use-channels takes others.")
        yield Decoded(
            pixels, size, image.mode, page if image.pages > 1 else None, is_deep, warnings
        )


@contextmanager
def open_entry(entry: Entry, request: Request | None = None) -> Iterator[ImageFile]:
    with entry.open() as file, open_image(file) as image:
        if request and request.first_release:
            image = FirstReleaseFile(image, request.value_range is not None)
        yield image


def decode_entry(
    entry: Entry, to: Preprocessing, request: Request | None = None
) -> Iterator[Decoded | str]:
    """The fitted pages. In place of the first that cannot be read comes the reason, and no more."""
    try:
        with open_entry(entry, request) as image:
            yield from decode_pages(image, to)
    except (WherewhatError, OSError) as error:
        yield reason_for(entry, error)


def extents_of(entry: Entry, request: Request) -> list[Extent]:
    """Of the pages that can be read. The others are reported when they are decoded."""
    extents: list[Extent] = []
    try:
        with open_entry(entry, request) as image, _memory_lock(image):
            extents.extend(image.extents(request.use_channels))
    except (WherewhatError, OSError) as error:
        reason_for(entry, error)
    return extents


def reason_for(entry: Entry, error: Exception) -> str:
    """Why a file is skipped. Raises what is no fault of the file's."""
    if isinstance(error, OutOfMemoryError | ChannelError):
        message = str(error).rstrip(".")
        raise type(error)(f"Cannot read {printable(entry.name)}: {message}.") from error
    return getattr(error, "strerror", None) or str(error).rstrip(".")


def _memory_lock(image: ImageFile) -> "threading.Lock | nullcontext[None]":
    return _one_large_picture if image.size[0] * image.size[1] > _LARGE_PIXELS else nullcontext()


def load_pictures(files: Iterable[PathLike | IO[bytes]], preprocessing: Preprocessing) -> "Tensor":
    """One image for each file, N×C×H×W in [0, 1], read as a model's training pictures were.

    Of a pair that the recipe "halves" would split, this gives the right half: the photograph.
    Of a stack, it gives the first page.
    """
    (width, height), channels = preprocessing.size, preprocessing.channels
    pictures = [np.empty((0, height, width, channels), np.uint8)]
    for entry in map(_as_entry, [files] if isinstance(files, str | os.PathLike) else files):
        with own_pixel_limit():
            decoded = next(decode_entry(entry, preprocessing))
        if isinstance(decoded, str):
            raise DataError(f"Cannot read {entry.name}: {decoded}.")
        pictures.append(with_channels(decoded.pixels[-1:], channels))
    return to_images(np.concatenate(pictures))


def _as_entry(file: PathLike | IO[bytes]) -> Entry:
    if isinstance(file, str | os.PathLike):
        return file_entry(Path(file).expanduser(), os.fspath(file))
    content = file.read()
    return Entry(
        str(getattr(file, "name", "the picture")), len(content), lambda: io.BytesIO(content)
    )
