"""The mutual information gap (Chen et al. 2018) and modularity (Ridgeway and Mozer 2018).

Both come from one table of mutual information, estimated as in disentanglement_lib.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from wherewhat.metrics.base import Job, Measurement, Metric
from wherewhat.metrics.labelled import LabelledCodes

BINS = 20


@dataclass(frozen=True)
class Information:
    mutual: np.ndarray
    """D×K: the mutual information of each code with each factor, in nats."""
    entropy: np.ndarray
    """K: each factor's entropy, in nats."""


def information(labelled: LabelledCodes, rows: int | None = 10_000) -> Information:
    """Cut each code into 20 equal bins over its range, and count them against each factor."""
    mutual, entropy = [], []
    for factor in range(len(labelled.names)):
        codes, values = labelled.sample(factor, rows)
        _, classes, counts = np.unique(values, return_inverse=True, return_counts=True)
        entropy.append(_entropy(counts))
        mutual.append([_mutual_information(code, classes, entropy[-1]) for code in codes.T])
    return Information(np.array(mutual).T, np.array(entropy))


def _mutual_information(code: np.ndarray, classes: np.ndarray, class_entropy: float) -> float:
    # np.histogram refuses a range too narrow for its bins; here such bins merge.
    bins = np.digitize(code, np.sort(np.linspace(code.min(), code.max(), BINS + 1)[1:-1]))
    shared = (
        _entropy(np.bincount(bins)) + class_entropy - _entropy(np.bincount(classes * BINS + bins))
    )
    return shared if shared > 1e-12 else 0.0


def _entropy(counts: np.ndarray) -> float:
    return float(entr(counts / counts.sum()).sum())


def job_information(job: Job) -> Information:
    return job.once("information", lambda: information(job.labelled, job.sizes.information_rows))


def _mig(job: Job) -> Measurement:
    """mean_k (largest − second largest I(code; factor k)) / H(factor k)."""
    found = job_information(job)
    # A lone code's runner-up is a constant, which carries no information.
    ranked = np.sort(np.pad(found.mutual, ((1, 0), (0, 0))), axis=0)
    gaps = (ranked[-1] - ranked[-2]) / np.maximum(found.entropy, 1e-12)
    details = {
        "per_factor": gaps.tolist(),
        "mutual_information": found.mutual.tolist(),
        "factor_entropy": found.entropy.tolist(),
    }
    settings = job.labelled.settings(job.sizes.information_rows) | {"bins": BINS}
    return Measurement({"mig": float(gaps.mean())}, settings, details)


MIG = Metric("mig", ("encoder", "labels"), _mig)


def _modularity(job: Job) -> Measurement:
    """With m = I², per code: 1 − (Σ_k m − max m) / (max m · (K − 1)), or 0 where m is empty."""
    squared = job_information(job).mutual ** 2
    largest = squared.max(axis=1)
    worst = largest * (squared.shape[1] - 1)
    stray = np.divide(squared.sum(axis=1) - largest, worst, np.ones_like(worst), where=largest > 0)
    return Measurement(
        {"modularity": float(np.mean(1 - stray))},
        job.labelled.settings(job.sizes.information_rows) | {"bins": BINS},
        {"per_code": (1 - stray).tolist()},
    )


MODULARITY = Metric("modularity", ("encoder", "labels", "two factors"), _modularity)
