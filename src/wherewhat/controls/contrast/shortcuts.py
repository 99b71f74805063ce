"""Confounders: how well colour alone, framing alone and the group alone predict the label."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from torch import Tensor
from torch.nn import functional

from wherewhat.controls.contrast.columns import Groups, Label
from wherewhat.controls.contrast.concordance import Pairs
from wherewhat.controls.contrast.effects import strongest_target
from wherewhat.controls.contrast.resampling import (
    Design,
    Folds,
    adjusted_p_values,
    cross_validation,
)

LEAST_AUROC = 0.6
"""A weaker shortcut is of little use to a classifier, even where it is certain."""

# Together these add 0.5% to the chance of a false finding.
_ALPHA, _ALPHA_OF_GROUP = 0.002, 0.001
_SIDE, _CELL = 32, 4
_SAME_COLOUR = 0.03
# Lightness, red against green, and yellow against blue.
_OPPONENTS = torch.tensor([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]])


@dataclass(frozen=True)
class Shortcut:
    kind: str
    """"colour", "framing" or "group"."""
    auroc: float
    """Of its predictions out of fold, from 0.5."""
    target: int
    found: bool


def colour_and_framing(images: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Two sets of features, N×F each, of N×C×H×W images.

    Colour is the median colour of the subject, and of the corners. Framing is the subject's size
    and place, and the outer eighth of the picture, with its overall colour taken out.
    """
    small = functional.adaptive_avg_pool2d(images, _SIDE).expand(-1, 3, -1, -1)
    corners = small[:, :, :: _SIDE - 1, :: _SIDE - 1].flatten(2)
    backdrop = corners.median(2).values
    is_plain = ((corners - backdrop[..., None]).abs().amax(1) < _SAME_COLOUR).sum(1) >= 3
    subject = (small - backdrop[..., None, None]).abs().amax(1) >= _SAME_COLOUR
    subject[~(is_plain & subject.flatten(1).any(1))] = True
    median = small.masked_fill(~subject[:, None], torch.nan).flatten(2).nanmedian(2).values
    colour = torch.cat([median @ _OPPONENTS.T, backdrop @ _OPPONENTS.T], dim=1)

    # By the border's own statistics: the whole picture's would let the middle show through.
    border = small[:, :, _is_outer(_SIDE, _CELL), None]
    relative = (small - border.mean(2, keepdim=True)) / (border.std(2, keepdim=True) + 0.01)
    grey = relative.mean(1, keepdim=True)
    pooled = [functional.avg_pool2d(relative, _CELL)]
    pooled += [functional.max_pool2d(grey, _CELL), functional.max_pool2d(-grey, _CELL)]
    outer_cells = torch.cat(pooled, dim=1)[:, :, _is_outer(_SIDE // _CELL, 1)]
    framing = torch.cat([outer_cells.flatten(1), _extent(subject.float())], dim=1)
    return colour.numpy(), framing.numpy()


def _is_outer(side: int, width: int) -> Tensor:
    mask = torch.ones(side, side, dtype=torch.bool)
    mask[width:-width, width:-width] = False
    return mask


def _extent(subject: Tensor) -> Tensor:
    """N×5: the area of N×H×W masks, and the mean and deviation of their rows and columns."""
    places = torch.linspace(0, 1, _SIDE)
    features = [subject.mean((1, 2))]
    for axis in (1, 2):
        weights = functional.normalize(subject.sum(axis), p=1)
        middle = weights @ places
        features += [middle, (weights * (places - middle[:, None]).square()).sum(1).sqrt()]
    return torch.stack(features, dim=1)


def find_shortcuts(
    colour: np.ndarray,
    framing: np.ndarray,
    label: Label,
    groups: Groups | None,
    design: Design,
    rng: np.random.Generator,
) -> list[Shortcut]:
    """One for each kind, whether or not it is found."""
    # On a random split a classifier can cheat on what marks a group, so groups are not held apart.
    pooled: Design = "pictures" if design == "within groups" else design
    folds = cross_validation(label, None, rng)
    colour = PolynomialFeatures(2, include_bias=False).fit_transform(_standardized(colour))
    shortcuts = []
    for kind, features in {"colour": colour, "framing": framing}.items():
        features = _standardized(features)
        p_values = adjusted_p_values(features, label, groups, pooled, rng).min(0)
        predicted = np.zeros(label.targets.shape)
        for train, test in folds:
            ridge = Ridge(features.shape[1]).fit(features[train], label.targets[train])
            # Without the intercept, which is low just where the test fold's labels are high.
            predicted[test] = features[test] @ np.atleast_2d(ridge.coef_).T
        shortcuts.append(_judged(kind, predicted, label, p_values, _ALPHA))
    if groups is not None:
        shortcuts.append(_group_alone(label, groups, design, folds))
    return shortcuts


def _standardized(features: np.ndarray) -> np.ndarray:
    # Rounded, so that a constant feature's floating-point noise is not blown up.
    return StandardScaler().fit_transform(features.astype(np.float64).round(5))


def _group_alone(label: Label, groups: Groups, design: Design, folds: Folds) -> Shortcut:
    """Each picture is predicted by other pictures of its group."""
    targets = label.targets - label.targets.mean(0, dtype=np.float64)
    predicted = np.zeros(targets.shape)
    for train, test in folds:
        sums = np.zeros((len(groups), targets.shape[1]))
        np.add.at(sums, groups.index[train], targets[train])
        counts = np.bincount(groups.index[train], minlength=len(groups))
        predicted[test] = (sums / (counts[:, None] + 1))[groups.index[test]]
    # Where whole groups are labelled, any labelling is given away by the group: no finding.
    p_values = np.ones(targets.shape[1])
    if design == "within groups":
        explained = groups.sizes @ groups.means(targets) ** 2 / np.square(targets).sum(0)
        shape = (len(groups) - 1) / 2, (len(targets) - len(groups)) / 2
        p_values = stats.beta.sf(explained, *shape) * len(p_values)  # One-way ANOVA's F-test.
    return _judged("group", predicted, label, p_values, _ALPHA_OF_GROUP)


def _judged(
    kind: str, predicted: np.ndarray, label: Label, p_values: np.ndarray, alpha: float
) -> Shortcut:
    columns = zip(label.targets.T, predicted.T, strict=True)
    aurocs = np.array([Pairs(target).auroc(guesses) for target, guesses in columns])
    target = strongest_target(p_values, aurocs, alpha)
    auroc = max(float(aurocs[target]), 0.5)
    return Shortcut(kind, auroc, target, bool(p_values[target] <= alpha and auroc >= LEAST_AUROC))
