"""CSV files as spreadsheets and scripts really save them."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from wherewhat.data.tables.header import find_table
from wherewhat.data.tables.table import SAMPLE_ROWS, Row, Table
from wherewhat.errors import DataError

_DELIMITERS = "\t;,|"
_SAMPLE_CHARACTERS = 20_000


def read_delimited(text: Iterable[str], name: str) -> Table:
    lines = (_cleaned(line, name) for line in text)
    head = list(islice(lines, SAMPLE_ROWS))
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\W*', head[0], re.IGNORECASE)):
        delimiter, head[0] = declared[1], "\n"
    else:
        delimiter = _find_delimiter(head)
    rows = _rows(chain(head, lines), delimiter, name)
    return replace(find_table(name, rows, "line", delimiter == " "), delimiter=delimiter)


def _cleaned(line: str, name: str) -> str:
    line = line.rstrip(" \n\0\x1a")
    if "\0" in line:
        raise DataError(f"{name} is not a text file. Save the table as CSV.")
    return line.replace("\ufeff", "").replace("\u200b", "") + "\n"


def _find_delimiter(head: list[str]) -> str:
    from clevercsv import Detector

    most = max(_SAMPLE_CHARACTERS // max(map(len, head), default=1), 10)
    lines = [line for line in head if line.strip()][:most]
    # Names and labels hold spaces too, so a space counts only where nothing else parts the cells.
    middle = lines[len(lines) // 2] if lines else ""
    spaced = all(" " in line.strip() for line in lines[1:]) and set(middle).isdisjoint(_DELIMITERS)
    dialect = Detector().detect("".join(lines), list(_DELIMITERS + " " * spaced))
    return (dialect and dialect.delimiter) or "\t"  # a single column has none


def _rows(lines: Iterable[str], delimiter: str, name: str) -> Iterator[Row]:
    # A quote that is never closed swallows the empty line that is added at the end.
    reader = csv.reader(chain(lines, ["\n"]), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells and cells[-1].endswith("\n\n"):
                raise csv.Error("a quote is not closed")
            yield Row(cells, line)
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"Line {line} of {name} is not valid CSV ({error}). Look for a stray quote."
        ) from error
