"""The scores that predict each factor from the codes, as disentanglement_lib does.

They are SAP (Kumar et al. 2018) and DCI (Eastwood and Williams 2018). `dci_fast` takes the
importances from a small forest in place of boosted trees.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from typing import Any

import numpy as np
import torch
from scipy.stats import entropy

from wherewhat.metrics.base import Job, Measurement, Metric
from wherewhat.metrics.labelled import LabelledCodes, content_order
from wherewhat.progress import progress_bar, tracked

logger = logging.getLogger(__name__)

_FOREST = {"n_estimators": 10, "max_features": None, "min_samples_leaf": 0.005}
_SLOW_ROWS = 30_000


@dataclass(frozen=True)
class Split:
    """One factor's rows: two thirds to train on, the rest to test.

    The labels are classes, or the numbers of a `continuous` factor.
    """

    train_codes: np.ndarray
    train_labels: np.ndarray
    test_codes: np.ndarray
    test_labels: np.ndarray
    continuous: bool

    @classmethod
    def of(cls, labelled: LabelledCodes, factor: int, rows: int | None) -> "Split":
        codes, labels = labelled.sample(factor, rows, binned=False)
        cut, continuous = len(codes) * 2 // 3, labelled.kinds[factor].continuous
        return cls(codes[:cut], labels[:cut], codes[cut:], labels[cut:], continuous)

    @property
    def learnable(self) -> bool:
        return bool(np.ptp(self.train_labels) > 0)

    @property
    def guessing(self) -> float:
        """The score of always naming the commonest training class, or else the mean."""
        if self.continuous:
            return 0.0
        return float(np.mean(self.test_labels == np.bincount(self.train_labels).argmax()))

    def score(self, estimator: Any, columns: np.ndarray | list[int]) -> float:
        """Fit on these codes, and test: a classifier's accuracy, or a regressor's R², from 0."""
        estimator.fit(self.train_codes[:, columns], self.train_labels)
        return max(float(estimator.score(self.test_codes[:, columns], self.test_labels)), 0.0)


def _settings(labelled: LabelledCodes, rows: int | None) -> dict[str, Any]:
    return labelled.settings(rows) | {"split": "shuffled" if labelled.shuffle else "ordered"}


@contextmanager
def ignoring_convergence_warnings() -> Iterator[None]:
    """The protocols fix the classifiers' settings, so scikit-learn's advice cannot be taken."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes is greater")
        yield


def _sap(job: Job) -> Measurement:
    """mean_k (best − second best test accuracy of a linear SVM that sees a single code).

    For a continuous factor, the R² of a line takes the place of the accuracy.
    """
    from sklearn.linear_model import LinearRegression
    from sklearn.svm import LinearSVC

    labelled, rows = job.labelled, job.sizes.classifier_rows
    accuracies, gaps = [], []
    with ignoring_convergence_warnings():
        for factor in tracked("sap", range(len(labelled.names))):
            split = Split.of(labelled, factor, rows)
            svm = LinearSVC(C=0.01, class_weight="balanced", dual=False)
            estimator = LinearRegression() if split.continuous else svm
            by_code = [
                split.score(estimator, [code]) if split.learnable else split.guessing
                for code in range(split.train_codes.shape[1])
            ]
            best, *others = sorted(by_code, reverse=True)
            # A lone code's runner-up is a guess.
            gaps.append(max(best - (others[0] if others else split.guessing), 0.0))
            accuracies.append(by_code)
    details = {"per_factor": gaps, "accuracy": np.transpose(accuracies).tolist()}
    return Measurement({"sap": float(np.mean(gaps))}, _settings(labelled, rows), details)


SAP = Metric("sap", ("encoder", "labels"), _sap)


def _dci_exact(job: Job) -> Measurement:
    from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

    if (rows := len(job.labelled.rows(job.sizes.dci_rows))) > _SLOW_ROWS:
        logger.warning("dci is slow on %d rows. The metric dci_fast takes far less time.", rows)
    estimators = GradientBoostingClassifier, GradientBoostingRegressor
    return _dci(job, "dci", estimators, {}, job.sizes.dci_rows)


def _dci_fast(job: Job) -> Measurement:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    estimators = RandomForestClassifier, RandomForestRegressor
    return _dci(job, "dci_fast", estimators, _FOREST, job.sizes.classifier_rows)


def _dci(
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
        ignoring_convergence_warnings(),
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
    settings = _settings(job.labelled, rows) | {"estimator": estimators[0].__name__} | options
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


DCI = Metric("dci", ("encoder", "labels"), _dci_exact)
DCI_FAST = Metric("dci_fast", ("encoder", "labels"), _dci_fast)
