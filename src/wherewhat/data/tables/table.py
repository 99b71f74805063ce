"""A table of text cells, held by column, and what its columns hold."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Self
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from wherewhat.data.labels import Labels, rank_columns
from wherewhat.data.tables.numbers import (
    decimal_mark,
    is_missing,
    is_number,
    parse_number,
    shared_unit,
)
from wherewhat.errors import DataError

SAMPLE_ROWS = 200
BLOCK_ROWS = 1024

# A label's few words are stored once a block, which makes a cell two bytes.
_PACKED = pa.dictionary(pa.int16(), pa.string())


class Row(list[str]):
    """The trimmed cells of a line, less the empty ones at its end, which `fields` counts too."""

    __slots__ = ("fields", "line")

    def __init__(self, cells: list[str], line: int) -> None:
        super().__init__(map(str.strip, cells))
        self.line = line
        self.fields = len(cells)
        while self and not self[-1]:
            self.pop()


@dataclass(frozen=True)
class Table:
    """Trimmed cells. `lines` has each row's number in the file, counted in `unit`s."""

    name: str
    header: list[str] | None
    columns: list[pa.ChunkedArray]
    lines: np.ndarray
    unit: str = "line"
    delimiter: str = ","
    ragged: str | None = None
    """If rows were left out for their number of fields, a message that names them."""

    @classmethod
    def of_rows(cls, name: str, header: list[str] | None, rows: Iterable[Row], unit: str) -> Self:
        """Short rows are filled up, and columns with neither a title nor a cell are dropped."""
        blocks, lines, rows = [], [], iter(rows)
        while block := list(islice(rows, BLOCK_ROWS)):
            lines.append(np.array([row.line for row in block], np.int32))
            cells = zip_longest(*block, fillvalue="")
            blocks.append([packed(pa.array(column, pa.string())) for column in cells])
        if not blocks:
            raise DataError(f"{name} has no rows of data. Give it one row for each picture.")
        titles, columns = [], []
        for k in range(max(len(header or ()), *map(len, blocks))):
            chunks = [
                block[k] if k < len(block) else packed(pa.repeat("", len(numbers)))
                for block, numbers in zip(blocks, lines, strict=True)
            ]
            title = header[k] if header and k < len(header) else ""
            if title or any(chunk.dictionary.to_pylist() != [""] for chunk in chunks):
                titles.append(" ".join(title.split()))
                columns.append(pa.chunked_array(chunks))
        return cls(name, titles if header else None, columns, np.concatenate(lines), unit)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def width(self) -> int:
        return len(self.columns)

    def title(self, index: int) -> str:
        return self.header[index] if self.header else ""

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]} of {self.name}"

    def column(self, index: int, rows: slice = slice(None)) -> list[str]:
        return self.columns[index][rows].cast(pa.string()).to_pylist()

    def cell(self, index: int, row: int) -> str:
        return self.columns[index][row].as_py()

    def distinct(self, index: int) -> tuple[pa.Array, np.ndarray]:
        """A column's different cells in the order of their coming, and each row's among them."""
        encoded = self.columns[index].cast(pa.string()).combine_chunks().dictionary_encode()
        return encoded.dictionary, encoded.indices.to_numpy()

    def numbers(self, index: int) -> np.ndarray | None:
        """A column as float64, with NaN for an empty cell or NA. None if it holds text."""
        cells, rows = self.distinct(index)
        values = self._parsed(cells, rows)
        return None if values is None else values[rows]

    def label(self, index: int, title: str) -> Labels:
        """A column as classes. Of Red and red, the first spelling stands."""
        cells, rows = self.distinct(index)
        if (values := self._parsed(cells, rows)) is None:
            first: dict[str, str] = {}
            texts = ("" if is_missing(c) else " ".join(c.split()) for c in cells.to_pylist())
            spelt = [first.setdefault(normalize("NFKC", text).casefold(), text) for text in texts]
            values = np.array(spelt, object)
        ranked = rank_columns({title: values})
        assert ranked is not None
        return ranked.take(rows)

    def stray_text(self, index: int) -> str | None:
        """The first cell that is not a number, and its place, in a column where most are."""
        cells, rows = self.distinct(index)
        kinds = [0 if is_missing(cell) else 1 if is_number(cell) else -1 for cell in cells.tolist()]
        by_row = np.array(kinds)[rows]
        if by_row.min() == -1 and by_row.sum() > 0:
            row = int(by_row.argmin())
            return f"{self.cell(index, row)!r} among its numbers, in {self.place(row)}"
        return None

    def _parsed(self, cells: pa.Array, rows: np.ndarray) -> np.ndarray | None:
        sample = [cell for cell in cells[:SAMPLE_ROWS].to_pylist() if not is_missing(cell)]
        if unit := shared_unit(sample):
            bare = [
                cell.removeprefix(unit).removesuffix(unit).strip() for cell in cells.to_pylist()
            ]
            return self._parsed(pa.array(bare), rows)
        if not all(map(is_number, sample)):
            return None
        if self.delimiter == "," or decimal_mark(sample) == ".":
            with suppress(pa.ArrowInvalid):  # plain numbers, as programs write millions of them
                return cells.cast(pa.float64()).to_numpy()
        texts = cells.to_pylist()
        decimal = self._decimal_mark(texts, rows)
        values = np.full(len(texts), np.nan)
        for at, cell in enumerate(texts):
            if not is_missing(cell):
                # A sheet that was typed into can hold both 0,5 and 0.5.
                value = parse_number(cell, decimal)
                if value is None:
                    value = parse_number(cell, ".,".strip(decimal))
                if value is None:
                    return None
                values[at] = value
        return values

    def _decimal_mark(self, cells: list[str], rows: np.ndarray) -> str:
        marked = [cell for cell in cells if "." in cell or "," in cell]
        if not marked:
            return "."
        elsewhere = (c for k in range(self.width) for c in self.column(k, slice(SAMPLE_ROWS)))
        if decimal := decimal_mark(chain(marked, elsewhere)):
            return decimal
        mark = "." if "." in marked[0] else ","
        all_marked = len(marked) == sum(not is_missing(cell) for cell in cells)
        if all_marked or (mark, self.delimiter) in ((".", ","), (",", ";")):
            return mark
        place = self.place(int(np.argmax(rows == cells.index(marked[0]))))
        raise DataError(
            f"In {place}, {marked[0]!r} could be a fraction or a number of thousands. "
            "Save the numbers without thousands separators, or with more decimals."
        )


def packed(cells: pa.Array) -> pa.Array:
    """Up to BLOCK_ROWS cells of text, as a Table holds them."""
    return cells.dictionary_encode().cast(_PACKED)
