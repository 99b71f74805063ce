"""The one rule by which rows of a table are paired with pictures, or with rows of codes.

Where both sides have keys they are paired by key, or refused. Row order serves only where one
side has none, and then the counts must agree.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wherewhat.data.labelling.columns import Kind, column_text, key_columns, named_column
from wherewhat.data.sniff import PICTURE_NAME
from wherewhat.data.tables.table import BLOCK_ROWS, Table
from wherewhat.errors import DataError, printable

NO_ROW, DISPUTED = -1, -2

_AMBIGUOUS = -1
_WHOLE_NUMBER = re.compile(r"0*(\d+)(\.0+)?")
_HUGGING_FACE_KEY = "file_name"


class NoMatchError(DataError):
    """The table is about other pictures."""


@dataclass
class Pairing:
    rows: np.ndarray
    """For each picture, its row in the table, or NO_ROW, or DISPUTED if its rows disagree."""
    column: int | None = None
    """The key; None if the rows were paired in order."""
    spelling: int = 0
    """Which of the ways to name the pictures the table uses."""
    spare_rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    dispute: list[int] | None = None
    """The first two rows that disagree about a picture."""

    @property
    def paired(self) -> int:
        return int(np.sum(self.rows >= 0))

    @property
    def matched(self) -> int:
        """The disputed pictures count too."""
        return int(np.sum(self.rows != NO_ROW))


def join(
    table: Table,
    spellings: Sequence[Sequence[str]],
    count: int,
    *,
    key: str | None = None,
    subject: str = "pictures",
    ordered: bool = False,
) -> Pairing:
    """Pair `count` pictures with the table's rows.

    `spellings` are the ways to name them, such as by path and by id: none if they have no names.
    With `ordered`, a table that has no key may list them in their order though they have names.
    """
    if not spellings and key is None:
        return _in_order(table, count, subject)
    kinds = _candidates(table) if key is None else {named_column(table, key): Kind.FILES}
    if not spellings:
        return _by_row_number(table, next(iter(kinds)), count, subject)
    tried = {column: _best_spelling(table, column, spellings) for column in kinds}
    fits = [column for column in kinds if _is_credible(tried[column], kinds[column], table)]
    if fits := [column for column in fits if kinds[column] >= Kind.NUMBERS] or fits:
        best = max(fits, key=lambda column: tried[column].matched)
        if rivals := [column for column in fits if _is_rival(tried[column], tried[best])]:
            raise DataError(
                f"In {table.name}, {column_text(table, best)} and {column_text(table, rivals[0])} "
                f"both name the {subject}, but pair them with different rows. "
                "Say which is the key with --key."
            )
        is_shuffled = not np.array_equal(tried[best].rows, np.arange(len(table)))
        if ordered and kinds[best] == Kind.ROW_NUMBERS and is_shuffled:
            raise DataError(
                f"The first column of {table.name} may name the {subject}, or only count the rows, "
                "and the two readings differ. Give --key 1 if it names them; otherwise remove it."
            )
        return tried[best]
    keys = [column for column, kind in kinds.items() if kind in (Kind.IDS, Kind.FILES)]
    # An index can be a key only to pictures that are numbered.
    any_match = any(pairing.matched for pairing in tried.values())
    numbered = any_match or all(map(str.isdecimal, spellings[0]))
    if not keys and (numbered or not ordered):
        keys = [column for column, kind in kinds.items() if kind == Kind.INDEX]
    if ordered and not keys:
        return _in_order(table, count, subject)
    raise _no_match(table, keys[0] if keys else 0, spellings[0], subject)


def _candidates(table: Table) -> dict[int, Kind]:
    """The columns that could be the key. An index is none if something else is, matching or not."""
    kinds = key_columns(table)
    surest = max(kinds.values(), default=Kind.ROW_NUMBERS)
    least = {Kind.FILES: Kind.FILES, Kind.IDS: Kind.NUMBERS}.get(surest, Kind.ROW_NUMBERS)
    kinds = {column: kind for column, kind in kinds.items() if kind >= least}
    published = [column for column in kinds if table.title(column) == _HUGGING_FACE_KEY]
    return {published[0]: Kind.FILES} if published else kinds


def _in_order(table: Table, count: int, subject: str) -> Pairing:
    if table.ragged:  # every row after a gap would go to the wrong picture
        raise DataError(table.ragged)
    if len(table) != count:
        raise DataError(
            f"There are {count:,} {subject} and {len(table):,} rows in {table.name}, and no key "
            "that both have. Give a row for each in the same order, or name the key with --key."
        )
    return Pairing(np.arange(count))


def _by_row_number(table: Table, column: int, count: int, subject: str) -> Pairing:
    """Every key must be a row's number: counting from 1 would shift each label by one."""
    pairing = _by_key(table, column, [str(row) for row in range(count)])
    if len(pairing.spare_rows):
        row = pairing.spare_rows[0]
        cell = printable(table.cell(column, row))
        raise DataError(
            f"The {subject} have no names, so --key must number them from 0 to {count - 1}, but "
            f"{table.place(row)} has {cell!r}."
        )
    return pairing


def _best_spelling(table: Table, column: int, spellings: Sequence[Sequence[str]]) -> Pairing:
    best = _by_key(table, column, spellings[0])
    for number, names in enumerate(spellings[1:], 1):
        if best.paired < len(names):
            other = _by_key(table, column, names)
            if other.paired > best.paired:
                best, other.spelling = other, number
    return best


def _by_key(table: Table, column: int, names: Sequence[str]) -> Pairing:
    """Pictures may share a name. Of two rows for one, the closer spelling stands."""
    distinct: dict[str, int] = {}
    name_of = np.array([distinct.setdefault(name, len(distinct)) for name in names])
    index = KeyIndex(list(distinct))
    found = np.empty((len(table), 2), np.int32)  # each row's name, and its closeness
    for start in range(0, len(table), BLOCK_ROWS):
        cells = table.column(column, block := slice(start, start + BLOCK_ROWS))
        found[block] = [(cell and index.find(cell)) or (-1, -1) for cell in cells]
    named, closeness = found.T
    closest = np.zeros(len(distinct) + 1, np.int32)
    np.maximum.at(closest, named, closeness)
    fitting = closeness == closest[named]
    rows = np.flatnonzero(fitting)
    first = np.full(len(distinct), NO_ROW)
    first[named[rows[::-1]]] = rows[::-1]  # the earliest is written last
    repeats = rows[first[named[rows]] != rows]
    clashes = repeats[_differ(table, repeats, first[named[repeats]], column)]
    dispute = [first[named[clashes[0]]], clashes[0]] if len(clashes) else None
    first[named[clashes]] = DISPUTED
    return Pairing(first[name_of], column, 0, np.flatnonzero(~fitting), dispute)


def _differ(table: Table, rows: np.ndarray, others: np.ndarray, key: int) -> np.ndarray:
    differ = np.zeros(len(rows), bool)
    if len(rows):
        indices = {column for column, kind in key_columns(table).items() if kind <= Kind.INDEX}
        for column in set(range(table.width)) - {key} - indices:
            classes = table.label(column, "").classes[:, 0]
            differ |= classes[rows] != classes[others]
    return differ


def _is_credible(pairing: Pairing, kind: Kind, table: Table) -> bool:
    """Small numbers name some numbered file by chance, so they must fit nearly all."""
    fewer = min(len(table), len(pairing.rows))
    if kind >= Kind.NUMBERS:
        return pairing.matched >= (1 if kind >= Kind.IDS else 0.9 * fewer)
    # An index that counts from 0 would give files that count from 1 their neighbours' labels.
    index = table.numbers(pairing.column or 0)
    if index is not None and 0 in index[pairing.spare_rows]:
        return False
    return pairing.matched == (fewer if kind == Kind.INDEX else len(pairing.rows))


def _is_rival(other: Pairing, best: Pairing) -> bool:
    agrees = ((other.rows == best.rows) | (other.rows < 0)).all()
    return not agrees and 2 * other.matched >= best.matched


def _no_match(table: Table, column: int, names: Sequence[str], subject: str) -> NoMatchError:
    cell = printable(table.cell(column, 0))
    name = printable(next(filter(None, names), ""))
    cure = "Name the column with --key. If its keys are a part of the names, mark that as {id}"
    return NoMatchError(
        f"No column of {table.name} names the {subject}: {table.unit} {table.lines[0]} has "
        f"{cell!r}, and they have names such as {name!r}. "
        f'{cure} in --labels-from-path, as in "*_{{id}}.jpg".'
    )


class KeyIndex:
    """Finds a name under other letter case, other slashes, a longer or shorter path, or no
    ending. A cell that fits several names equally finds none."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = {name: row for row, name in enumerate(names)}

    def find(self, cell: str) -> tuple[int, int] | None:
        """The name's row, and how closely it matched: higher is closer."""
        if (row := self._exact.get(cell.replace("\\", "/"))) is not None:
            return row, 1000
        if not (path := _plain(cell)):
            return None
        for bonus, key, (whole, tails) in zip(
            (100, 0), (path, _stem(path)), self._tables, strict=True
        ):
            if (row := whole.get(key, tails.get(key))) is not None:
                return None if row == _AMBIGUOUS else (row, bonus + 50)
            while key := key.partition("/")[2]:  # the cell gives more of the path than we have
                if (row := whole.get(key, _AMBIGUOUS)) != _AMBIGUOUS:
                    return row, bonus + 2 + key.count("/")
        return None

    @cached_property
    def _tables(self) -> list[tuple[dict[str, int], dict[str, int]]]:
        """With and without file endings: the rows by whole path, and by each end of a path."""
        paths = [_plain(name) for name in self._names]
        tables = []
        for keys in (paths, map(_stem, paths)):
            whole: dict[str, int] = {}
            tails: dict[str, int] = {}
            for row, key in enumerate(keys):
                table = whole
                while key:
                    table[key] = _AMBIGUOUS if key in table else row
                    table, key = tails, key.partition("/")[2]
            tables.append((whole, tails))
        return tables


def _plain(path: str) -> str:
    path = unicodedata.normalize("NFKC", path).casefold().replace("\\", "/").strip("'\"")
    return "/".join([part for part in path.split("/") if part not in ("", ".", "..")])


def _stem(path: str) -> str:
    """Without the file ending, and with a number as a spreadsheet leaves it: 24 for 0024."""
    folder, slash, stem = path.rpartition("/")
    stem = stem.rpartition(".")[0] if PICTURE_NAME.match(stem) else stem
    if number := _WHOLE_NUMBER.fullmatch(stem):
        stem = number[1]
    return folder + slash + stem
