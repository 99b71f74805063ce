"""Modularity (Ridgeway and Mozer 2018), by disentanglement_lib's protocol."""

import numpy as np

from wherewhat.metrics.base import Job, Measurement, Metric
from wherewhat.metrics.mig import BINS, job_information


def _measure(job: Job) -> Measurement:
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


MODULARITY = Metric("modularity", ("encoder", "labels", "two factors"), _measure)
