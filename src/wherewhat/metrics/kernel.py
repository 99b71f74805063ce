"""The kernel distance between real and generated pictures: `kd`, and `kid` on Inception."""

import numpy as np

from wherewhat.features import Embedding
from wherewhat.metrics.base import Job, Measurement, Metric
from wherewhat.metrics.embedded import comparison_settings, generated_features, real_features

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


def _measure(name: str, job: Job, embedding: Embedding) -> Measurement:
    """The mean MMD² over random subsets of up to 1,000 pictures a side."""
    real, generated = real_features(job, embedding), generated_features(job, embedding)
    size = min(SUBSET, len(real), len(generated))
    rng = np.random.default_rng(job.seed)
    values = [
        squared_discrepancy(*(rng.choice(x, size, replace=False) for x in (real, generated)))
        for _ in range(job.sizes.kernel_subsets)
    ]
    settings = comparison_settings(job, embedding) | {"subsets": len(values), "subset_size": size}
    return Measurement({name: float(np.mean(values))}, settings, {"spread": float(np.std(values))})


KD = Metric(
    "kd",
    ("generator", "pictures", "embedding"),
    lambda job: _measure("kd", job, job.embedding),
    higher_is_better=False,
)
KID = Metric(
    "kid",
    ("generator", "pictures", "inception"),
    lambda job: _measure("kid", job, job.inception),
    higher_is_better=False,
)
