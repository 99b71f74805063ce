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
    """One factor's rows: two thirds to train on, the rest to test."""

    train_codes: np.ndarray
    train_classes: np.ndarray
    test_codes: np.ndarray
    test_classes: np.ndarray

    @classmethod
    def of(cls, labelled: LabelledCodes, factor: int, rows: int | None) -> "Split":
        codes, classes = labelled.sample(factor, rows)
        cut = len(codes) * 2 // 3
        return cls(codes[:cut], classes[:cut], codes[cut:], classes[cut:])

    @property
    def learnable(self) -> bool:
        return bool(np.ptp(self.train_classes) > 0)

    @property
    def guessing_accuracy(self) -> float:
        """The test accuracy of always naming the commonest training class."""
        return float(np.mean(self.test_classes == np.bincount(self.train_classes).argmax()))

    def accuracy(self, classifier: Any, columns: np.ndarray | list[int]) -> float:
        """Fit the classifier on these codes, and test it."""
        classifier.fit(self.train_codes[:, columns], self.train_classes)
        return float(classifier.score(self.test_codes[:, columns], self.test_classes))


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
