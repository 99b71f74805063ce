"""Which picture a cell of a table names."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property

from wherewhat.data.sniff import PICTURE_NAME

Match = tuple[int, int]  # the picture's row, and how closely it matched: higher is closer

_AMBIGUOUS = -1
_WHOLE_NUMBER = re.compile(r"0*(\d+)(\.0+)?")


class KeyIndex:
    """Finds a name under other letter case, other slashes, a longer or shorter path, or no
    ending. A cell that fits several names equally finds none."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = {name: row for row, name in enumerate(names)}

    def find(self, cell: str) -> Match | None:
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
    return folder + slash + (number[1] if (number := _WHOLE_NUMBER.fullmatch(stem)) else stem)
