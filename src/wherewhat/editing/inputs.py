"""The pictures that `project` and `edit` work on: files, folders, tensors and seeds."""

import io
import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import reduce
from numbers import Integral
from operator import and_
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image
from torch import Tensor

from wherewhat.data.dataset import Dataset
from wherewhat.data.for_model import preprocessing_of
from wherewhat.data.opening import open_as
from wherewhat.data.readers.base import page_name
from wherewhat.data.readers.listing import list_folder
from wherewhat.data.readers.pages import load_pictures
from wherewhat.data.settings import Preprocessing
from wherewhat.editing.frames import frame_of
from wherewhat.errors import DataError, SettingsError, require_seed
from wherewhat.imagefiles.original import Original, read_original
from wherewhat.imagefiles.raster import Raster
from wherewhat.imagefiles.reading import is_tiff, open_image, own_pixel_limit
from wherewhat.metrics.batches import decoded, random_codes
from wherewhat.model.arguments import checked_images
from wherewhat.protocols import CodeModel
from wherewhat.visualization.sheets import image_bytes

logger = logging.getLogger(__name__)

SHEET_NAME = "before-after.png"

_SEED = re.compile(r"(seed:)?(?P<number>\d{1,30})")
_RESULT_NAME = re.compile(rf"_*{SHEET_NAME}|.*-edited(-\d+)?(-.+=.*)?\.(png|tif)", re.DOTALL)
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


@dataclass(frozen=True)
class InputImage:
    """A picture that is not decoded until it is needed."""

    label: str
    """The file as it was given, "seed:N", or a number for a picture in memory."""
    source: Path | bytes | Tensor
    """A file, a file's content, or C×H×W at the model's size."""
    folder: Path | None = None
    """The folder that was given, if the file was found in one."""
    codes: Tensor | None = None
    """Known for a seed, whose picture the model generated."""
    page: Raster | None = None
    """If this stands for one page of a stack."""
    mode: int | None = None
    """The file's permissions."""

    @property
    def is_file(self) -> bool:
        return not isinstance(self.source, Tensor)

    @property
    def stem(self) -> str:
        is_path = isinstance(self.source, Path) and self.page is None
        return printable(Path(self.label).stem if is_path else re.sub(r"\W+", "-", self.label))

    def image(self, to: Preprocessing) -> Tensor:
        """C×H×W, read as a training picture was."""
        if isinstance(self.source, Tensor):
            return self.source
        if self.page is not None:
            return frame_of(self.picture(to), to).seen
        file: Any = self.label
        if isinstance(self.source, bytes):
            file = io.BytesIO(self.source)
            file.name = self.label
        return load_pictures([file], to)[0]

    def picture(self, to: Preprocessing) -> Image.Image:
        """All of it, or of a stack's first page: upright and opaque, in 8 bits of sRGB."""
        return self.raster(to).shown(to.use_channels).in_srgb(to.background)

    def raster(self, to: Preprocessing) -> Raster:
        """The same at its own depth, on the model's intensity scale."""
        if self.page is not None:
            return self.page
        with self.opened() as file, own_pixel_limit(), open_image(file) as image:
            value_range = image.stack_range(to.value_range, to.use_channels)
            raster = image.read().scaled(value_range, to.use_channels)
            raster.check_channels(to.use_channels, to.channels)
            return raster

    def original(self, to: Preprocessing, keep_location: bool = False) -> Original:
        """Read anew each time, since it may be large."""
        with self.opened() as file:
            return read_original(file.read(), to.value_range, to.use_channels, keep_location)

    def is_stack(self) -> bool:
        if self.is_file:
            with suppress(DataError), self.opened() as file:  # reported once it is decoded
                if is_tiff(file.read(4)):
                    with open_image(file) as image:
                        return image.pages > 1
        return False

    def pages(self, original: Original) -> list["InputImage"]:
        return [
            replace(self, label=page_name(self.label, number), page=page)
            for number, page in enumerate(original.pages)
        ]

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        """The file. A fault in the block is reported with the picture's name."""
        source = self.source
        assert not isinstance(source, Tensor)
        try:
            with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
                yield file
        except (DataError, OSError) as error:
            reason = getattr(error, "strerror", None) or str(error).rstrip(".")
            raise DataError(f"Cannot read {self.label}: {reason}.") from error


def read_inputs(model: CodeModel, images: Any, out: Path | None = None) -> list[InputImage]:
    """One picture or several, each a path, an open file, a seed, a tensor or a Pillow image.

    Earlier results in `out` are left out of a folder that holds it.
    """
    to = preprocessing_of(model)
    inputs: list[InputImage] = []
    for item in listed(images):
        if (seed := _seed(item)) is not None:
            codes = random_codes(model, 1, seed)
            inputs.append(InputImage(f"seed:{seed}", decoded(model, codes)[0], codes=codes[0]))
        elif isinstance(item, str | os.PathLike):
            inputs += _files(os.fspath(item), out)
        else:
            for number, source in enumerate(_in_memory(item, to), len(inputs)):
                label = _name_of(item) or f"picture {number}"
                inputs.append(InputImage(label, source, mode=_mode(item)))
    return inputs


def unstacked(model: CodeModel, inputs: Iterable[InputImage]) -> list[InputImage]:
    """With its pages in place of each stack."""
    to, pictures = preprocessing_of(model), []
    for given in inputs:
        pictures += given.pages(given.original(to)) if given.is_stack() else [given]
    return pictures


def shared_mode(inputs: Iterable[InputImage]) -> int | None:
    """The permissions for a file that shows all these: no more open than any of them."""
    modes = [given.mode for given in inputs if given.mode is not None]
    return reduce(and_, modes) if modes else None


def listed(images: Any) -> list[Any]:
    """The entries of a list of pictures; anything else as a list of one."""
    whole = str | bytes | os.PathLike | Tensor | np.ndarray | Dataset
    if isinstance(images, whole) or hasattr(images, "read") or not isinstance(images, Iterable):
        return [images]
    return list(images)


def printable(text: str) -> str:
    """A file's name may hold bytes that are not text, which no font can show."""
    return re.sub("[\ud800-\udfff]", "_", text)


def _seed(item: Any) -> int | None:
    """A file of that name wins over "7" and "seed:7"."""
    if isinstance(item, str) and (match := _SEED.fullmatch(item)) and not Path(item).exists():
        item = int(match["number"])
    if not isinstance(item, Integral):
        return None
    require_seed(item)
    return int(item)


def _files(text: str, out: Path | None) -> list[InputImage]:
    path = Path(text).expanduser()
    if not text or not path.exists():
        raise DataError(
            f"There is no picture {text!r}. Give a file, a folder, or a seed such as seed:7."
        )
    if not path.is_dir():
        return [InputImage(text, path, mode=_mode(path))]
    names = [entry.name for entry in list_folder(path).pictures]
    if out and out.resolve().is_relative_to(path.resolve()):
        names = _without_results(names, out.resolve().relative_to(path.resolve()))
    if not names:
        raise DataError(f"The folder {text} holds no pictures.")
    return [
        InputImage(str(Path(text, name)), path / name, path, mode=_mode(path / name))
        for name in names
    ]


def _without_results(names: list[str], out: Path) -> list[str]:
    """`out` counts from the folder. If it is the folder itself, results are known by name."""
    if out.parts:
        kept = [name for name in names if not Path(name).is_relative_to(out)]
    else:
        kept = [name for name in names if "/" in name or not _RESULT_NAME.fullmatch(name)]
    if count := len(names) - len(kept):
        logger.info("Left out the pictures that lie where the results go: %d.", count)
    return kept


def _mode(file: Any) -> int | None:
    """Of a path or an open file."""
    with suppress(OSError, AttributeError):
        status = file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
        return status.st_mode & 0o777
    return None


def _name_of(item: Any) -> str | None:
    name = getattr(item, "name", None)
    return name if hasattr(item, "read") and isinstance(name, str) else None


def _in_memory(item: Any, to: Preprocessing) -> Iterable[bytes | Tensor]:
    if hasattr(item, "read"):
        return [item.read()]
    if isinstance(item, Image.Image):
        if item.mode not in _PNG_MODES:
            return [image_bytes(item, "tiff")]
        return [image_bytes(item, "png", compress_level=0, exif=item.getexif())]
    if isinstance(item, Dataset):
        pictures = open_as(item, to)
        return pictures.images(range(len(pictures)))
    if not isinstance(item, Tensor | np.ndarray):
        raise SettingsError(
            f"A {type(item).__name__} is not a picture. Give paths, seeds, or N×C×H×W in [0, 1]."
        )
    batch = item[None] if item.ndim == 3 else item
    return checked_images(batch, to.channels, to.resolution).detach()
