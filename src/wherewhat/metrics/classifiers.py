"""What the scores that train a classifier share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from wherewhat.metrics.labelled import LabelledCodes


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


def split_settings(labelled: LabelledCodes, rows: int | None) -> dict[str, Any]:
    return labelled.settings(rows) | {"split": "shuffled" if labelled.shuffle else "ordered"}


@contextmanager
def stopping_early_is_fine() -> Iterator[None]:
    """The protocols fix the classifiers' settings, so scikit-learn's advice cannot be taken."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes is greater")
        yield
