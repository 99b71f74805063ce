"""InfoMEC (Hsu et al. 2023): modularity, compactness and explicitness, from information."""

import logging
from functools import partial

import numpy as np
from scipy.stats import entropy

from wherewhat.metrics.base import Job, Measurement, Metric
from wherewhat.metrics.classifiers import ignoring_convergence_warnings
from wherewhat.progress import tracked

logger = logging.getLogger(__name__)

NEIGHBOURS = 10
LEAST_RANGE = 1 / 20  # of the widest code's


def _shares(job: Job) -> tuple[np.ndarray, np.ndarray]:
    """D×K of I(code; factor) / H(factor), or 0 for an inactive code; and which are active."""
    from sklearn.feature_selection import mutual_info_classif

    labelled, limit = job.labelled, job.sizes.information_rows
    ranges = np.ptp(labelled.codes(labelled.rows(limit)), axis=0)
    active = ranges > LEAST_RANGE * ranges.max()
    information = np.zeros((len(active), len(labelled.names)))
    if active.any():
        for factor in tracked("information", range(len(labelled.names))):
            codes, classes = labelled.sample(factor, limit)
            mutual = mutual_info_classif(
                codes[:, active], classes, n_neighbors=NEIGHBOURS, random_state=job.seed % 2**32
            )
            information[active, factor] = mutual / max(entropy(np.bincount(classes)), 1e-12)
    return information, active


def sparsity(information: np.ndarray) -> np.ndarray:
    """Each row's largest share, rescaled from [1/length, 1] to [0, 1]. An empty row has 0."""
    total, even = information.sum(axis=1), 1 / max(information.shape[1], 2)
    largest = information.max(axis=1, initial=0)
    shares = np.divide(largest, total, np.full_like(total, even), where=total > 0)
    return ((shares - even) / (1 - even)).clip(0, 1)


def _measure_sparsity(name: str, job: Job) -> Measurement:
    information, active = job.once("infomec", lambda: _shares(job))
    kept = information[active]
    parts = sparsity(kept if name == "infom" else kept.T)
    settings = job.labelled.settings(job.sizes.information_rows) | {"neighbours": NEIGHBOURS}
    details = {"information": information.tolist(), "active": active.tolist()}
    if name == "infoc" and len(kept) == 1:
        logger.warning("With one active code, infoc is 1 for any useful code.")
    return Measurement({name: float(parts.mean()) if len(parts) else 0.0}, settings, details)


def _measure_explicitness(job: Job) -> Measurement:
    """mean_k 1 − log loss / log(classes), of a balanced logistic regression on all codes.

    For a continuous factor, the R² of a linear regression. Both are scored on the rows they fit.
    """
    from sklearn.linear_model import LinearRegression, LogisticRegression
    from sklearn.metrics import log_loss
    from sklearn.preprocessing import StandardScaler

    labelled, limit, explained = job.labelled, job.sizes.information_rows, []
    with ignoring_convergence_warnings():
        for k, factor in enumerate(tracked("infoe", labelled.kinds)):
            codes, labels = labelled.sample(k, limit, binned=False)
            codes = StandardScaler().fit_transform(codes)
            if (classes := len(np.unique(labels))) < 2:
                explained.append(0.0)
            elif factor.continuous:
                explained.append(float(LinearRegression().fit(codes, labels).score(codes, labels)))
            else:
                fit = LogisticRegression(C=np.inf, class_weight="balanced").fit(codes, labels)
                loss = log_loss(labels, fit.predict_proba(codes))
                explained.append(float(1 - loss / np.log(classes)))
    scores = {"infoe": float(np.mean(explained))}
    return Measurement(scores, labelled.settings(limit), {"per_factor": explained})


INFOM = Metric("infom", ("encoder", "labels", "two factors"), partial(_measure_sparsity, "infom"))
INFOC = Metric("infoc", ("encoder", "labels", "two codes"), partial(_measure_sparsity, "infoc"))
INFOE = Metric("infoe", ("encoder", "labels"), _measure_explicitness)
