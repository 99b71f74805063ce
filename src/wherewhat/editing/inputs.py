"""The pictures that `project` and `edit` work on: files, folders, tensors and seeds."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wherewhat.data import Dataset, Preprocessing, load_pictures, open_as
from wherewhat.data.readers.listing import list_folder
from wherewhat.errors import DataError, SettingsError
from wherewhat.metrics.batches import random_codes, require_seed
from wherewhat.model.arguments import checked_images
from wherewhat.model.pictures import preprocessing_of
from wherewhat.protocols import CodeModel

_SEED = re.compile(r"(seed:)?(?P<number>\d{1,30})")


@dataclass(frozen=True)
class InputImage:
    label: str
    """The file as it was given, "seed:N", or a number for a picture in memory."""
    image: Tensor
    """C×H×W, at the model's size."""
    file: Path | None = None
    codes: Tensor | None = None
    """Known for a seed, whose picture the model drew itself."""

    @property
    def stem(self) -> str:
        text = self.file.stem if self.file else re.sub(r"\W+", "-", self.label)
        # A file's name may hold bytes that are not text, which no font can draw.
        return re.sub("[\ud800-\udfff]", "_", text)


def read_inputs(model: CodeModel, images: Any) -> list[InputImage]:
    """One picture or several, each a path, an open file, a seed, a tensor or a Pillow image."""
    to = preprocessing_of(model)
    inputs: list[InputImage] = []
    for item in listed(images):
        if (seed := _seed(item)) is not None:
            codes = random_codes(model, 1, seed)
            with torch.no_grad():
                inputs.append(InputImage(f"seed:{seed}", model.generate(codes)[0], codes=codes[0]))
        elif isinstance(item, str | os.PathLike):
            for label in _files(os.fspath(item)):
                file = Path(label).expanduser()
                inputs.append(InputImage(label, load_pictures([label], to)[0], file))
        else:
            numbered = enumerate(_in_memory(item, to), len(inputs))
            inputs += [InputImage(f"picture {number}", image) for number, image in numbered]
    return inputs


def listed(images: Any) -> list[Any]:
    """The entries of a list of pictures; anything else as a list of one."""
    whole = str | bytes | os.PathLike | Tensor | np.ndarray | Dataset
    if isinstance(images, whole) or hasattr(images, "read") or not isinstance(images, Iterable):
        return [images]
    return list(images)


def _seed(item: Any) -> int | None:
    """A file of that name wins over "7" and "seed:7"."""
    if isinstance(item, str) and (match := _SEED.fullmatch(item)) and not Path(item).exists():
        item = int(match["number"])
    if not isinstance(item, Integral):
        return None
    require_seed(item)
    return int(item)


def _files(text: str) -> list[str]:
    path = Path(text).expanduser()
    if not text or not path.exists():
        raise DataError(
            f"There is no picture {text!r}. Give a file, a folder, or a seed such as seed:7."
        )
    if not path.is_dir():
        return [text]
    if not (pictures := list_folder(path).pictures):
        raise DataError(f"The folder {text} holds no pictures.")
    return [str(Path(text, entry.name)) for entry in pictures]


def _in_memory(item: Any, to: Preprocessing) -> Tensor:
    if hasattr(item, "read"):
        return load_pictures([item], to)
    if isinstance(item, Dataset | Image.Image):
        pictures = open_as(item if isinstance(item, Dataset) else [item], to)
        return pictures.images(range(len(pictures)))
    if not isinstance(item, Tensor | np.ndarray):
        raise SettingsError(
            f"A {type(item).__name__} is not a picture. Give paths, seeds, or N×C×H×W in [0, 1]."
        )
    batch = item[None] if item.ndim == 3 else item
    return checked_images(batch, to.channels, to.resolution).detach()
