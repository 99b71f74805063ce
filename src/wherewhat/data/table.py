"""CSV files as spreadsheets and scripts really save them."""

import codecs
import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from unicodedata import normalize

import numpy as np

from wherewhat.data.limits import check_table_size
from wherewhat.data.numbers import decimal_mark, is_missing, is_number, parse_number
from wherewhat.data.table_header import Row, find_header
from wherewhat.errors import DataError
from wherewhat.files import PathLike

_DELIMITERS = "\t;,|"  # a tie goes to the earlier: decimal commas can pass for delimiters
_SAMPLE_ROWS = 200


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
    text = _decode(content, name)
    if declared := re.match(r'"?sep=(.)"?[^\w\r\n]*[\r\n]+', text, re.IGNORECASE):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = _find_delimiter(text)
    try:
        rows = _split(text, delimiter)
    except csv.Error as error:
        raise DataError(f"{name} is not valid CSV ({error}). Look for a stray quote.") from error
    header, rows = find_header(rows)
    if not rows:
        raise DataError(f"{name} has no rows of data. Give it one row for each picture.")
    width = max(map(len, [*rows, header or []]))
    rows = [row + [""] * (width - len(row)) for row in rows]
    header = header and header + [""] * (width - len(header))
    used = [k for k in range(width) if (header and header[k]) or any(row[k] for row in rows)]
    if len(used) < width:
        rows = [[row[k] for k in used] for row in rows]
        header = header and [header[k] for k in used]
    return Table(name, header, rows, delimiter)


def _decode(content: bytes, name: str) -> str:
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise DataError(f"{name} is a workbook or an archive, not text. Save the sheet as CSV.")
    encodings = ["utf-8", "cp1252", "latin-1"]
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encodings = ["utf-32"]
    elif content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif 0 in content[:2]:
        encodings = ["utf-16-le" if content[0] else "utf-16-be"]
    for encoding in encodings:
        try:
            text = content.decode(encoding).rstrip("\0\x1a")
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.replace("\ufeff", "").replace("\u200b", "")
    raise DataError(f"{name} is not a text file. Save the table as CSV.")


def _split(text: str, delimiter: str, limit: int | None = None) -> list[Row]:
    """Rows without their trailing empty cells."""
    lines = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows = []
    for cells in islice(lines, limit):
        row = [cell.strip() for cell in cells]
        while row and not row[-1]:
            row.pop()
        rows.append(row)
    return rows


def _find_delimiter(text: str) -> str:
    def evenness(delimiter: str) -> float:
        """From 0 to 2: the share of rows it splits, plus the share it splits to one width."""
        try:
            rows = [row for row in _split(text[:1_000_000], delimiter, _SAMPLE_ROWS) if row]
        except csv.Error:
            return 0
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return (widths.total() + max(widths.values(), default=0)) / max(len(rows), 1)

    best = max(_DELIMITERS, key=evenness)
    if evenness(best) > 0.5:
        return best
    return " " if evenness(" ") > 1.5 else best
