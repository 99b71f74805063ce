"""An imported folder: pixels.npy, perhaps factors.npy and names.json, and a manifest."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydantic import Field

from wherewhat.data.findings import Matching
from wherewhat.data.fitting import same_shape, with_channels
from wherewhat.data.settings import Preprocessing
from wherewhat.errors import DataError
from wherewhat.sizes import width_height

FORMAT_VERSION = 2
MANIFEST = "wherewhat-data.json"
PIXELS = "pixels.npy"
FACTORS = "factors.npy"
NAMES = "names.json"
VALUES = "factor-values.json"
IMPORT_FILES = (MANIFEST, PIXELS, FACTORS, NAMES, VALUES)
ROWS = "rows.npy"  # in the cache alone: each picture's row in the source
_HEADER_BYTES = 128  # NumPy pads the header of any shape that the limits allow to this length
_STEP_BYTES = 2**22


class Manifest(Matching):
    """How an import was made, and what was met in the source."""

    format_version: int = FORMAT_VERSION
    kind: str
    count: int
    fingerprint: str
    preprocessing: Preprocessing
    own_resolution: int
    own_channels: int
    read_options: dict[str, Any]
    factor_names: list[str] | None = None
    has_names: bool = False
    sizes: dict[str, int]
    modes: dict[str, int]
    skipped: dict[str, str]
    warnings: list[str]
    options: dict[str, Any] = Field(default_factory=dict)
    """The DATA options that made a cache entry. A folder that stands alone has none."""
    rows_hash: str = ""
    stacks: dict[int, int] = Field(default_factory=dict)
    """How many pages were read of the source's rows that are stacks."""
    model_range: tuple[float, float] | None = None
    """The intensity scale of the model that the pictures were read for."""
    photographic: bool | None = None
    """Whether the source holds photographs. Imports by version 0.1 do not say."""

    @property
    def is_fitted(self) -> bool:
        """Whether any picture had another shape in the source."""
        shape = self.preprocessing.size
        return not all(same_shape(width_height(size), shape) for size in self.sizes)


def is_imported(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def read_manifest(folder: Path) -> Manifest:
    with _part(folder, MANIFEST) as file:
        fields = json.loads(file.read_bytes())
        if fields["format_version"] <= FORMAT_VERSION:
            return Manifest.model_validate(fields)
    raise DataError(
        f"{folder} was imported by a newer wherewhat (format {fields['format_version']}). "
        "Upgrade, or import the pictures again."
    )


class Store:
    """The content of an imported folder. It stays readable if the folder is then removed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = manifest = read_manifest(folder)
        width, height = manifest.preprocessing.size
        channels = manifest.preprocessing.channels
        self.pixels = self._map(PIXELS, (manifest.count, height, width, channels), np.uint8, "r")
        self.factors: np.ndarray | None = None
        self.factor_values: list[list[str]] | None = None
        if manifest.factor_names:
            shape = (manifest.count, len(manifest.factor_names))
            self.factors = self._map(FACTORS, shape, np.int64, "c")
            self.factor_values = self._list(VALUES, shape[1])
        self.names = self._list(NAMES, manifest.count) if manifest.has_names else None

    def _map(self, name: str, shape: tuple[int, ...], dtype: type, mode: str) -> np.ndarray:
        with _part(self.folder, name) as file:
            array = np.lib.format.open_memmap(file, mode=mode)
            if array.shape != shape or array.dtype != dtype:
                raise ValueError("it does not fit the manifest")
        return np.asarray(array)

    def _list(self, name: str, length: int) -> list[Any]:
        with _part(self.folder, name) as file:
            items = json.loads(file.read_bytes())
            if not isinstance(items, list) or len(items) != length:
                raise ValueError("it does not fit the manifest")
        return items


@contextmanager
def _part(folder: Path, name: str) -> Iterator[Path]:
    """A file of an import, which is blamed for whatever fails in the block."""
    try:
        yield folder / name
    except (ValueError, KeyError, TypeError, EOFError, FileNotFoundError) as error:
        raise DataError(
            f"{folder} is not a whole import: {name} is missing or damaged. Import again."
        ) from error


class PixelFile:
    """Appends pictures to `file`. It holds them as grey until the first one in colour arrives."""

    def __init__(self, file: BinaryIO, height: int, width: int) -> None:
        self._file = file
        self._height, self._width = height, width
        self._hash = hashlib.sha256()
        self.channels = 1
        self.count = 0
        self.brightest = 0
        file.seek(_HEADER_BYTES)

    def append(self, pixels: np.ndarray) -> None:
        if pixels.shape[-1] > self.channels:
            self._widen()
        pixels = np.ascontiguousarray(with_channels(pixels, self.channels))
        self._file.write(pixels.data)
        self._hash.update(pixels.data)
        self.count += len(pixels)
        if self.brightest < 255:
            self.brightest = max(self.brightest, int(pixels.max()))

    def finish(self) -> str:
        """Write the header, and return a hash of the pixels and their shape."""
        shape = (self.count, self._height, self._width, self.channels)
        self._file.seek(0)
        header = {"descr": "|u1", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(self._file, header)
        assert self._file.tell() == _HEADER_BYTES
        self._hash.update(repr(shape).encode())
        return self._hash.hexdigest()[:32]

    def _widen(self) -> None:
        """Turn what was written into RGB in place, from the end so that nothing unread is lost."""
        file, size = self._file, self.count * self._height * self._width
        for start in reversed(range(0, size, _STEP_BYTES)):
            file.seek(_HEADER_BYTES + start)
            grey = np.frombuffer(file.read(min(_STEP_BYTES, size - start)), np.uint8)
            file.seek(_HEADER_BYTES + 3 * start)
            file.write(grey.repeat(3).data)
        self.channels = 3
        self._hash = hashlib.sha256()
        file.seek(_HEADER_BYTES)
        while content := file.read(_STEP_BYTES):
            self._hash.update(content)
