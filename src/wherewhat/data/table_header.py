"""Telling a table's header from the titles above it, the data below, and the notes around."""

import re
from collections import Counter
from collections.abc import Callable

from wherewhat.data.numbers import is_missing, is_number
from wherewhat.data.sniff import PICTURE_NAME

NAME_TITLE = re.compile("file|name|path|image|img|picture|photo", re.IGNORECASE)

_SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 30
_UNIT = re.compile(r"[(\[].*[)\]]|[^\W\d]{1,3}|%|°")


class Row(list[str]):
    """The trimmed cells of a line, less the empty ones at its end, which `fields` counts too."""

    __slots__ = ("fields", "line")

    def __init__(self, cells: list[str], line: int) -> None:
        super().__init__(cell.strip() for cell in cells)
        self.line = line
        self.fields = len(cells)
        while self and not self[-1]:
            self.pop()


class _Shape:
    """The width of a table's lower half, and its columns of numbers and of file names."""

    def __init__(self, rows: list[Row]) -> None:
        self.body = rows[len(rows) // 2 :][:_SAMPLE_ROWS]
        self.width = Counter(map(len, self.body)).most_common(1)[0][0]
        self.numbers = self._columns(is_number)
        self.files = self._columns(PICTURE_NAME.match)

    def is_data(self, row: Row) -> bool:
        if self.files:
            return any(map(PICTURE_NAME.match, _cells(row, self.files)))
        numbers = [is_number(cell) for cell in _cells(row, self.numbers)]
        return any(numbers) and 2 * sum(numbers) >= len(numbers)

    def is_units(self, row: Row) -> bool:
        cells = _cells(row, self.numbers)
        return bool(cells) and all(map(_UNIT.fullmatch, cells)) and not self.is_data(row)

    def _columns(self, test: Callable[[str], object]) -> list[int]:
        filled = [
            [cell for row in self.body for cell in _cells(row, [k])] for k in range(self.width)
        ]
        return [
            k for k, cells in enumerate(filled) if 2 * sum(map(bool, map(test, cells))) > len(cells)
        ]


def find_header(lines: list[Row]) -> tuple[Row | None, list[Row]]:
    """The header, if there is one, and the rows of data. An empty line is an empty list."""
    if not any(lines):
        return None, []
    shape = _Shape([row for row in lines if row])
    first, *rest = (row for row in lines[_start(lines, shape) :] if row)
    if shape.width > 1 and 0 in shape.numbers + shape.files:
        while rest and len(rest[-1]) == 1 and not shape.is_data(rest[-1]):
            rest.pop()  # a note under the table
    if shape.is_data(first) and not _counts_columns(first, shape.body):
        return None, [first, *rest]
    if rest and shape.is_units(rest[0]):
        rest.pop(0)
    rest = [row for row in rest if row != first or shape.is_data(row)]  # joined files repeat it
    if first[0] == "#" and len(first) > shape.width:  # numpy.savetxt makes the header a comment
        return Row(first[1:], first.line), rest
    if first[0].partition(" ")[0] == "#" and first.fields < shape.width:  # or it is just a comment
        return None, rest
    first[0] = first[0].removeprefix("# ")
    return first, rest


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
    # A title as wide as the table gives itself away by the empty line below it.
    after_gap = [at for at in headers[1:] if not lines[at - 1]]
    return after_gap[-1] if after_gap else headers[0] if headers else first_data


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
