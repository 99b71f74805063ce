"""The kernel distance between real and generated pictures: `kd`, and `kid` on Inception."""

import numpy as np

from wherewhat.metrics.base import Job, Measurement
from wherewhat.metrics.embedded import comparing

SUBSET = 1_000


def squared_discrepancy(a: np.ndarray, b: np.ndarray) -> float:
    """The unbiased MMD² of two N×F samples, with k(x, y) = (x·y / F + 1)³. It can be negative."""

    def kernel(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        linear = x @ y.T / x.shape[1] + 1
        return linear * linear * linear

    a, b, count = a.astype(np.float64), b.astype(np.float64), len(a)
    within = kernel(a, a) + kernel(b, b)
    off_diagonal = (within.sum() - np.trace(within)) / (count * (count - 1))
    return float(off_diagonal - 2 * kernel(a, b).mean())


def _measure(name: str, job: Job, real: np.ndarray, generated: np.ndarray) -> Measurement:
    """The mean MMD² over random subsets of up to 1,000 pictures a side."""
    size = min(SUBSET, len(real), len(generated))
    rng = np.random.default_rng(job.seed)
    values = [
        squared_discrepancy(*(rng.choice(x, size, replace=False) for x in (real, generated)))
        for _ in range(job.sizes.kernel_subsets)
    ]
    settings = {"subsets": len(values), "subset_size": size}
    return Measurement({name: float(np.mean(values))}, settings, {"spread": float(np.std(values))})


KD = comparing("kd", "embedding", _measure)
KID = comparing("kid", "inception", _measure)
