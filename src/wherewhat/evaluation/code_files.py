"""The files that hold codes and factors: npy, npz and CSV."""

import csv
import io
import logging
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wherewhat.data.dataset import Dataset
from wherewhat.data.numbers import is_number
from wherewhat.data.readers.matching import PictureIndex
from wherewhat.data.table import Table, read_table
from wherewhat.errors import DataError, SettingsError
from wherewhat.files import PathLike, refuse_overwrite, write_array, write_atomic

logger = logging.getLogger(__name__)

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_ROW_NUMBER_HEADERS = {"unnamed: 0", "index", "id", "row"}
_ARRAY_KEYS = {"codes": ("codes",), "factors": ("factors", "latents_classes", "labels")}


@dataclass(frozen=True)
class Columns:
    path: Path
    values: list[np.ndarray]
    names: list[str]
    row_names: list[str] | None = None
    """The pictures' file names, where a column holds them."""


def as_text_cell(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return "'" + text if text.startswith(_FORMULA_STARTS) else text


def read_columns(file: PathLike, kind: str) -> Columns:
    """A file of "codes" or "factors", recognised by its content."""
    path = Path(file).expanduser()
    if not path.is_file():
        raise DataError(
            f"There is no file {str(file)!r}. Give the {kind} as a npy, npz or CSV file."
        )
    with path.open("rb") as opened:
        start = opened.read(6)
    if start == b"\x93NUMPY" or (start.startswith(b"PK") and path.suffix.lower() != ".xlsx"):
        array = _read_array(path, kind)
        columns = list(array.reshape(len(array), -1).T) if array.size else []
        return Columns(path, columns, [str(k) for k in range(len(columns))])
    return _table_columns(path, read_table(path), kind)


def _read_array(path: Path, kind: str) -> np.ndarray:
    try:
        array = np.load(path, allow_pickle=False)
        if not isinstance(array, np.ndarray):
            with array as archive:
                keys = [key for key in _ARRAY_KEYS[kind] if key in archive][:1] or archive.files
                array = archive[keys[0]] if len(keys) == 1 else None
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(
            f"{path} is damaged, or holds Python objects. Save a plain array with numpy.save."
        ) from error
    if not isinstance(array, np.ndarray):
        raise DataError(f"{path} has no array named {kind!r}. Give a npy, npz or CSV file of them.")
    if array.ndim not in (1, 2) or not array.size:
        raise DataError(f"{path} has shape {array.shape}. The {kind} must be a row per picture.")
    return array


def _table_columns(path: Path, table: Table, kind: str) -> Columns:
    header = table.header or []
    if any(is_number(cell) and "." in cell for cell in header):
        raise DataError(
            f"The row {', '.join(header)[:80]!r} of {path} mixes numbers and text. "
            "Make it a header of names, or a row of values."
        )
    values, names, row_names = [], [], None
    for index in range(table.width):
        title = header[index] if header else ""
        name = title or str(index)
        numbers = table.numbers(index)
        if numbers is None and (stray := table.stray_text(index)):
            raise DataError(f"Column {name!r} of {path} holds {stray!r} among its numbers.")
        if numbers is not None:
            if index == 0 and table.width > 1 and _numbers_rows(numbers, title, bool(header)):
                continue
            values.append(numbers)
        elif row_names is None and len(set(table.column(index))) == len(table.rows):
            row_names = list(map(_unescaped, table.column(index)))
            continue
        elif kind == "factors":
            values.append(table.texts(index))
        else:
            logger.warning("Column %r of %s holds text, so it is not a code.", name, path)
            continue
        names.append(name)
    if not values:
        raise DataError(f"{path} has no column of {kind}.")
    return Columns(path, values, names, row_names)


def _numbers_rows(numbers: np.ndarray, title: str, has_header: bool) -> bool:
    """Whether this is the index that pandas and R write before the columns."""
    if (numbers % 1 != 0).any() or len(np.unique(numbers)) < len(numbers):
        return False
    counting = numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
    return counting or (has_header and (not title or title.lower() in _ROW_NUMBER_HEADERS))


def _unescaped(cell: str) -> str:
    return cell[1:] if as_text_cell(cell[1:]) == cell else cell


def matching_rows(codes: Columns, factors: Columns) -> tuple[np.ndarray, np.ndarray] | None:
    """The rows of each that name the same pictures; None unless both files name them."""
    if codes.row_names is None or factors.row_names is None:
        return None
    index = PictureIndex(codes.row_names)
    matches = [(found, row) for row, n in enumerate(factors.row_names) if (found := index.find(n))]
    # Where two rows name one picture, the closer spelling comes later and wins.
    best = {picture: row for (picture, _), row in sorted(matches)}
    if not best:
        raise DataError(
            f"{codes.path} and {factors.path} name different pictures, such as "
            f"{codes.row_names[0]!r} and {factors.row_names[0]!r}."
        )
    if unmatched := len(codes.row_names) - len(best):
        logger.warning("%d pictures of %s have no row in %s.", unmatched, codes.path, factors.path)
    return np.array(list(best)), np.array(list(best.values()))


def check_targets(targets: Sequence[Path], force: bool) -> None:
    for target in targets:
        if target.suffix.lower() not in (".npy", ".csv"):
            raise SettingsError(f"Cannot write {target}. Give a name that ends in .npy or .csv.")
        refuse_overwrite(target, force)
    if len({target.resolve() for target in targets}) < len(targets):
        raise SettingsError("--out and --factors-out name the same file. Give two names.")


def write_codes(path: Path, codes: np.ndarray, pictures: Dataset) -> None:
    header = [f"code_{code}" for code in range(codes.shape[1])]
    _write_rows(path, codes, header, (map(str, row) for row in codes), pictures.names)


def write_factors(path: Path, pictures: Dataset) -> None:
    assert pictures.factors is not None
    rows = (("" if label < 0 else str(label) for label in row) for row in pictures.factors)
    _write_rows(path, pictures.factors, pictures.factor_names or [], rows, pictures.names)


def _write_rows(
    path: Path,
    values: np.ndarray,
    header: Sequence[str],
    rows: Iterable[Iterable[str]],
    files: Sequence[str] | None,
) -> None:
    if path.suffix.lower() == ".npy":
        write_array(path, values)
        return
    if files is not None:
        header = ["file", *header]
        rows = ([as_text_cell(name), *row] for name, row in zip(files, rows, strict=True))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(as_text_cell, header))
    writer.writerows(rows)
    write_atomic(path, text.getvalue().encode(errors="backslashreplace"))
