"""An imported folder: pixels.npy, perhaps factors.npy and names.json, and a manifest."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from wherewhat.data.settings import Preprocessing
from wherewhat.errors import DataError

FORMAT_VERSION = 2
MANIFEST = "wherewhat-data.json"
PIXELS = "pixels.npy"
FACTORS = "factors.npy"
NAMES = "names.json"
VALUES = "factor-values.json"
ROWS = "rows.npy"  # in the cache alone: each picture's row in the source


class Join(BaseModel):
    """`matched` `of` the pictures have one of the table's `rows`."""

    table: str
    key: str
    matched: int
    of: int
    rows: int

    def sentence(self, subject: str = "picture") -> str:
        return (
            f"Paired {self.matched:,} of {self.of:,} {subject}s with the {self.rows:,} rows of "
            f"{self.table}, by {self.key}."
        )


class Matching(BaseModel):
    """What came of choosing pictures and attaching their labels."""

    left_out: dict[str, list[str]] = {}
    """Pictures, by the reason."""
    joins: list[Join] = []
    rows_without_picture: list[str] = []
    pictures_without_row: list[str] = []
    cautions: list[str] = []
    notes: list[str] = []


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
    options: dict[str, Any] = {}
    """The DATA options that made a cache entry. A folder that stands alone has none."""
    available: int = 0
    """The pictures that were chosen, of which `peek` reads a few."""
    rows_hash: str = ""
    stacks: dict[int, int] = {}
    """How many pages were read of the source's rows that are stacks."""
    model_range: tuple[float, float] | None = None
    """The intensity scale of the model that the pictures were read for."""
    photographic: bool | None = None
    """Whether the source holds photographs. Imports by version 0.1 do not say."""


def is_imported(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def read_manifest(folder: Path) -> Manifest:
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        newer = fields["format_version"] > FORMAT_VERSION
        if not newer:
            return Manifest.model_validate(fields)
    except (ValueError, KeyError, TypeError, FileNotFoundError) as error:
        raise _damaged(folder, MANIFEST) from error
    raise DataError(
        f"{folder} was imported by a newer wherewhat (format {fields['format_version']}). "
        "Upgrade, or import the pictures again."
    )


class Store:
    """The content of an imported folder. It stays readable if the folder is then removed."""

    def __init__(self, folder: Path) -> None:
        self.manifest = manifest = read_manifest(folder)
        (width, height), channels = manifest.preprocessing.size, manifest.preprocessing.channels
        self.pixels = _map(folder, PIXELS, (manifest.count, height, width, channels), np.uint8)
        self.factors: np.ndarray | None = None
        self.factor_values: list[list[str]] | None = None
        self.names: list[str] | None = None
        if manifest.factor_names:
            shape = (manifest.count, len(manifest.factor_names))
            self.factors = _map(folder, FACTORS, shape, np.int64, "c")
            self.factor_values = _read_list(folder, VALUES, shape[1])
        if manifest.has_names:
            self.names = _read_list(folder, NAMES, manifest.count)


def _map(
    folder: Path, name: str, shape: tuple[int, ...], dtype: type, mode: str = "r"
) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(folder / name, mode=mode)
    except (ValueError, EOFError, FileNotFoundError) as error:
        raise _damaged(folder, name) from error
    if array.shape != shape or array.dtype != dtype:
        raise _damaged(folder, name)
    return np.asarray(array)


def _read_list(folder: Path, name: str, length: int) -> list[Any]:
    try:
        items = json.loads((folder / name).read_bytes())
    except (ValueError, FileNotFoundError) as error:
        raise _damaged(folder, name) from error
    if not isinstance(items, list) or len(items) != length:
        raise _damaged(folder, name)
    return items


def _damaged(folder: Path, name: str) -> DataError:
    return DataError(f"{folder} is not a whole import: {name} is missing or damaged. Import again.")
