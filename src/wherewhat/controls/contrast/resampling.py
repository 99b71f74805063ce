"""Permutation tests and cross-validation, both of which respect the pictures' groups.

Comparing each measurement's rank correlation with the largest that a shuffled label gives (Westfall
and Young's max-T) bounds the chance of any false finding, however many measurements there are.
"""

from typing import Literal

import numpy as np
from scipy.stats import rankdata

from wherewhat.controls.contrast.columns import Groups, Label
from wherewhat.controls.contrast.concordance import centred_ranks

Design = Literal["pictures", "within groups", "between groups"]
"""What is compared, and so shuffled: all pictures, those of one group, or whole groups."""

Folds = list[tuple[np.ndarray, np.ndarray]]

MANY_GROUPS = 10
"""From this many, groups count as a sample of the groups that there could be."""

_SHUFFLES, _SHUFFLES_OF_GROUPS = 999, 9_999
_FOLDS = 5
_VALUES_AT_ONCE = 2**22
# Of the label's variance. Less than this within groups is mostly mislabelled pictures.
_LEAST_SHARE_WITHIN = 0.1
_ROUNDING = 1e-5


def design_for(label: Label, groups: Groups | None) -> Design:
    """Whole groups are compared only if the label hardly varies within them."""
    if groups is None:
        return "pictures"
    targets = label.targets
    share = (targets - groups.means(targets)[groups.index]).var(0).sum() / targets.var(0).sum()
    if share < 1e-9 or (share < _LEAST_SHARE_WITHIN and len(groups) >= MANY_GROUPS):
        return "between groups"
    return "within groups"


def adjusted_p_values(
    measured: np.ndarray,
    label: Label,
    groups: Groups | None,
    design: Design,
    rng: np.random.Generator,
) -> np.ndarray:
    """K×T: for each of N×K measurements and each of the label's targets."""
    targets = label.targets
    if groups is None or design == "pictures":
        return _max_t(rankdata(measured, axis=0), targets, None, _SHUFFLES, rng)
    if design == "between groups":
        means = groups.means(rankdata(measured, axis=0))
        shuffles = _SHUFFLES_OF_GROUPS if len(groups) < 100 else _SHUFFLES
        return _max_t(means, groups.means(targets), None, shuffles, rng)
    # Van Elteren's weights, so that a large group does not outvote the others.
    ranks = np.stack([centred_ranks(column, groups.index) for column in measured.T], axis=1)
    ranks /= groups.sizes[groups.index, None] + 1
    targets = targets - groups.means(targets)[groups.index]
    order = np.argsort(groups.index, kind="stable")
    strata = groups.index[order].astype(np.min_scalar_type(len(groups)))  # Small types sort fast.
    return _max_t(ranks[order], targets[order], strata, _SHUFFLES, rng)


def _max_t(
    measured: np.ndarray,
    targets: np.ndarray,
    strata: np.ndarray | None,
    shuffles: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Rows are shuffled within their `strata`, which ascend."""
    measured, targets = _unit_rows(measured.T), _unit_rows(targets.T)
    observed = np.abs(measured @ targets.T)
    rows = np.arange(targets.shape[1])
    largest, at_once = [], max(_VALUES_AT_ONCE // targets.size, 1)
    for start in range(0, shuffles, at_once):
        orders = rng.permuted(np.tile(rows, (min(at_once, shuffles - start), 1)), axis=1)
        if strata is not None:
            orders = np.take_along_axis(orders, strata[orders].argsort(1, kind="stable"), 1)
        shuffled = targets.take(orders, axis=1).reshape(-1, len(rows))
        correlations = (shuffled @ measured.T).reshape(len(targets), len(orders), -1)
        largest.append(np.abs(correlations).max((0, 2)))
    smaller = np.sort(np.concatenate(largest)).searchsorted(observed - _ROUNDING)
    return (shuffles - smaller + 1) / (shuffles + 1)


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=1, keepdims=True, dtype=np.float64)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-9)
    return np.ascontiguousarray(centred / lengths, np.float32)


def cross_validation(label: Label, groups: Groups | None, rng: np.random.Generator) -> Folds:
    """The training and the test rows of each fold. Every fold gets low and high labels alike.

    Fewer than ten groups are split like any pictures.
    """
    units = Groups("picture", np.arange(len(label.values)))
    if groups is not None and len(groups) >= MANY_GROUPS:
        units = groups
    order = np.lexsort([rng.random(len(units)), units.means(label.values[:, None])[:, 0]])
    fold_of = (order.argsort() % _FOLDS)[units.index]
    return [
        (np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        for fold in np.unique(fold_of)
    ]
