"""AUROC with a confidence interval, over all pairs of pictures or those within a group.

For a label with more than two levels this is the concordance index: the share of the pairs with
different labels that a value puts in the same order. Ties in the value count half. The variance is
that of DeLong et al. (1988), and for groups the cluster-robust one of Obuchowski (1997).
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class Estimate:
    auroc: float
    """Under 0.5 if the value falls as the label rises."""
    low: float
    high: float

    def folded(self) -> "Estimate":
        """With the label's order turned round, if that brings it above 0.5."""
        return self if self.auroc >= 0.5 else Estimate(1 - self.auroc, 1 - self.high, 1 - self.low)


def centred_ranks(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Each of N values' rank within its stratum, less that stratum's mean rank."""
    return _centred(stats.rankdata(values, "dense"), strata)


def _centred(dense_ranks: np.ndarray, strata: np.ndarray) -> np.ndarray:
    sizes = np.bincount(strata)
    middles = sizes.cumsum() - (sizes - 1) / 2
    return stats.rankdata(strata * (len(strata) + 1) + dense_ranks) - middles[strata]


class Pairs:
    """The pairs of pictures whose labels differ; with `strata`, only those within a stratum."""

    def __init__(self, labels: np.ndarray, strata: np.ndarray | None = None) -> None:
        self._within = strata is not None
        self._levels = levels = np.unique(labels, return_inverse=True)[1]
        cells = np.zeros_like(levels) if strata is None else strata
        # Two levels first differ at one bit, so halving the cells bit by bit meets each pair once.
        self._cells, self._signs = [cells], []
        for shift in reversed(range(int(levels.max()).bit_length())):
            bits = (levels >> shift) & 1
            cells = np.unique(2 * cells + bits, return_inverse=True)[1]
            self._cells.append(cells)
            self._signs.append(2 * bits - 1)
        first, last = self._cells[0], self._cells[-1]
        self.partners = np.bincount(first)[first] - np.bincount(last)[last]
        """For each picture, the number of pairs that it is in."""
        sizes = np.bincount(first)
        fewest = sizes / 2
        np.minimum.at(fewest, first, self.partners)
        self._smaller_side = float(fewest.sum())

    def auroc(self, values: np.ndarray) -> float:
        return float(0.5 + self._margins(values).sum() / self.partners.sum() / 2)

    def estimate(self, values: np.ndarray, alpha: float, clusters: np.ndarray | None) -> Estimate:
        """With the interval at level 1 − alpha. `clusters` of pictures may be alike inside."""
        margins, total = self._margins(values), self.partners.sum()
        somers_d = margins.sum() / total
        auroc = 0.5 + somers_d / 2
        influence = (margins - somers_d * self.partners) / total
        quantile = stats.norm.isf(alpha / 2)
        low, high = _wilson(auroc, np.square(influence).sum(), quantile, self._smaller_side)
        if clusters is not None:
            count = len(np.unique(clusters[self.partners > 0]))
            # Within a stratum both pictures of a pair are in one cluster, and it counts once.
            sums = np.bincount(clusters, influence) / (2 if self._within else 1)
            variance = np.square(sums).sum() * count / (count - 1)
            units = self._smaller_side if self._varies_within(clusters) else count / 2
            wide = _wilson(auroc, variance, stats.t.isf(alpha / 2, count - 1), units)
            low, high = min(low, wide[0]), max(high, wide[1])
        return Estimate(float(auroc), float(low), float(high))

    def _margins(self, values: np.ndarray) -> np.ndarray:
        """For each picture: its pairs in the label's order, less those in the opposite order."""
        dense = stats.rankdata(values, "dense")
        margins = np.zeros(len(values))
        outer = _centred(dense, self._cells[0])
        for cells, signs in zip(self._cells[1:], self._signs, strict=True):
            inner = _centred(dense, cells)
            margins += 2 * signs * (outer - inner)
            outer = inner
        return margins

    def _varies_within(self, clusters: np.ndarray) -> bool:
        one_level = np.empty(clusters.max() + 1, int)
        one_level[clusters] = self._levels
        return bool((one_level[clusters] != self._levels).any())


def _wilson(share: float, variance: float, quantile: float, units: float) -> tuple[float, float]:
    """Wilson's interval. A perfect separation has no variance, and counts as `units` trials.

    An AUROC varies no more than a share of as many trials as its smaller side has members.
    """
    trials = share * (1 - share) / variance if variance > 1e-20 else units
    weight = quantile**2 / trials
    middle = (share + weight / 2) / (1 + weight)
    half = np.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(min(middle - half, share), 0.0), min(max(middle + half, share), 1.0)
