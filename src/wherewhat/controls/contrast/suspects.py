"""The pictures whose label disagrees most with their codes, predicted out of fold."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from wherewhat.controls.contrast.columns import Label
from wherewhat.controls.contrast.concordance import Pairs
from wherewhat.controls.contrast.resampling import Folds

# Deviations. One far code must not make a picture look certain.
_FARTHEST = 4
# The penalty on the other codes is this many times the controls', squared: they are mostly noise.
_DETAIL_PENALTY = 5


@dataclass(frozen=True)
class Predictions:
    expected: np.ndarray
    """For each picture: the most likely class, or the predicted number."""
    doubt: np.ndarray
    """The probability that its class is another, or its error in deviations of all errors."""
    auroc: float
    """How well the predictions follow the label: the mean over its targets."""


def predict_labels(
    codes: np.ndarray, control_count: int, label: Label, folds: Folds
) -> Predictions:
    """From N×d codes. No picture's prediction has seen its own label."""
    features = StandardScaler().fit_transform(codes).clip(-_FARTHEST, _FARTHEST)
    features[:, control_count:] /= _DETAIL_PENALTY
    if label.classes is None:
        return _numbers(features, label, folds)
    probabilities = np.zeros((len(features), len(label.classes)))
    for train, test in folds:
        seen = np.unique(label.values[train])
        if len(seen) == 1:
            probabilities[test, seen[0]] = 1
            continue
        fitted = LogisticRegression(C=0.1, max_iter=1000).fit(features[train], label.values[train])
        probabilities[np.ix_(test, seen)] = fitted.predict_proba(features[test])
    doubt = 1 - probabilities[np.arange(len(features)), label.values]
    columns = zip(label.targets.T, probabilities.T[-label.targets.shape[1] :], strict=True)
    auroc = np.mean([Pairs(target).auroc(likelihood) for target, likelihood in columns])
    return Predictions(probabilities.argmax(1), doubt, float(auroc))


def _numbers(features: np.ndarray, label: Label, folds: Folds) -> Predictions:
    # A mistyped number must not drag the fit with it.
    values = label.values.clip(*np.quantile(label.values, [0.01, 0.99]))
    expected = np.zeros(len(features))
    for train, test in folds:
        expected[test] = Ridge(10).fit(features[train], values[train]).predict(features[test])
    expected = expected.clip(values.min(), values.max())
    errors = np.abs(label.values - expected)
    doubt = errors / max(np.sqrt(np.mean(np.square(values - expected))), 1e-12)
    return Predictions(expected, doubt, Pairs(label.values).auroc(expected))
