"""Which columns of a table name its rows, and which are labels."""

import re
from collections.abc import Collection
from enum import IntEnum

import numpy as np

from wherewhat.data.labels import Labels, as_numbers, find_title, side_by_side
from wherewhat.data.sniff import PICTURE_NAME
from wherewhat.data.tables.header import NAME_TITLE
from wherewhat.data.tables.numbers import is_missing, is_mostly
from wherewhat.data.tables.table import SAMPLE_ROWS, Table
from wherewhat.errors import DataError

_INDEX_TITLES = ("", "unnamed: 0", "index", "level_0", "row")
_ID_TITLE = re.compile(r"(.*[\W_])?(id|idx|key|no|nr|number|sample|item|frame)s?\.?|.*[a-z](Id|ID)")
_FRACTION = re.compile(r"-?\d*\.\d*[1-9]\d*([eE]-\d+)?")
_FEWEST_TO_SPOT_IDS = 20


class Kind(IntEnum):
    """How sure it is that a column is a key. A surer one is tried first."""

    ROW_NUMBERS = 0  # 0, 1, 2… as pandas and R add them
    INDEX = 1  # the same after a sort or a filter
    NUMBERS = 2  # whole numbers that seldom repeat: ids, or else a measurement
    IDS = 3
    FILES = 4


def key_columns(table: Table) -> dict[int, Kind]:
    kinds = {index: _kind(table, index) for index in range(table.width)}
    return {index: kind for index, kind in kinds.items() if kind is not None}


def is_key_title(title: str) -> bool:
    return bool(NAME_TITLE.search(title) or any(map(_ID_TITLE.fullmatch, (title, title.lower()))))


def named_column(table: Table, key: str) -> int:
    """The column with this title, or at this place, counting from 1."""
    titles = table.header or []
    if key.isdecimal() and key not in titles and 0 < int(key) <= table.width:
        return int(key) - 1
    return find_title(f"column of {table.name}:", key, titles or _places(table))


def has_column(table: Table, key: str) -> bool:
    titles = map(str.casefold, table.header or ())
    return key.casefold() in titles or key in _places(table)


def column_text(table: Table, index: int) -> str:
    return f"column {table.title(index)!r}" if table.title(index) else f"column {index + 1}"


def _places(table: Table) -> list[str]:
    return [str(place) for place in range(1, table.width + 1)]


def _kind(table: Table, index: int) -> Kind | None:
    sample = [cell for cell in table.column(index, slice(SAMPLE_ROWS)) if not is_missing(cell)]
    if is_mostly(PICTURE_NAME.match, sample):
        return Kind.FILES
    if is_mostly(_FRACTION.fullmatch, sample):
        return None  # a measurement or a code, which need not be read to its end
    title = table.title(index)
    titled = is_key_title(title)
    distinct = len(set(sample))
    if distinct > 1:
        distinct = len(table.distinct(index)[0])
    if 2 * distinct < len(table) + (not titled):
        return None
    if (numbers := table.numbers(index)) is None:
        # Text among fractions is a slip in a measurement.
        return Kind.IDS if titled or not table.stray_text(index) else None
    if (numbers[~np.isnan(numbers)] % 1).any():
        return None
    if titled:
        return Kind.IDS
    if distinct == len(table) and table.width > 1:
        counts = numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())
        if table.header and title.lower() in _INDEX_TITLES:
            return Kind.ROW_NUMBERS if counts else Kind.INDEX
        if index == 0 and counts and not table.header:
            return Kind.ROW_NUMBERS
        if index == 0 and len(table) >= _FEWEST_TO_SPOT_IDS:
            return Kind.IDS
    return Kind.NUMBERS


def table_labels(
    table: Table,
    rows: np.ndarray,
    key: int | None,
    warnings: list[str],
    asked: Collection[str] = (),
    strict: bool = False,
) -> Labels | None:
    """The labels in these rows: every column but keys, row numbers and free text.

    Columns that are `asked` for by name are kept in any case. `strict` refuses text among numbers.
    """
    kinds, asked = key_columns(table), [name.casefold() for name in asked]
    labels: dict[str, Labels] = {}
    for k in range(table.width):
        title = table.title(k) or (str(k) if strict else f"factor_{len(labels)}")
        if title.casefold() not in asked:
            if k == key or kinds.get(k) in (Kind.ROW_NUMBERS, Kind.INDEX, Kind.FILES):
                continue
            if kinds.get(k) == Kind.IDS and _never_repeats(table, k):
                is_text, own = table.numbers(k) is None, table.title(k)
                if is_text or (key is None and own and not is_key_title(own)):
                    warnings.append(
                        f"Column {title!r} is taken for a name, since it hardly repeats. "
                        "If it is a label, list it in --factors."
                    )
                if is_text or key is None or not own or is_key_title(own):
                    continue
        title = f"{title}_{k}" if title in labels else title
        label = table.label(k, title)
        if as_numbers(label.values[0]) is None and (stray := table.stray_text(k)):
            if strict:
                raise DataError(f"Column {title!r} holds {stray}. Correct or empty that cell.")
            warnings.append(f"Column {title!r} is read as text, because it holds {stray}.")
        if label.values[0]:
            labels[title] = label.take(rows).in_use()
    return side_by_side(labels.values())


def _never_repeats(table: Table, column: int) -> bool:
    rows = len(table)
    return rows >= _FEWEST_TO_SPOT_IDS and len(table.distinct(column)[0]) > 0.9 * rows
