"""Codes beside their factors: what every supervised score samples from."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wherewhat.data.dataset import Dataset
from wherewhat.data.labels import MISSING, as_numbers, is_nominal
from wherewhat.errors import DataError, ModelError
from wherewhat.metrics.batches import batch_for, measuring, slices
from wherewhat.progress import progress_bar
from wherewhat.protocols import CodeModel
from wherewhat.sizes import height_width

logger = logging.getLogger(__name__)

FEWEST_ROWS = 10
MOST_CLASSES = 1_000

_BINS = 10
_ROWS_PER_CLASS = 10
_MOST_LEVELS = 20
_MOST_FRACTIONS = 100  # dSprites has 40 angles, and its published scores take them as classes

LARGEST_CODE = 1e12


@dataclass(frozen=True)
class Factor:
    """A label as classes, ordered numbers, or a continuous measurement.

    Each field after the name has an entry for each of the label's own classes.
    """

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


class LabelledCodes:
    """N rows of K factors (−1 where a label is missing), with codes that are fetched on demand.

    Factors that cannot be scored are left out, with a warning. `limit` keeps a random
    subset of the rows. With `shuffle` off, samples are the first rows rather than random ones.
    Given each class's own value in `values`, continuous factors are told apart, and `factors`
    holds their bins.
    """

    def __init__(
        self,
        codes_of: Callable[[np.ndarray], np.ndarray],
        factors: np.ndarray,
        names: Sequence[str] | None = None,
        values: Sequence[Sequence[str]] | None = None,
        *,
        seed: int = 0,
        shuffle: bool = True,
        limit: int | None = None,
    ) -> None:
        if len(factors) < FEWEST_ROWS:
            raise DataError(
                f"The supervised scores need at least {FEWEST_ROWS} rows, and got {len(factors)}."
            )
        self.codes = codes_of
        """Row numbers of any shape S → float64 codes, S×D."""
        self.shuffle = shuffle
        order = np.random.default_rng(seed).permutation(len(factors))
        self._order = (order if shuffle else np.sort(order))[:limit]
        self.kinds: list[Factor] = []
        kept, flaws = [], []
        for column, name in enumerate(names or [str(k) for k in range(factors.shape[1])]):
            classes = factors[self._order, column]
            kind = Factor.of(name, values[column] if values else None, classes)
            if reason := flaw(kind.discrete(classes)):
                flaws.append(f"factor {name!r} {reason}")
            else:
                kept.append(column)
                self.kinds.append(kind)
        if not kept:
            raise DataError(f"No factor can be scored: {'; '.join(flaws[:3]) or 'none is given'}.")
        for reason in flaws:
            logger.warning("Left out of the supervised scores: %s.", reason)
        self.names = [kind.name for kind in self.kinds]
        self.own_classes = self.factors = np.ascontiguousarray(factors[:, kept], dtype=np.int64)
        if any(kind.continuous for kind in self.kinds):
            columns = map(Factor.discrete, self.kinds, self.own_classes.T)
            self.factors = np.stack(list(columns), axis=1)
        self._labels_hash = hashlib.sha256(self.own_classes.data).hexdigest()[:16]

    def __len__(self) -> int:
        return len(self._order)

    def rows(self, limit: int | None = None, factor: int | None = None) -> np.ndarray:
        """Up to `limit` distinct rows; with `factor`, only rows that have that label."""
        if factor is None:
            return self._order[:limit]
        return self._order[self.factors[self._order, factor] >= 0][:limit]

    def sample(
        self, factor: int, limit: int | None, *, binned: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """The codes (n×D) and one factor's classes (n) of up to `limit` rows.

        Unless `binned`, a continuous factor gives its own numbers.
        """
        rows, kind = self.rows(limit, factor), self.kinds[factor]
        if kind.continuous and kind.numbers is not None and not binned:
            return self.codes(rows), kind.numbers[self.own_classes[rows, factor]]
        return self.codes(rows), self.factors[rows, factor]

    def sharing(self, factor: int, groups: int, size: int, rng: np.random.Generator) -> np.ndarray:
        """size×groups rows, drawn with replacement; each column shares a value of the factor.

        On a complete grid this is the same as fixing that factor and drawing the others.
        """
        rows, starts, counts = self._by_value[factor]
        leaders = rng.integers(len(rows), size=groups)
        return rows[
            starts[leaders] + (rng.random((size, groups)) * counts[leaders]).astype(np.intp)
        ]

    @cached_property
    def _by_value(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Per factor: the rows sorted by value, and for each the start and length of its run."""
        tables = []
        for factor in range(len(self.names)):
            rows = self.rows(factor=factor)
            rows = rows[np.argsort(self.factors[rows, factor], kind="stable")]
            _, starts, counts = np.unique(
                self.factors[rows, factor], return_index=True, return_counts=True
            )
            tables.append((rows, starts.repeat(counts), counts.repeat(counts)))
        return tables

    def settings(self, limit: int | None = None) -> dict[str, Any]:
        found = {"labels": self._labels_hash, "factors": self.names, "rows": len(self.rows(limit))}
        continuous = [kind.name for kind in self.kinds if kind.continuous]
        return found | {"continuous": continuous} if continuous else found


def unusable_code(codes: np.ndarray) -> tuple[int, int] | None:
    """The row and column of the first value that is NaN, infinite or absurdly large."""
    bad = np.argwhere(~(np.abs(codes) <= LARGEST_CODE))
    return (int(bad[0, 0]), int(bad[0, 1])) if len(bad) else None


def content_order(codes: np.ndarray) -> np.ndarray:
    """An order of the columns that their values decide, so that ties do not favour code 0."""
    return np.lexsort(codes[:256])


class Encodings:
    """The codes of a data set's rows. Each picture is encoded once, when it is first asked for."""

    def __init__(self, model: CodeModel, pictures: Dataset, batch_size: int | None = None) -> None:
        self._model, self._pictures = model, pictures
        side = max(height_width(pictures.resolution))
        self._batch_size = batch_size or batch_for(side // 2 or 1, model.device)
        self._codes = np.empty((len(pictures), model.latent_dim))
        self._known = np.zeros(len(pictures), dtype=bool)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if len(missing := rows[~self._known[rows]]):
            self._encode(np.unique(missing))
        return self._codes.take(rows, axis=0)

    def controls(self, rows: np.ndarray) -> np.ndarray:
        """The same without the detail codes, which no score counts."""
        return self(rows)[..., : self._model.control_count]

    def _encode(self, rows: np.ndarray) -> None:
        with measuring(), progress_bar("encoding", len(rows)) as bar:
            for part in slices(len(rows), self._batch_size):
                codes = self._model.encode(self._pictures.images(rows[part])).numpy(force=True)
                if bad := unusable_code(codes):
                    raise ModelError(
                        f"The encoder gives {codes[bad]} for code {bad[1]} of picture "
                        f"{rows[part][bad[0]]}. Codes must be finite, and below {LARGEST_CODE:g}."
                    )
                self._codes[rows[part]] = codes
                bar.advance(len(codes))
        self._known[rows] = True
