"""The feature gap: whether each feature of a pretrained network has one code to itself.

It is a gap score like SAP or TAD, in which the features stand in for labels.
"""

import numpy as np

from wherewhat.errors import DataError
from wherewhat.metrics.base import Job, Measurement, Metric
from wherewhat.metrics.labelled import Encodings
from wherewhat.metrics.quality import real_features, real_rows
from wherewhat.metrics.rank_correlation import unit_ranks

_BLOCKS = 20


def feature_gap(codes: np.ndarray, features: np.ndarray) -> tuple[float, float]:
    """The mean over N×F features of the best |Spearman's ρ| with N×D codes, less the second best.

    Also its standard error over the rows, by a jackknife that leaves out one block at a time.
    """
    if codes.shape[1] < 2 or len(codes) != len(features):
        raise DataError(
            f"feature_gap needs two codes or more, and a row of features for each row of codes, "
            f"not {codes.shape} and {features.shape}."
        )
    ours, theirs = unit_ranks(codes.T), unit_ranks(features.T)
    blocks = min(_BLOCKS, len(codes))
    parts = np.stack([ours[:, k::blocks] @ theirs[:, k::blocks].T for k in range(blocks)])
    whole = parts.sum(axis=0)
    without = [_gap(whole - part) * blocks / (blocks - 1) for part in parts]
    return _gap(whole), float(np.sqrt((blocks - 1) * np.var(without)))


def _gap(correlations: np.ndarray) -> float:
    second, best = np.sort(np.abs(correlations), axis=0)[-2:]
    return float((best - second).mean())


def _measure(job: Job) -> Measurement:
    assert job.pictures is not None
    rows = real_rows(job, job.embedding)
    codes = Encodings(job.model, job.pictures, job.batch_size).controls(rows)
    gap, error = feature_gap(codes, real_features(job, job.embedding))
    return Measurement({"feature_gap": gap, "feature_gap_standard_error": error}, gap_settings(job))


def gap_settings(job: Job) -> dict[str, object]:
    embedding = job.embedding
    return {
        "embedding": embedding.name,
        "embedding_weights": embedding.weights,
        "real": len(real_rows(job, embedding)),
    }


FEATURE_GAP = Metric("feature_gap", ("encoder", "two codes", "pictures", "embedding"), _measure)
