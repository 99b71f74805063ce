"""Numbers as spreadsheets write them, with either decimal mark."""

import re
from collections.abc import Callable, Iterable
from unicodedata import normalize

_MISSING = frozenset({"", "na", "n/a", "#n/a", "#na", "<na>", "nan", "null", "-", "–", "—", "?"})
_SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")  # such as #DIV/0!
_PLAIN = str.maketrans("−–’", "--'")
_CURRENCY = r"(?:\$|[^\x00-\x7f\w\s−–≤≥])"
_WITH_UNIT = re.compile(
    rf"({_CURRENCY})\s?[-\d.,]+|[-+−\d.,]+(\s[^\W\d]{{1,4}}|\s?{_CURRENCY}|[cmk][mg]|px)"
)
_ACCOUNTING_MINUS = re.compile(r"\(([\d., ']+)\)|([\d., ']+)-")


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{grouping} ']\d{{3}})+|\d+)"
    return re.compile(
        rf"[+-]?(?:(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?|inf) ?%?",
        re.IGNORECASE,
    )


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ", '%"), ",": str.maketrans(",", ".", ". '%")}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING or _SHEET_ERROR.fullmatch(cell) is not None


def is_mostly(test: Callable[[str], object], cells: list[str]) -> bool:
    """Whether more than half of the cells pass the test."""
    return 2 * len(list(filter(test, cells))) > len(cells)


def parse_number(cell: str, decimal: str) -> float | None:
    cell = cell if cell.isascii() else normalize("NFKC", cell).translate(_PLAIN)
    if cell.endswith((")", "-")) and (negative := _ACCOUNTING_MINUS.fullmatch(cell)):
        cell = f"-{negative[1] or negative[2]}"
    if not _NUMBER[decimal].fullmatch(cell):
        return None
    number = float(cell.translate(_TO_PYTHON[decimal]))
    return number / 100 if cell.endswith("%") else number


def is_number(cell: str) -> bool:
    return any(parse_number(cell, decimal) is not None for decimal in ".,")


def shared_unit(cells: Iterable[str]) -> str | None:
    """The unit or currency that every cell has beside its number, as in 4.5 cm or $12."""
    matches = map(_WITH_UNIT.fullmatch, cells)
    units = {found and (found[1] or found[2]) for found in matches}
    return units.pop() if len(units) == 1 else None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark shown by the first cell that can be read only one way: 0,5 can, 1,234 cannot."""
    for cell in cells:
        marks = [decimal for decimal in ".," if parse_number(cell, decimal) is not None]
        if len(marks) == 1:
            return marks[0]
    return None
