"""Which picture a row of a labels file names."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property

from wherewhat.data.sniff import PICTURE_NAME

Parts = tuple[str, ...]
Match = tuple[int, int]  # the picture's row, and how closely it matched: higher is closer

_AMBIGUOUS = -1


class PictureIndex:
    """Finds a picture under other letter case, other slashes, a longer or shorter path, or no
    ending. A name that fits several pictures equally finds none."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = {name: row for row, name in enumerate(names)}

    def find(self, cell: str) -> Match | None:
        if (row := self._exact.get(cell.replace("\\", "/"))) is not None:
            return row, 1000
        parts = _parts(cell)
        if not parts:
            return None
        for bonus, key, (whole, tails) in zip(
            (100, 0), (parts, _stem(parts)), self._tables, strict=True
        ):
            row = whole.get(key, tails.get(key))
            if row is not None:
                return None if row == _AMBIGUOUS else (row, bonus + 50)
            for start in range(1, len(key)):  # the row gives more of the path than we have
                if (row := whole.get(key[start:], _AMBIGUOUS)) != _AMBIGUOUS:
                    return row, bonus + 1 + len(key) - start
        return None

    @cached_property
    def _tables(self) -> list[tuple[dict[Parts, int], dict[Parts, int]]]:
        """With and without file endings: the rows by whole path, and by each end of a path."""
        paths = [_parts(name) for name in self._names]
        tables = []
        for keys in (paths, map(_stem, paths)):
            whole: dict[Parts, int] = {}
            tails: dict[Parts, int] = {}
            for row, key in enumerate(keys):
                for start in range(len(key)):
                    table = tails if start else whole
                    table[key[start:]] = _AMBIGUOUS if key[start:] in table else row
            tables.append((whole, tails))
        return tables


def _parts(path: str) -> Parts:
    path = unicodedata.normalize("NFKC", path).casefold().replace("\\", "/").strip("'\"")
    return tuple(part for part in path.split("/") if part not in ("", ".", ".."))


def _stem(parts: Parts) -> Parts:
    """Without the file ending, and without the leading zeros that a spreadsheet would drop."""
    stem = parts[-1].rpartition(".")[0] if PICTURE_NAME.match(parts[-1]) else parts[-1]
    return (*parts[:-1], stem.lstrip("0") or "0" if stem.isdigit() else stem)
