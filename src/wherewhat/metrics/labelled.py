"""Codes beside their factors: what every supervised score samples from."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from wherewhat.errors import DataError, ModelError
from wherewhat.metrics.batches import batch_for, measuring, slices
from wherewhat.progress import progress_bar
from wherewhat.protocols import CodeModel, Pictures
from wherewhat.sizes import height_width

logger = logging.getLogger(__name__)

FEWEST_ROWS = 10
MOST_CLASSES = 1_000
LARGEST_CODE = 1e12


class LabelledCodes:
    """N rows of K factors (−1 where a label is missing), with codes that are fetched on demand.

    Factors that cannot be scored are left out, and named in `left_out`. `limit` keeps a random
    subset of the rows. With `shuffle` off, samples are the first rows rather than random ones.
    """

    def __init__(
        self,
        codes_of: Callable[[np.ndarray], np.ndarray],
        factors: np.ndarray,
        names: Sequence[str] | None = None,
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
        self.factors = factors
        self.shuffle = shuffle
        order = np.random.default_rng(seed).permutation(len(factors))
        self._order = (order if shuffle else np.sort(order))[:limit]
        self.names: list[str] = []
        self.left_out: dict[str, str] = {}
        kept = []
        for column, name in enumerate(names or [str(k) for k in range(factors.shape[1])]):
            if flaw := _flaw(factors[self._order, column]):
                self.left_out[name] = flaw
            else:
                kept.append(column)
                self.names.append(name)
        flaws = [f"factor {name!r} {flaw}" for name, flaw in self.left_out.items()]
        if not kept:
            raise DataError(f"No factor can be scored: {'; '.join(flaws[:3]) or 'none is given'}.")
        for flaw in flaws:
            logger.warning("Left out of the supervised scores: %s.", flaw)
        self.factors = np.ascontiguousarray(factors[:, kept], dtype=np.int64)
        self._labels_hash = hashlib.sha256(self.factors.data).hexdigest()[:16]

    def __len__(self) -> int:
        return len(self._order)

    def rows(self, limit: int | None = None, factor: int | None = None) -> np.ndarray:
        """Up to `limit` distinct rows; with `factor`, only rows that have that label."""
        if factor is None:
            return self._order[:limit]
        return self._order[self.factors[self._order, factor] >= 0][:limit]

    def sample(self, factor: int, limit: int | None) -> tuple[np.ndarray, np.ndarray]:
        """The codes (n×D) and one factor's classes (n) of up to `limit` rows."""
        rows = self.rows(limit, factor)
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
        return {"labels": self._labels_hash, "factors": self.names, "rows": len(self.rows(limit))}


def _flaw(classes: np.ndarray) -> str | None:
    labelled = classes[classes >= 0]
    distinct = len(np.unique(labelled))
    if len(labelled) < FEWEST_ROWS:
        return f"has {len(labelled)} labelled rows, and needs {FEWEST_ROWS}"
    if distinct < 2:
        return "is constant"
    if distinct > min(len(labelled) / 2, MOST_CLASSES):
        return f"has {distinct} values in {len(labelled)} rows (group them into fewer classes)"
    return None


def unusable_code(codes: np.ndarray) -> tuple[int, int] | None:
    """The row and column of the first value that is NaN, infinite or absurdly large."""
    bad = np.argwhere(~(np.abs(codes) <= LARGEST_CODE))
    return (int(bad[0, 0]), int(bad[0, 1])) if len(bad) else None


def content_order(codes: np.ndarray) -> np.ndarray:
    """An order of the columns that their values decide, so that ties do not favour code 0."""
    return np.lexsort(codes[:256])


class Encodings:
    """The codes of a data set's rows. Each picture is encoded once, when it is first asked for."""

    def __init__(self, model: CodeModel, pictures: Pictures, batch_size: int | None = None) -> None:
        self._model, self._pictures = model, pictures
        side = max(height_width(pictures.resolution))
        self._batch_size = batch_size or batch_for(side // 2 or 1, model.device)
        self._codes = np.empty((len(pictures), model.latent_dim))
        self._known = np.zeros(len(pictures), dtype=bool)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if len(missing := rows[~self._known[rows]]):
            self._encode(np.unique(missing))
        return self._codes.take(rows, axis=0)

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
