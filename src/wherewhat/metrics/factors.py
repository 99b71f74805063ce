"""What kind of thing a factor is: classes, ordered numbers, or a continuous measurement."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wherewhat.data.labels import MISSING, as_numbers, is_nominal

FEWEST_ROWS = 10
MOST_CLASSES = 1_000

_BINS = 10
_ROWS_PER_CLASS = 10
_MOST_LEVELS = 20
_MOST_FRACTIONS = 100  # dSprites has 40 angles, and its published scores take them as classes


@dataclass(frozen=True)
class Factor:
    """Each field after the name has an entry for each of the label's own classes."""

    name: str
    values: Sequence[str] | None
    numbers: np.ndarray | None = None
    """Set if the values are numbers whose size means something."""
    bins: np.ndarray | None = None
    """Set if the factor is continuous: the bin that stands in for each value."""

    @classmethod
    def of(cls, name: str, values: Sequence[str] | None, classes: np.ndarray) -> "Factor":
        """`classes` are those of the rows that will be scored."""
        numbers = None if values is None or is_nominal(name) else as_numbers(values)
        if numbers is None or not np.isfinite(numbers).all():
            return cls(name, values)
        measured = numbers[classes[classes >= 0]]
        bins = np.digitize(numbers, _edges(measured)) if _is_continuous(measured) else None
        return cls(name, values, numbers, bins)

    @property
    def continuous(self) -> bool:
        return self.bins is not None

    def word(self, own_class: int) -> str:
        return str(own_class) if self.values is None else self.values[own_class]

    def discrete(self, classes: np.ndarray) -> np.ndarray:
        return classes if self.bins is None else np.append(self.bins, MISSING)[classes]


def flaw(classes: np.ndarray) -> str | None:
    """Why a factor with these classes cannot be scored."""
    labelled = classes[classes >= 0]
    distinct = len(np.unique(labelled))
    if len(labelled) < FEWEST_ROWS:
        return f"has {len(labelled)} labelled rows, and needs {FEWEST_ROWS}"
    if distinct < 2:
        return "is constant"
    if distinct > min(len(labelled) / 2, MOST_CLASSES):
        return f"has {distinct} values in {len(labelled)} rows (group them into fewer classes)"
    return None


def _is_continuous(measured: np.ndarray) -> bool:
    distinct, rows = np.unique(measured), len(measured)
    whole = not (distinct % 1).any()
    if rows < FEWEST_ROWS or (whole and len(distinct) == rows == np.ptp(distinct) + 1):
        return False  # too few to tell, or the rows' own numbers
    most = min(max(rows / _ROWS_PER_CLASS, _MOST_LEVELS), rows / 2)
    return len(distinct) > min(most, MOST_CLASSES if whole else _MOST_FRACTIONS)


def _edges(measured: np.ndarray) -> np.ndarray:
    """Bins of one width, as MIG cuts the codes. Beside far outliers, bins of one count."""
    steps = np.linspace(0, 1, np.clip(len(measured) // _ROWS_PER_CLASS, 2, _BINS) + 1)[1:-1]
    edges = measured.min() + steps * np.ptp(measured)
    if np.bincount(np.digitize(measured, edges)).max() > 0.6 * len(measured):
        edges = np.quantile(measured, steps, method="higher")
        edges = np.unique(np.maximum(edges, np.unique(measured)[1]))
    return edges
