"""CSV files as spreadsheets and scripts really save them."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from unicodedata import normalize

import numpy as np

from wherewhat.data.limits import check_table_size
from wherewhat.data.numbers import decimal_mark, is_missing, is_number, parse_number
from wherewhat.data.table_header import NAME_TITLE, Row, find_header
from wherewhat.data.text import decode_text
from wherewhat.errors import DataError
from wherewhat.files import PathLike

_DELIMITERS = "\t;,|"
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 50_000


@dataclass(frozen=True)
class Table:
    """Trimmed cells in rows of one length, without title rows, empty rows or empty columns."""

    name: str
    header: list[str] | None
    rows: list[list[str]]
    delimiter: str = ","

    @property
    def width(self) -> int:
        return len(self.rows[0])

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.rows]

    def numbers(self, index: int) -> np.ndarray | None:
        """A column as float64, with NaN for an empty cell or NA. None if it holds text."""
        cells = self.column(index)
        distinct = [cell for cell in dict.fromkeys(cells) if not is_missing(cell)]
        if not all(map(is_number, distinct[:_SAMPLE_ROWS])):
            return None
        decimal = self._decimal_mark(distinct)
        values = {}
        for cell in distinct:
            # A sheet that was typed into can hold both 0,5 and 0.5.
            value = parse_number(cell, decimal)
            if value is None and (value := parse_number(cell, ".,".strip(decimal))) is None:
                return None
            values[cell] = value
        return np.array([values.get(cell, np.nan) for cell in cells])

    def stray_text(self, index: int) -> str | None:
        """The first cell that is not a number, in a column where most are."""
        cells = [cell for cell in self.column(index) if not is_missing(cell)]
        texts = {cell for cell in set(cells) if not is_number(cell)}
        strays = [cell for cell in cells if cell in texts]
        return strays[0] if 0 < 2 * len(strays) < len(cells) else None

    def _decimal_mark(self, cells: list[str]) -> str:
        marked = [cell for cell in cells if "." in cell or "," in cell]
        if not marked:
            return "."
        elsewhere = chain.from_iterable(self.rows[:_SAMPLE_ROWS])
        if decimal := decimal_mark(chain(marked, elsewhere)):
            return decimal
        mark = "." if "." in marked[0] else ","
        if len(marked) == len(cells) or (mark, self.delimiter) in ((".", ","), (",", ";")):
            return mark
        raise DataError(
            f"In {self.name}, {marked[0]!r} could be a fraction or a number of thousands. "
            "Save the numbers without thousands separators, or with more decimals."
        )

    def texts(self, index: int) -> np.ndarray:
        """A column as strings, "" where missing. Of Red and red, the first spelling stands."""
        spellings: dict[str, str] = {}
        cells = ("" if is_missing(cell) else " ".join(cell.split()) for cell in self.column(index))
        return np.array(
            [spellings.setdefault(normalize("NFKC", cell).casefold(), cell) for cell in cells]
        )


def read_table(path: PathLike) -> Table:
    """Read a CSV file in any usual encoding and with any usual delimiter."""
    check_table_size(str(path), Path(path).stat().st_size)
    return parse_table(Path(path).read_bytes(), str(path))


def parse_table(content: bytes, name: str) -> Table:
    text = _as_text(content, name)
    if declared := re.match(r'"?sep=(.)"?[^\w\n]*\n', text, re.IGNORECASE):
        delimiter, text = declared[1], "\n" + text[declared.end() :]
    else:
        delimiter = _find_delimiter(text)
    trimmed = (line.rstrip(" \n") + "\n" for line in io.StringIO(text))
    reader = csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True)
    try:
        header, rows = find_header([Row(cells, reader.line_num) for cells in reader])
    except csv.Error as error:
        raise DataError(f"{name} is not valid CSV ({error}). Look for a stray quote.") from error
    if not rows:
        raise DataError(f"{name} has no rows of data. Give it one row for each picture.")
    lines = [_titles(header, rows, name), *rows] if header else rows
    columns = [column for column in zip_longest(*lines, fillvalue="") if any(column)]
    cells = [list(line) for line in zip(*columns, strict=True)]
    return Table(name, cells.pop(0) if header else None, cells, delimiter)


def _as_text(content: bytes, name: str) -> str:
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise DataError(f"{name} is a workbook or an archive, not text. Save the sheet as CSV.")
    text = decode_text(content).rstrip("\0\x1a")
    if "\0" in text:
        raise DataError(f"{name} is not a text file. Save the table as CSV.")
    return re.sub(r"\r\n?", "\n", text).replace("\ufeff", "").replace("\u200b", "")


def _find_delimiter(text: str) -> str:
    from clevercsv import Detector

    sample = io.StringIO(text).readlines(_SAMPLE_CHARACTERS)[:_SAMPLE_ROWS]
    lines = [line for line in sample if line.strip()]
    # Names and labels hold spaces too, so a space counts only where nothing else parts the cells.
    middle = lines[len(lines) // 2] if lines else ""
    spaced = all(" " in line.strip() for line in lines[1:]) and set(middle).isdisjoint(_DELIMITERS)
    dialect = Detector().detect("".join(lines), list(_DELIMITERS + " " * spaced))
    return (dialect and dialect.delimiter) or "\t"  # a single column has none


def _titles(header: Row, rows: list[Row], name: str) -> list[str]:
    """The header, with a place for each field of the rows."""
    too_long = [row for row in rows if len(row) > header.fields]
    if not too_long:
        return header
    # R and CelebA give the first column, which names the rows, no title.
    if (
        max(map(len, rows)) == header.fields + 1
        and all(row.fields > header.fields for row in rows)
        and len({row[0] for row in rows}) == len(rows)
        and not NAME_TITLE.search(header[0])
    ):
        return ["", *header]
    raise DataError(
        f"Line {too_long[0].line} of {name} has {len(too_long[0])} fields, but the header has "
        f"{header.fields}. Put quotes around a value that holds the separator, or add a title."
    )
