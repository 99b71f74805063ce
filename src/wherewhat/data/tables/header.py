"""Telling a table's header from the titles above it, the data below, and the notes around."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from statistics import mode

from wherewhat.data.findings import first_few
from wherewhat.data.sniff import PICTURE_NAME
from wherewhat.data.tables.numbers import is_missing, is_mostly, is_number
from wherewhat.data.tables.table import Row, Table
from wherewhat.errors import DataError

NAME_TITLE = re.compile("file|name|path|image|img|picture|photo", re.IGNORECASE)

_SAMPLE_ROWS = 400
_MOST_TITLE_ROWS = 30
_UNIT = re.compile(r"[(\[].*[)\]]|\D{1,3}")


class _Shape:
    """The width of a table, from the lower half of its first rows, and which columns hold what."""

    def __init__(self, rows: list[Row]) -> None:
        self.body = rows[len(rows) // 2 :]
        self.width = mode(map(len, self.body))
        self.numbers, self.files = [], []
        for column in range(self.width):
            cells = [cell for row in self.body for cell in _cells(row, [column])]
            if is_mostly(is_number, cells):
                self.numbers.append(column)
            elif is_mostly(PICTURE_NAME.match, cells):
                self.files.append(column)

    def is_data(self, row: Row) -> bool:
        if self.files:
            return any(map(PICTURE_NAME.match, _cells(row, self.files)))
        numbers = [is_number(cell) for cell in _cells(row, self.numbers)]
        return any(numbers) and 2 * sum(numbers) >= len(numbers)

    def is_note(self, row: Row) -> bool:
        telling = self.width > 1 and 0 in self.numbers + self.files
        return telling and len(row) == 1 and not self.is_data(row)

    def is_units(self, row: Row) -> bool:
        cells = _cells(row, self.numbers)
        return bool(cells) and all(map(_UNIT.fullmatch, cells)) and not self.is_data(row)

    def without_notes(self, rows: Iterable[Row], first: Row) -> Iterator[Row]:
        notes: list[Row] = []  # single cells, which are dropped if nothing follows them
        for row in filter(None, rows):
            if row == first and not self.is_data(row):  # joined files repeat the header
                continue
            notes.append(row)
            if len(row) > 1 or not self.is_note(row):
                yield from notes
                notes.clear()


def find_table(name: str, lines: Iterable[Row], unit: str, aligned: bool = False) -> Table:
    """The table among the lines of a file, less the rows that have too many fields.

    Cells that are `aligned` by spaces cannot be empty, so a row must then have them all.
    """
    filled, head, lines = 0, [], iter(lines)
    for row in lines:
        head.append(row)
        filled += bool(row)
        if filled == _SAMPLE_ROWS:
            break
    if not filled:
        return Table.of_rows(name, None, [], unit)  # which refuses that
    shape = _Shape([row for row in head if row])
    first, *rest = (row for row in head[_start(head, shape) :] if row)
    if shape.is_data(first) and not _counts_columns(first, shape.body):
        header, rest = None, [first, *rest]
    else:
        if rest and shape.is_units(rest[0]):
            del rest[0]
        header = _titles(first, [row for row in rest if row != first], shape)
    width = len(header) if header else mode(row.fields for row in shape.body)
    ragged: dict[int, int] = {}  # the number of fields, by the line

    def rows() -> Iterator[Row]:
        count = 0
        for row in shape.without_notes(chain(rest, lines), first):
            count += 1
            if len(row) > width or (aligned and row.fields < width):
                ragged[row.line] = len(row)
            else:
                yield row
        if ragged and 2 * len(ragged) >= count:  # no slip, but a wrong header or separator
            raise DataError(problem())

    def problem() -> str:
        line, *others = ragged
        named = f" The same goes for {unit}(s) {first_few(list(map(str, others)), 10)}."
        return (
            f"{unit.capitalize()} {line} of {name} has {ragged[line]} fields, but the table has "
            f"{width} columns.{named if others else ''} Put quotes around a value that holds "
            "the separator, and give each column a title."
        )

    table = Table.of_rows(name, header, rows(), unit)
    return replace(table, ragged=problem()) if ragged else table


def _titles(first: Row, rows: list[Row], shape: _Shape) -> list[str] | None:
    """The header, with a place for each field of the rows."""
    if first[0] == "#" and len(first) > shape.width:  # numpy.savetxt makes the header a comment
        return first[1:]
    if first[0].partition(" ")[0] == "#" and first.fields < shape.width:  # or it is just a comment
        return None
    titles = first + [""] * (first.fields - len(first))
    titles[0] = titles[0].removeprefix("# ")
    rows = [row for row in rows if not shape.is_note(row)]
    # R and CelebA give the first column, which names the rows, no title.
    if (
        any(len(row) > first.fields for row in rows)
        and sum(row.fields == first.fields + 1 for row in rows) >= 0.9 * len(rows)
        and len({row[0] for row in rows}) == len(rows)
        and not NAME_TITLE.search(first[0])
    ):
        return ["", *titles]
    return titles


def _start(lines: list[Row], shape: _Shape) -> int:
    """The line of the header, or else of the first row of data."""
    headers, first_data = [], None
    for at, row in enumerate(lines[:_MOST_TITLE_ROWS]):
        if not row or row[0].endswith(":"):
            continue
        if shape.is_data(row) and (len(row) >= shape.width or not _is_title(lines, at, shape)):
            first_data = at
            break
        if len(row) >= min(shape.width, 2):
            headers.append(at)
    headers = [at for at in headers if len(lines[at]) >= shape.width] or headers[-1:]
    if first_data is None:
        return headers[0] if headers else next(at for at, row in enumerate(lines) if row)
    # A row of group names has gaps where its cells were merged.
    headers = [at for at in headers if all(lines[at][1:])] or headers
    # A title as wide as the table gives itself away by the empty line below it.
    after_gap = [at for at in headers[1:] if not lines[at - 1]]
    if after_gap:
        return after_gap[-1]
    return headers[0] if headers else first_data


def _is_title(lines: list[Row], at: int, shape: _Shape) -> bool:
    """Whether a short row that could pass for data, such as "Year,2024", has a header below."""
    full = (row for row in lines[at:_MOST_TITLE_ROWS] if len(row) >= shape.width)
    return not shape.is_data(next(full, lines[at]))


def _cells(row: Row, columns: list[int]) -> list[str]:
    return [row[k] for k in columns if k < len(row) and not is_missing(row[k])]


def _counts_columns(row: Row, body: list[Row]) -> bool:
    """Whether this is the header 0,1,2… that pandas gives columns without names."""
    cells = row[1:] if not row[0] else row
    fractions = any("." in cell or "," in cell for other in body for cell in other)
    return cells == [str(k) for k in range(len(cells))] and (fractions or not row[0])
