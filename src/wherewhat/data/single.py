"""Reading a few pictures, for encoding or editing, without an import."""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from wherewhat.data.dataset import to_images
from wherewhat.data.fitting import with_channels
from wherewhat.data.readers.listing import Entry, file_entry
from wherewhat.data.readers.pages import decode_entry
from wherewhat.data.settings import Preprocessing
from wherewhat.errors import DataError
from wherewhat.files import PathLike
from wherewhat.imagefiles.reading import own_pixel_limit

if TYPE_CHECKING:
    from torch import Tensor


def load_pictures(files: Iterable[PathLike | IO[bytes]], preprocessing: Preprocessing) -> "Tensor":
    """One image for each file, N×C×H×W in [0, 1], read as a model's training pictures were.

    Of a pair that the recipe "halves" would split, this gives the right half: the photograph.
    Of a stack, it gives the first page.
    """
    (width, height), channels = preprocessing.size, preprocessing.channels
    pictures = [np.empty((0, height, width, channels), np.uint8)]
    for entry in map(_entry, [files] if isinstance(files, str | os.PathLike) else files):
        with own_pixel_limit():
            decoded = next(decode_entry(entry, preprocessing))
        if isinstance(decoded, str):
            raise DataError(f"Cannot read {entry.name}: {decoded}.")
        pictures.append(with_channels(decoded.pixels[-1:], channels))
    return to_images(np.concatenate(pictures))


def _entry(file: PathLike | IO[bytes]) -> Entry:
    if isinstance(file, str | os.PathLike):
        return file_entry(str(Path(file).expanduser()), os.fspath(file))
    content = file.read()
    return Entry(
        str(getattr(file, "name", "the picture")), len(content), lambda: io.BytesIO(content)
    )
