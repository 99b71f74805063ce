"""Image quality: the Fréchet distance, the kernel distance and the Inception score."""

import logging

import numpy as np
import torch

from wherewhat.metrics.base import Job, Measurement, Metric
from wherewhat.metrics.embedded import comparing, generated_features, generated_settings

logger = logging.getLogger(__name__)

SUBSET = 1_000
SPLITS = 10


def frechet_distance(a: np.ndarray, b: np.ndarray) -> float:
    """‖μa − μb‖² + tr(Σa + Σb − 2 (Σa^½ Σb Σa^½)^½), for samples N×F and M×F.

    The roots come from symmetric eigendecompositions in float64, so singular Σ are no trouble.
    """
    shift = a.mean(axis=0, dtype=np.float64) - b.mean(axis=0, dtype=np.float64)
    cov_a, cov_b = (np.atleast_2d(np.cov(x, rowvar=False, dtype=np.float64)) for x in (a, b))
    values, vectors = np.linalg.eigh(cov_a)
    root_a = (vectors * np.sqrt(values.clip(min=0))) @ vectors.T
    overlap = np.sqrt(np.linalg.eigvalsh(root_a @ cov_b @ root_a).clip(min=0)).sum()
    return max(float(shift @ shift + np.trace(cov_a) + np.trace(cov_b) - 2 * overlap), 0.0)


def _frechet(name: str, job: Job, real: np.ndarray, generated: np.ndarray) -> Measurement:
    if (fewest := min(len(real), len(generated))) <= real.shape[1]:
        logger.warning(
            "%s is biased upwards with so few samples (%d pictures for %d features); %s is not.",
            *(name, fewest, real.shape[1], name.replace("f", "k")),
        )
    return Measurement({name: frechet_distance(real, generated)})


FD = comparing("fd", "embedding", _frechet)
FID = comparing("fid", "inception", _frechet)


def squared_discrepancy(a: np.ndarray, b: np.ndarray) -> float:
    """The unbiased MMD² of two N×F samples, with k(x, y) = (x·y / F + 1)³. It can be negative."""

    def kernel(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        linear = x @ y.T / x.shape[1] + 1
        return linear * linear * linear

    a, b, count = a.astype(np.float64), b.astype(np.float64), len(a)
    within = kernel(a, a) + kernel(b, b)
    off_diagonal = (within.sum() - np.trace(within)) / (count * (count - 1))
    return float(off_diagonal - 2 * kernel(a, b).mean())


def _kernel(name: str, job: Job, real: np.ndarray, generated: np.ndarray) -> Measurement:
    """The mean MMD² over random subsets of up to 1,000 pictures a side."""
    size = min(SUBSET, len(real), len(generated))
    rng = np.random.default_rng(job.seed)
    values = [
        squared_discrepancy(*(rng.choice(x, size, replace=False) for x in (real, generated)))
        for _ in range(job.sizes.kernel_subsets)
    ]
    settings = {"subsets": len(values), "subset_size": size}
    return Measurement({name: float(np.mean(values))}, settings, {"spread": float(np.std(values))})


KD = comparing("kd", "embedding", _kernel)
KID = comparing("kid", "inception", _kernel)


def inception_score(logits: torch.Tensor) -> float:
    """exp(E_x KL(p(y|x) ‖ p(y))), for N×classes logits."""
    given = logits.double().softmax(dim=1)
    overall = given.mean(dim=0)
    return float(
        (torch.special.entr(overall).sum() - torch.special.entr(given).sum(1).mean()).exp()
    )


def _inception(job: Job) -> Measurement:
    """The mean score of ten equal parts of the generated pictures."""
    classifier = job.inception.classifier
    assert classifier is not None
    features = torch.from_numpy(generated_features(job, job.inception))
    values = [inception_score(part @ classifier.T) for part in features.tensor_split(SPLITS)]
    settings = generated_settings(job, job.inception) | {"splits": SPLITS}
    return Measurement({"is": float(np.mean(values))}, settings, {"spread": float(np.std(values))})


IS = Metric("is", ("generator", "inception"), _inception)
