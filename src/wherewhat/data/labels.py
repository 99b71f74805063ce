"""Factor labels as class indices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

MISSING = -1


@dataclass(frozen=True)
class Labels:
    """`classes` is N×K, with −1 for no label. `values[k][c]` is what class c of factor k means."""

    classes: np.ndarray
    names: list[str]
    values: list[list[str]]

    def take(self, rows: np.ndarray) -> "Labels":
        return Labels(self.classes[rows], self.names, self.values)


def rank_columns(columns: Mapping[str, np.ndarray]) -> Labels | None:
    """Number each column's distinct values in rising order. NaN and "" are missing labels."""
    if not columns:
        return None
    ranked, values = [], []
    for column in columns.values():
        if column.dtype.kind == "S":
            column = np.char.decode(column, errors="replace")
        present = column != "" if column.dtype.kind == "U" else ~np.isnan(column)
        distinct, ranks = np.unique(column[present], return_inverse=True)
        classes = np.full(len(column), MISSING, dtype=np.int64)
        classes[present] = ranks
        ranked.append(classes)
        values.append([f"{v:.10g}" if isinstance(v, float) else str(v) for v in distinct.tolist()])
    return Labels(np.stack(ranked, axis=1), list(columns), values)


def plain_titles(count: int) -> list[str]:
    """Names for labels that come without any."""
    return ["label"] if count == 1 else [f"label_{k}" for k in range(count)]


def grid_labels(factors: Mapping[str, Sequence[object]]) -> Labels:
    """Every combination of the factors' values, the last factor changing fastest."""
    sizes = [len(values) for values in factors.values()]
    classes = np.indices(sizes).reshape(len(sizes), -1).T
    return named_labels(classes, factors)


def named_labels(classes: np.ndarray, factors: Mapping[str, Sequence[object]]) -> Labels:
    values = [[f"{v:.4g}" if isinstance(v, float) else str(v) for v in f] for f in factors.values()]
    return Labels(np.ascontiguousarray(classes, dtype=np.int64), list(factors), values)
