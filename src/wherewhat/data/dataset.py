"""Imported pictures, ready for training and scoring."""

import base64
import zlib
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel, ConfigDict

from wherewhat import display
from wherewhat.data import texture
from wherewhat.data.fitting import fit_block
from wherewhat.data.labels import Labels, find_label
from wherewhat.data.store import Store
from wherewhat.files import short_hash

if TYPE_CHECKING:
    from torch import Tensor

    from wherewhat.protocols import Indices

_SHOWN = 8


class Dataset:
    """Pictures of one size, mapped from disk, and perhaps their labels.

    source, read_options: what opens it again. `source` is None for a subset or input from memory.
    resolution: the side of a square, or else "WIDTHxHEIGHT".
    factor_values: for each of the `factor_names`, the label behind each class index.
    left_out: the source's pictures that the options did not choose, by the reason.
    """

    def __init__(self, store: Store, source: str | None, rows: np.ndarray | None = None) -> None:
        self._store = store
        self._rows = rows
        self.source = source
        self.manifest = manifest = store.manifest
        self.read_options = manifest.read_options | manifest.options
        self.preprocessing = manifest.preprocessing
        self.resolution = self.preprocessing.resolution
        self.channels = self.preprocessing.channels
        self.factor_names = manifest.factor_names
        self.factor_values = store.factor_values
        self.left_out = manifest.left_out

    def __len__(self) -> int:
        return len(self._store.pixels if self._rows is None else self._rows)

    def __repr__(self) -> str:
        width, height = self.preprocessing.size
        shape = f"{self.channels}×{height}×{width}"
        return f"<Dataset of {len(self):,} pictures, {shape}, factors {self.factor_names}>"

    def _repr_html_(self) -> str:
        rows = np.sort(np.random.default_rng(0).permutation(len(self))[:_SHOWN])
        pictures = display.row(display.picture(pixels, largest=96) for pixels in self.pixels(rows))
        return display.block(repr(self).strip("<>"), pictures)

    @cached_property
    def photographic(self) -> bool:
        """Whether these are photographs and not drawings, as judged at import, from the source."""
        if self.manifest.photographic is not None:
            return self.manifest.photographic
        stored = self._store.pixels
        sample = stored[:: -(-len(stored) // texture.SAMPLE_COUNT)]
        side = min(self.manifest.own_resolution, *self.preprocessing.size)
        return texture.looks_photographic(
            fit_block(sample, texture.sample_preprocessing(side, self.channels))
        )

    @cached_property
    def factors(self) -> np.ndarray | None:
        """N×K class indices, or None without labels. −1 marks a picture without that label."""
        factors = self._store.factors
        return factors if factors is None or self._rows is None else factors[self._rows]

    @property
    def labels(self) -> Labels | None:
        """The factors together with their names and values, or None without labels."""
        if self.factors is None:
            return None
        return Labels(self.factors, self.factor_names or [], self.factor_values or [])

    def label(self, name: str) -> np.ndarray:
        """Each picture's value: float64 with NaN for none if all are numbers, else text with ""."""
        labels = self.labels
        column = find_label(labels, name)
        assert labels is not None
        return labels.own_values(column)

    @cached_property
    def names(self) -> list[str] | None:
        """Each picture's path inside its folder or zip; None for arrays."""
        names = self._store.names
        return names if names is None or self._rows is None else [names[i] for i in self._rows]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the pixels in order; for a subset, of that hash and the chosen rows."""
        whole = self.manifest.fingerprint
        if self._rows is None:
            return whole
        return short_hash(whole.encode() + self._rows.astype("<i8").tobytes())

    def pixels(self, indices: "Indices") -> np.ndarray:
        """The pictures as stored: uint8, N×H×W×C."""
        return self._store.pixels[self._stored_rows(indices)]

    def images(self, indices: "Indices") -> "Tensor":
        """The pictures as float32, N×C×H×W, in [0, 1]."""
        return to_images(self.pixels(indices))

    def subset(self, indices: "Indices") -> "Dataset":
        """A view of the chosen pictures, in the given order."""
        rows = np.arange(len(self._store.pixels))[self._stored_rows(indices)]
        if self._rows is None and np.array_equal(rows, np.arange(len(self))):
            return self
        return Dataset(self._store, None, rows)

    def _stored_rows(self, indices: "Indices") -> np.ndarray:
        if isinstance(indices, slice):
            indices = range(len(self))[indices]
        rows = np.atleast_1d(np.asarray(indices.cpu() if hasattr(indices, "cpu") else indices))
        if rows.size == 0:
            rows = rows.astype(np.int64)
        return rows if self._rows is None else self._rows[rows]


def to_images(pixels: np.ndarray) -> "Tensor":
    """N×H×W×C uint8 as N×C×H×W float32 in [0, 1]."""
    import torch  # importing and describing data do without it

    levels = pixels.transpose(0, 3, 1, 2).astype(np.float32, order="C")
    return torch.from_numpy(levels).div_(255)


class DataPart(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    of: str
    """The larger set's fingerprint."""
    count: int
    rows: str
    """The gaps between the rows, as 64-bit integers, compressed and in base64."""

    def row_numbers(self) -> np.ndarray:
        return np.frombuffer(zlib.decompress(base64.b64decode(self.rows)), "<i8").cumsum()


def describe_part(pictures: Dataset) -> DataPart | None:
    """Which rows of which data set these are, if they are a subset."""
    if (rows := pictures._rows) is None:
        return None
    gaps = np.diff(rows, prepend=0).astype("<i8").tobytes()  # These compress, and rows do not.
    packed = base64.b64encode(zlib.compress(gaps)).decode()
    return DataPart(of=pictures.manifest.fingerprint, count=len(rows), rows=packed)
