"""Factor labels as class indices."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wherewhat.errors import DataError, unknown_name

MISSING = -1

# Under these titles a number is a name: its size means nothing.
_NOMINAL = re.compile(r"(.*[\W_])?(id|identity|person|subject|partition)", re.IGNORECASE)


@dataclass(frozen=True)
class Labels:
    """`classes` is N×K, with −1 for no label. `values[k][c]` is what class c of factor k means."""

    classes: np.ndarray
    names: list[str]
    values: list[list[str]]

    def take(self, rows: np.ndarray) -> "Labels":
        """These rows. Row −1 has no labels."""
        classes = self.classes[rows]
        classes[rows < 0] = MISSING
        return Labels(classes, self.names, self.values)

    def only(self, columns: Sequence[int]) -> "Labels":
        names = [self.names[k] for k in columns]
        return Labels(self.classes[:, columns], names, [self.values[k] for k in columns])

    def in_use(self) -> "Labels":
        """Without the classes that no row has."""
        classes, values = np.empty_like(self.classes), []
        for k, column in enumerate(self.classes.T):
            used = np.unique(column[column >= 0])
            classes[:, k] = np.where(column < 0, MISSING, used.searchsorted(column))
            values.append([self.values[k][c] for c in used])
        return Labels(classes, self.names, values)

    def own_values(self, column: int) -> np.ndarray:
        """Each row's label: float64 with NaN for none if all are numbers, else text with ""."""
        if (numbers := as_numbers(self.values[column])) is None:
            return self.texts(column).astype(str)
        return np.append(numbers, np.nan)[self.classes[:, column]]

    def texts(self, column: int) -> np.ndarray:
        """Each row's label as a string object, with "" for none."""
        return np.array([*self.values[column], ""], object)[self.classes[:, column]]


def find_label(labels: Labels | None, name: str) -> int:
    """The column of the label with this name, in any letter case if that is clear."""
    if labels is None:
        raise DataError(
            f"This data has no labels, so none is called {name!r}. "
            "Attach them with --labels or --labels-from-path."
        )
    return find_title("label", name, labels.names)


def find_title(kind: str, name: str, titles: Sequence[str]) -> int:
    if name in titles:
        return titles.index(name)
    alike = [k for k, title in enumerate(titles) if title.casefold() == name.strip().casefold()]
    if len(alike) == 1:
        return alike[0]
    raise unknown_name(kind, name, filter(None, titles))


def side_by_side(parts: Iterable[Labels | None]) -> Labels | None:
    """The labels of the same rows, as one. Of two with one name, the later stands."""
    columns = {name: (part, k) for part in parts if part for k, name in enumerate(part.names)}
    if not columns:
        return None
    classes = np.stack([part.classes[:, k] for part, k in columns.values()], axis=1)
    return Labels(classes, list(columns), [part.values[k] for part, k in columns.values()])


def stacked(parts: Sequence[Labels | None]) -> Labels | None:
    """The labels that several tables give to different rows, as one."""
    given = list(filter(None, parts))
    if len(given) < 2:
        return given[0] if given else None
    columns: dict[str, np.ndarray] = {}
    for part in given:
        for column, name in enumerate(part.names):
            words = part.texts(column)
            columns[name] = np.where(words == "", columns.get(name, ""), words)
    for name, words in columns.items():
        if (numbers := as_numbers([word or "nan" for word in words])) is not None:
            columns[name] = numbers
    return rank_columns(columns)


def as_numbers(values: Sequence[str]) -> np.ndarray | None:
    try:
        return None if any("_" in value for value in values) else np.array(values, float)
    except ValueError:
        return None


def is_nominal(name: str) -> bool:
    return _NOMINAL.fullmatch(name) is not None


def rank_columns(columns: Mapping[str, np.ndarray]) -> Labels | None:
    """Number each column's distinct values in rising order. NaN and "" are missing labels."""
    if not columns:
        return None
    ranked, values = [], []
    for column in columns.values():
        if column.dtype.kind == "S":
            column = np.char.decode(column, errors="replace")
        present = column != "" if column.dtype.kind in "UO" else ~np.isnan(column)
        distinct, ranks = np.unique(column[present], return_inverse=True)
        classes = np.full(len(column), MISSING, dtype=np.int64)
        classes[present] = ranks
        ranked.append(classes)
        values.append(list(map(_as_text, distinct.tolist())))
    return Labels(np.stack(ranked, axis=1), list(columns), values)


def _as_text(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return str(int(value)) if value.is_integer() and abs(value) < 1e16 else f"{value:.10g}"


def grid_labels(factors: Mapping[str, Sequence[object]]) -> Labels:
    """Every combination of the factors' values, the last factor changing fastest."""
    sizes = [len(values) for values in factors.values()]
    classes = np.indices(sizes).reshape(len(sizes), -1).T
    return named_labels(classes, factors)


def named_labels(classes: np.ndarray, factors: Mapping[str, Sequence[object]]) -> Labels:
    def text(value: object) -> str:
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    values = [list(map(text, factor)) for factor in factors.values()]
    return Labels(np.ascontiguousarray(classes, dtype=np.int64), list(factors), values)
