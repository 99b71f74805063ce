"""Cross-validation that keeps a group's pictures together."""

import numpy as np

from wherewhat.controls.contrast.columns import Groups, Label
from wherewhat.controls.contrast.permutation import MANY_GROUPS

_FOLDS = 5

Folds = list[tuple[np.ndarray, np.ndarray]]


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
