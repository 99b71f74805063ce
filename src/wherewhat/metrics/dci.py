"""Disentanglement, completeness and informativeness (Eastwood and Williams 2018).

`dci` follows disentanglement_lib. `dci_fast` takes the importances from a small forest instead.
"""

import logging
from multiprocessing.pool import ThreadPool
from typing import Any

import numpy as np
import torch
from scipy.stats import entropy

from wherewhat.metrics.base import Job, Measurement, Metric
from wherewhat.metrics.classifiers import Split, split_settings, stopping_early_is_fine
from wherewhat.metrics.labelled import content_order
from wherewhat.progress import progress_bar

logger = logging.getLogger(__name__)

_FOREST = {"n_estimators": 10, "max_features": None, "min_samples_leaf": 0.005}
_SLOW_ROWS = 30_000


def _measure_exact(job: Job) -> Measurement:
    from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

    if (rows := len(job.labelled.rows(job.sizes.dci_rows))) > _SLOW_ROWS:
        logger.warning("dci is slow on %d rows. The metric dci_fast takes far less time.", rows)
    estimators = GradientBoostingClassifier, GradientBoostingRegressor
    return _measure(job, "dci", estimators, {}, job.sizes.dci_rows)


def _measure_fast(job: Job) -> Measurement:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    estimators = RandomForestClassifier, RandomForestRegressor
    return _measure(job, "dci_fast", estimators, _FOREST, job.sizes.classifier_rows)


def _measure(
    job: Job, name: str, estimators: tuple[type, type], options: dict[str, Any], rows: int | None
) -> Measurement:
    """From R, the D×K importances of one classifier per factor, or regressor if continuous."""
    splits = [Split.of(job.labelled, factor, rows) for factor in range(len(job.labelled.names))]

    def fit(split: Split) -> tuple[np.ndarray, float]:
        importance = np.zeros(split.train_codes.shape[1])
        if not split.learnable:
            return importance, split.guessing
        order = content_order(split.train_codes)
        estimator = estimators[split.continuous](random_state=job.seed % 2**32, **options)
        accuracy = split.score(estimator, order)
        with np.errstate(invalid="ignore"):  # Trees that found no split have importances 0/0.
            importance[order] = np.abs(np.nan_to_num(estimator.feature_importances_))
        return importance, accuracy

    fits = []
    with (
        stopping_early_is_fine(),
        progress_bar(name, len(splits)) as bar,
        ThreadPool(min(torch.get_num_threads(), len(splits))) as pool,
    ):
        for fitted in pool.imap(fit, splits):
            fits.append(fitted)
            bar.advance()

    importances = np.transpose([importance for importance, _ in fits])
    accuracies = [accuracy for _, accuracy in fits]
    if importances.shape[1] == 1:
        logger.warning("With one factor, %s_disentanglement is 1 for any useful code.", name)
    if importances.shape[0] == 1:
        logger.warning("With one code, %s_completeness is 1 for any useful code.", name)
    scores = {
        f"{name}_disentanglement": concentration(importances),
        f"{name}_completeness": concentration(importances.T),
        f"{name}_informativeness": float(np.mean(accuracies)),
    }
    settings = split_settings(job.labelled, rows) | {"estimator": estimators[0].__name__} | options
    guessing = {f"{name}_informativeness": float(np.mean([split.guessing for split in splits]))}
    details = {"importance": importances.tolist(), "accuracy": accuracies, "guessing": guessing}
    return Measurement(scores, settings, details)


def concentration(importances: np.ndarray) -> float:
    """1 − each row's entropy (base: the row's length), weighted by the row's share of the total."""
    rows = importances[importances.sum(axis=1) > 0]
    if not len(rows):
        return 0.0
    spread = entropy(rows, base=max(rows.shape[1], 2), axis=1)
    return float(np.clip(np.average(1 - spread, weights=rows.sum(axis=1)), 0, 1))


DCI = Metric("dci", ("encoder", "labels"), _measure_exact)
DCI_FAST = Metric("dci_fast", ("encoder", "labels"), _measure_fast)
