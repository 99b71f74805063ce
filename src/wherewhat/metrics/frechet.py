"""The Fréchet distance between real and generated pictures: `fd`, and `fid` on Inception."""

import logging

import numpy as np

from wherewhat.metrics.base import Job, Measurement
from wherewhat.metrics.embedded import comparing

logger = logging.getLogger(__name__)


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


def _measure(name: str, job: Job, real: np.ndarray, generated: np.ndarray) -> Measurement:
    if (fewest := min(len(real), len(generated))) <= real.shape[1]:
        logger.warning(
            "%s is biased upwards with so few samples (%d pictures for %d features); %s is not.",
            *(name, fewest, real.shape[1], name.replace("f", "k")),
        )
    return Measurement({name: frechet_distance(real, generated)})


FD = comparing("fd", "embedding", _measure)
FID = comparing("fid", "inception", _measure)
