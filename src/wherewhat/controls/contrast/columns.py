"""The label to explain, and the groups that the pictures come in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from wherewhat.data.findings import first_few
from wherewhat.data.labels import Labels, as_numbers, find_label, is_nominal
from wherewhat.errors import DataError, SettingsError

FEWEST_OF_A_CLASS = 10
_MOST_CLASSES = 200
_MOST_NUMBERED_CLASSES = 20


@dataclass(frozen=True)
class Label:
    name: str
    values: np.ndarray
    """For each picture: the index of its class, or its number."""
    classes: list[str] | None
    """None if the label is a number."""

    @cached_property
    def targets(self) -> np.ndarray:
        """N×T: a number's ranks, the second of two classes, or each class against the rest."""
        if self.classes is None:
            return rankdata(self.values)[:, None]
        one_hot = self.values[:, None] == np.arange(len(self.classes))
        return (one_hot[:, 1:] if len(self.classes) == 2 else one_hot).astype(np.float32)

    def sides(self, target: int) -> tuple[str, str]:
        """What a low and a high value of a target stand for."""
        if self.classes is None:
            return f"low {self.name}", f"high {self.name}"
        words = self.classes
        if as_numbers(words) is not None or {w.lower() for w in words} <= _YES_OR_NO:
            words = [f"{self.name} {word}" for word in words]
        return (words[0], words[1]) if len(words) == 2 else ("the rest", words[target])

    def side_rows(self, target: int) -> tuple[np.ndarray, np.ndarray]:
        """The pictures of those two sides. A number's are its lowest and highest quarter."""
        column = self.targets[:, target]
        if self.classes is not None:
            return np.flatnonzero(column == 0), np.flatnonzero(column == 1)
        low, high = np.quantile(column, [0.25, 0.75])
        if low == high:  # Most pictures have one value.
            low, high = column.min(), column.max()
        return np.flatnonzero(column <= low), np.flatnonzero(column >= high)


_YES_OR_NO = {"yes", "no", "true", "false"}


@dataclass(frozen=True)
class Groups:
    name: str
    index: np.ndarray
    """For each picture, its group, counted from 0 without gaps."""

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.index)

    def __len__(self) -> int:
        return len(self.sizes)

    def means(self, columns: np.ndarray) -> np.ndarray:
        """G×K, from N×K."""
        sums = [np.bincount(self.index, column) for column in columns.T]
        return np.stack(sums, axis=1) / self.sizes[:, None]


def read_columns(
    labels: Labels | None, label: str, group: str | None
) -> tuple[np.ndarray, Label, Groups | None, list[str]]:
    """The rows that can be used, their label and groups, and notes on what was left out."""
    column = find_label(labels, label)
    assert labels is not None
    name = labels.names[column]
    words = labels.values[column]
    classes = labels.classes[:, column]
    numbers, usable = as_numbers(words), classes >= 0
    if numbers is not None:
        usable &= np.append(np.isfinite(numbers), False)[classes]
    notes = _left_out(~usable, name)
    if group is not None:
        grouping = find_label(labels, group)
        if grouping == column:
            raise SettingsError(
                f"--label and --group are both {name!r}. --group names what the pictures come "
                "in, such as a slide, a patient or a site."
            )
        ungrouped = labels.classes[:, grouping] < 0
        notes += _left_out(usable & ungrouped, labels.names[grouping])
        usable &= ~ungrouped
    rows = np.flatnonzero(usable)
    present = np.unique(classes[rows])
    if len(present) < 2:
        has = f"only the value {words[present[0]]!r}" if len(present) else "no value"
        raise DataError(
            f"The label {name!r} has {has} in these pictures, so there is nothing to contrast. "
            "Give pictures of at least two values."
        )
    if numbers is not None and _is_amount(name, numbers[present]):
        found = _amount(name, numbers[classes[rows]])
    else:
        rows, found = _classes(name, words, classes, rows, notes)
    if group is None:
        return rows, found, None, notes
    return rows, found, _groups(labels.names[grouping], labels.classes[rows, grouping]), notes


def _left_out(lacking: np.ndarray, name: str) -> list[str]:
    if not lacking.any():
        return []
    return [f"Left out {lacking.sum():,} picture(s) that have no {name}."]


def _is_amount(name: str, distinct: np.ndarray) -> bool:
    """A short run of 0, 1, 2… may be the numbers of classes, which have no order."""
    if len(distinct) == 2 or is_nominal(name):
        return False
    is_run = distinct.min() in (0, 1) and (np.diff(np.sort(distinct)) == 1).all()
    return not (is_run and len(distinct) <= _MOST_NUMBERED_CLASSES)


def _amount(name: str, numbers: np.ndarray) -> Label:
    differing = len(numbers) - np.unique(numbers, return_counts=True)[1].max()
    if len(numbers) < 2 * FEWEST_OF_A_CLASS or differing < FEWEST_OF_A_CLASS:
        raise DataError(
            f"The label {name!r} has too few pictures: {len(numbers)}, of which {differing} differ "
            f"from its commonest value. It needs {2 * FEWEST_OF_A_CLASS} and {FEWEST_OF_A_CLASS}."
        )
    return Label(name, numbers, None)


def _classes(
    name: str, words: list[str], classes: np.ndarray, rows: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, Label]:
    """The rows of the classes that are large enough, and their label."""
    present, counts = np.unique(classes[rows], return_counts=True)
    is_large = counts >= FEWEST_OF_A_CLASS
    small = zip(present[~is_large], counts[~is_large], strict=True)
    listed = first_few([f"{words[one]!r} ({count})" for one, count in small])
    if is_large.sum() < 2:
        raise DataError(
            f"The label {name!r} needs two values with at least {FEWEST_OF_A_CLASS} pictures each. "
            f"These have too few: {listed}. Add pictures, or merge values."
        )
    if is_large.sum() > _MOST_CLASSES:
        raise DataError(
            f"The label {name!r} has {is_large.sum():,} values, and up to {_MOST_CLASSES} can be "
            "contrasted. Merge them, or choose some with --where."
        )
    if listed:
        notes.append(f"Left out the values with under {FEWEST_OF_A_CLASS} pictures: {listed}.")
    kept = present[is_large]
    rows = rows[np.isin(classes[rows], kept)]
    return rows, Label(name, kept.searchsorted(classes[rows]), [words[one] for one in kept])


def _groups(name: str, classes: np.ndarray) -> Groups:
    groups = Groups(name, np.unique(classes, return_inverse=True)[1])
    if len(groups) < 2:
        raise DataError(f"All pictures have the same {name!r}. Leave out --group.")
    return groups
