"""Spearman's rank correlation, with a bootstrap interval."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

FEWEST_PAIRS = 4
_RESAMPLES = 1_000


@dataclass(frozen=True)
class Correlation:
    spearman: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.spearman:+.2f} [{self.low:+.2f}, {self.high:+.2f}]".replace("-", "−")


def unit_ranks(values: np.ndarray) -> np.ndarray:
    """Each row's ranks, centred and of length 1, so that a dot product is a Spearman correlation.

    Ties share their mean rank, and a constant row gives zeros.
    """
    from scipy.stats import rankdata

    centred = rankdata(values, axis=-1) - (values.shape[-1] + 1) / 2
    return centred / np.linalg.norm(centred, axis=-1, keepdims=True).clip(min=1e-12)


def rank_correlation(x: Sequence[float], y: Sequence[float]) -> Correlation | None:
    """Spearman's ρ, and the middle 95% of its values over 1,000 resamplings of the pairs.

    None with fewer than 4 pairs, or when either side is constant.
    """
    pairs = np.array([x, y], dtype=np.float64)
    if len(x) < FEWEST_PAIRS or not np.ptp(pairs, axis=1).all():
        return None
    drawn = np.random.default_rng(0).integers(len(x), size=(_RESAMPLES, len(x)))
    resampled = pairs[:, drawn]
    defined = np.ptp(resampled, axis=2).all(axis=0)
    spread = unit_ranks(resampled[:, defined]).prod(axis=0).sum(axis=1)
    found = [unit_ranks(pairs).prod(axis=0).sum(), *np.percentile(spread, [2.5, 97.5])]
    return Correlation(*np.clip(found, -1, 1).tolist())
