"""Reading saved codes, and pairing their rows with labels by the rule that pairs pictures."""

import logging
import re
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from wherewhat.data.filtering import choose
from wherewhat.data.findings import report_matching
from wherewhat.data.labelling.columns import Kind, column_text, has_column, key_columns
from wherewhat.data.labelling.join import NoMatchError, join
from wherewhat.data.options import Options
from wherewhat.data.sniff import file_kind
from wherewhat.data.tables.formats import read_table
from wherewhat.data.tables.numbers import is_number
from wherewhat.data.tables.table import Table
from wherewhat.errors import DataError, SettingsError
from wherewhat.evaluation.code_files import DETAIL_PREFIX, END_OF_CODES, as_text_cell
from wherewhat.evaluation.codes import array_labels, require_same_rows, score_labelled
from wherewhat.evaluation.results import Evaluation
from wherewhat.files import PathLike

logger = logging.getLogger(__name__)

_ARRAY_KEYS = {"codes": ("codes",), "factors": ("factors", "latents_classes", "labels")}
_PLAIN_TITLE = re.compile(r"(([a-z]+[_ ]?)?\d+)?")  # code_3, z3, 3 or none


@dataclass(frozen=True)
class _Codes:
    values: np.ndarray
    names: list[str | None]
    keys: list[str] | None = None
    table: Table | None = None


def score(
    codes: PathLike,
    factors: PathLike | None = None,
    metrics: str | Iterable[str] | None = None,
    split: str = "shuffled",
    seed: int = 0,
    *,
    columns: str | Sequence[str] | None = None,
    labels_from_path: str | None = None,
    key: str | None = None,
    where: str | Sequence[str] | Mapping[str, Any] | None = None,
    include: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
) -> Evaluation:
    """`score_codes` for files. Rows are paired by key if both files have one, and else in order.

    codes, factors: npy or npz files, or tables in any format that `open_dataset` takes as labels.
    columns: the labels to keep.

    The options after `columns` are those of `open_dataset`, with the codes' keys as the paths.

    Returns an `Evaluation`, as `evaluate` does.

    >>> score("codes.csv", "labels.csv", "mig", columns="shape,size").scores
    """
    options = Options.of(
        {
            "factors": columns,
            "labels_from_path": labels_from_path,
            "key": key,
            "where": where,
            "include": include,
            "exclude": exclude,
        }
    )
    if factors is None and not options.labels_from_path:
        raise SettingsError("Give a file of labels after the codes, or --labels-from-path.")
    given = _read(codes, "codes")
    source = None if factors is None else _read(factors, "factors")
    table = source if isinstance(source, Table) else None
    if isinstance(given, Table):
        found = _table_codes(given, table, options.key)
    else:
        found = _Codes(given, [None] * given.shape[1])
    own = None
    if isinstance(source, np.ndarray):
        require_same_rows(found.values, len(source))
        own = array_labels(source)
    key = options.key
    if (
        key
        and found.table
        and has_column(found.table, key)
        and not (table and has_column(table, key))
    ):
        options = replace(options, key=None)  # it was the codes' alone
    count = len(found.values)
    choice = choose(str(codes), found.keys, count, options, own=own, table=table, subject="row")
    report_matching(choice.findings, "row")
    if choice.labels is None:
        raise DataError(f"{factors or 'The pattern'} has no column of factors.")
    gaps, notes = _gaps(found, choice.rows)
    if choice.findings.pictures_without_row:
        gaps |= (choice.labels.classes < 0).all(axis=1)
    kept = np.flatnonzero(~gaps)
    values = found.values if len(kept) == count else found.values[choice.rows[kept]]
    result = score_labelled(values, choice.labels.take(kept), metrics, split, seed, found.names)
    data = (result.data or {}) | {"tables": [one.model_dump() for one in choice.findings.joins]}
    return replace(result, data=data, notes=notes + result.notes)


def _read(file: PathLike, kind: str) -> np.ndarray | Table:
    """A file of "codes" or "factors", recognised by its content."""
    path = Path(file).expanduser()
    if not path.is_file():
        raise DataError(f"There is no file {str(file)!r}. Give the {kind} as a table, npy or npz.")
    if file_kind(path) == "npy" or _is_npz(path):
        array = _read_array(path, kind)
        return array.reshape(len(array), -1)
    table = read_table(path)
    if table.ragged and kind == "codes":
        raise DataError(table.ragged)
    if any(is_number(cell) and "." in cell for cell in table.header or ()):
        raise DataError(
            f"The row {', '.join(table.header or ())[:80]!r} of {path} mixes numbers and text. "
            "Make it a header of names, or a row of values."
        )
    return table


def _is_npz(path: Path) -> bool:
    if not (file_kind(path) == "zip" and zipfile.is_zipfile(path)):
        return False
    with zipfile.ZipFile(path) as archive:
        return all(name.endswith(".npy") for name in archive.namelist())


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


def _table_codes(table: Table, factors: Table | None, named: str | None) -> _Codes:
    table = _without_extras(table)
    shared = set() if factors is None else _key_titles(factors)
    kinds = {
        k: kind
        for k, kind in key_columns(table).items()
        if kind != Kind.NUMBERS
        or (table.title(k).casefold() in shared and _hardly_repeats(table, k))
    }
    key = _key_column(table, kinds, shared, named) if table.width > 1 else None
    columns, names = [], []
    for index in range(table.width):
        if key is not None and (index == key or (index in kinds and _hardly_repeats(table, index))):
            continue
        if (numbers := table.numbers(index)) is not None and not np.isnan(numbers).all():
            title = _unescaped(table.title(index))
            columns.append(numbers)
            names.append(None if _PLAIN_TITLE.fullmatch(title) else title)
        elif stray := table.stray_text(index):
            raise DataError(f"The codes hold {stray}. Correct or empty that cell.")
        else:
            column = column_text(table, index)
            logger.warning("In %s, %s holds no numbers, so it is not a code.", table.name, column)
    if not columns:
        raise DataError(f"{table.name} has no column of codes.")
    keys = None if key is None else list(map(_unescaped, table.column(key)))
    if keys and named is None and kinds.get(key or 0) == Kind.ROW_NUMBERS:
        _refuse_unless_in_order(table, keys, factors)
        keys = None
    return _Codes(np.stack(columns, axis=1), names, keys, table)


def _without_extras(table: Table) -> Table:
    """Less what `encode` writes beside the controls: detail codes, taught controls and labels."""
    if not (header := table.header):
        return table
    end = header.index(END_OF_CODES) if END_OF_CODES in header else len(header)
    kept = [k for k in range(end) if not re.fullmatch(rf"{DETAIL_PREFIX}\d+", header[k])]
    if len(kept) < end:
        logger.info("The %d detail codes of %s are not scored.", end - len(kept), table.name)
    if len(kept) == len(header):
        return table
    columns = [table.columns[k] for k in kept]
    return replace(table, header=[header[k] for k in kept], columns=columns)


def _hardly_repeats(table: Table, column: int) -> bool:
    return len(table.distinct(column)[0]) > 0.9 * len(table)


def _key_column(
    table: Table, kinds: dict[int, Kind], shared: set[str], named: str | None
) -> int | None:
    """The one with the name given, or else a key that both files have, or else the surest."""
    titles = [table.title(k).casefold() for k in range(table.width)]
    if named is not None and named.casefold() in titles:
        return titles.index(named.casefold())
    return max(
        kinds,
        key=lambda k: (kinds[k] >= Kind.NUMBERS and titles[k] in shared, kinds[k]),
        default=None,
    )


def _key_titles(table: Table) -> set[str]:
    return {table.title(k).casefold() for k in key_columns(table)} - {""}


def _refuse_unless_in_order(table: Table, numbers: Sequence[str], factors: Table | None) -> None:
    """The codes' rows are only counted. Beside shuffled numbers, that count may yet be the key."""
    if factors is None:
        return
    try:
        rows = join(factors, [numbers], len(numbers)).rows
    except NoMatchError:
        return
    if 2 * (rows >= 0).sum() > len(rows) and (np.diff(rows[rows >= 0]) < 0).any():
        raise DataError(
            f"The first column of {table.name} may be the key of {factors.name}, or only count the "
            "rows, and the two readings differ. If it is the key, name the labels' column with "
            "--key (its title, or 1 for the first); otherwise remove it."
        )


def _gaps(codes: _Codes, rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Which of these rows of a table lack a code. In an array that stays an error."""
    if codes.table is None:
        return np.zeros(len(rows), bool), []
    gaps = np.isnan(codes.values).any(axis=1)[rows]
    if not gaps.any():
        return gaps, []
    place = codes.table.place(rows[gaps.argmax()])
    note = f"Left out {gaps.sum():,} row(s) with a missing code, the first in {place}."
    logger.warning("%s", note)
    return gaps, [note]


def _unescaped(cell: str) -> str:
    return cell[1:] if as_text_cell(cell[1:]) == cell else cell
