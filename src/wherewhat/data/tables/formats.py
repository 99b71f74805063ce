"""Choosing how to read a table by what its file holds."""

import gzip
import io
import re
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, cast

import pyarrow as pa

from wherewhat.data.limits import check_table_size
from wherewhat.data.sniff import is_clutter
from wherewhat.data.tables.arrow import plain_parts, read_arrow
from wherewhat.data.tables.delimited import read_delimited
from wherewhat.data.tables.header import find_table
from wherewhat.data.tables.records import read_json
from wherewhat.data.tables.table import Row, Table
from wherewhat.data.text import open_text
from wherewhat.errors import DataError
from wherewhat.files import PathLike

_TABLE = re.compile(r"(?!readme|licen).*\.(csv|tsv|txt|jsonl?|parquet|xlsx?|ods)", re.IGNORECASE)
_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}
# CelebA publishes these without a header.
_HEADERS = {"identity_celeba.txt": "identity", "list_eval_partition.txt": "partition"}
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, pa.ArrowException)


def read_table(path: PathLike) -> Table:
    if not Path(path).is_file():
        raise DataError(f"There is no file {str(path)!r}. Give the path of a table.")
    with Path(path).open("rb") as file:
        return parse_table(file, str(path), Path(path).stat().st_size)


def parse_table(file: IO[bytes], name: str, size: int) -> Table:
    """CSV, JSON, Parquet or a workbook, perhaps in a zip or gzip file. `size` is in bytes."""
    try:
        table = _parse(file, name, size)
    except _DAMAGE as error:
        raise DataError(f"{name} is damaged ({error}). Copy or save it again.") from error
    title = _HEADERS.get(Path(name).name.lower())
    if title and not table.header and table.width == 2:
        return replace(table, header=["file", title])
    return table


def _parse(file: IO[bytes], name: str, size: int) -> Table:
    start = file.read(4)
    file.seek(0)
    if start == b"PAR1":
        from pyarrow.parquet import ParquetFile  # slow to import

        parquet = ParquetFile(file)
        return read_arrow(plain_parts(parquet), parquet.schema_arrow, name)
    check_table_size(name, size)
    if start == b"PK\x03\x04":
        return _read_zip(file, name)
    if start == b"\xd0\xcf\x11\xe0":
        return _read_workbook(file, name)
    if start.startswith(b"\x1f\x8b"):
        file.seek(-4, io.SEEK_END)  # where gzip notes the unpacked size
        size = int.from_bytes(file.read(), "little")
        file.seek(0)
        return parse_table(cast(IO[bytes], gzip.open(file)), name.removesuffix(".gz"), size)
    with open_text(file, name) as text:
        opening = "".join(text.read(200).split()).lstrip("\ufeff")
        text.seek(0)
        if opening.startswith(('{"', "[{", "[[")) or name.lower().endswith((".json", ".jsonl")):
            return read_json(text, name)
        return read_delimited(text, name)


def _read_zip(file: IO[bytes], name: str) -> Table:
    with zipfile.ZipFile(file) as archive:
        members = [m for m in archive.infolist() if not (m.is_dir() or is_clutter(m.filename))]
        if _WORKBOOK_PARTS.intersection(archive.namelist()):
            check_table_size(name, sum(member.file_size for member in members))
            return _read_workbook(file, name)
        tables = [
            m for m in members if len(members) == 1 or _TABLE.fullmatch(Path(m.filename).name)
        ]
        if len(tables) != 1 or tables[0].flag_bits & 1:
            found = ", ".join(member.filename for member in tables[:4]) or "none"
            raise DataError(
                f"{name} must hold one table, with no password (found: {found}). "
                "Unpack it, and give each file that you need."
            )
        with archive.open(tables[0]) as inner:
            return parse_table(inner, f"{name}/{tables[0].filename}", tables[0].file_size)


def _read_workbook(file: IO[bytes], name: str) -> Table:
    """The longest visible sheet: any others tend to be notes."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    file.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(file)
        visible = [
            book.get_sheet_by_name(sheet.name)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ]
    except CalamineError as error:
        raise DataError(f"{name} cannot be read ({error}). Save the sheet as CSV.") from error
    if not visible:
        raise DataError(f"{name} has no visible sheet of cells. Unhide the one with the labels.")
    sheet = max(visible, key=lambda sheet: sheet.height)
    if len(book.sheet_names) > 1:
        name += f" (sheet {sheet.name})"
    values = sheet.to_python(skip_empty_area=False)
    rows = (Row(list(map(_as_text, row)), line) for line, row in enumerate(values, 1))
    return find_table(name, rows, "row")


def _as_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
