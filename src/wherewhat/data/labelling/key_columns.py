"""Which columns of a table could name its rows."""

import re
from enum import IntEnum

import numpy as np

from wherewhat.data.labels import find_title
from wherewhat.data.sniff import PICTURE_NAME
from wherewhat.data.tables import Table
from wherewhat.data.tables.header import NAME_TITLE
from wherewhat.data.tables.numbers import is_missing
from wherewhat.data.tables.table import SAMPLE_ROWS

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
    return key.casefold() in [name.casefold() for name in (*(table.header or ()), *_places(table))]


def column_text(table: Table, index: int) -> str:
    return f"column {table.title(index)!r}" if table.title(index) else f"column {index + 1}"


def _places(table: Table) -> list[str]:
    return [str(place) for place in range(1, table.width + 1)]


def _kind(table: Table, index: int) -> Kind | None:
    sample = [cell for cell in table.column(index, slice(SAMPLE_ROWS)) if not is_missing(cell)]
    if 2 * sum(map(bool, map(PICTURE_NAME.match, sample))) > len(sample):
        return Kind.FILES
    if 2 * sum(map(bool, map(_FRACTION.fullmatch, sample))) > len(sample):
        return None  # a measurement or a code, which need not be read to its end
    title = table.title(index)
    titled = is_key_title(title)
    distinct = len(table.distinct(index)[0]) if len(set(sample)) > 1 else len(set(sample))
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
