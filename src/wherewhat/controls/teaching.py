"""Finding a control from the codes of examples.

A control is the difference between the classes' means, on the few codes in which they clearly
differ. On the other codes that difference is mostly chance, and would change the whole picture.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy.spatial.distance import cdist

from wherewhat.controls.contrast.columns import Groups
from wherewhat.controls.contrast.concordance import Pairs
from wherewhat.errors import DataError, SettingsError, require_count
from wherewhat.metrics.batches import decoded, encoded, random_codes
from wherewhat.model.controls import Control
from wherewhat.model.names import Selection, entries, resolve_codes
from wherewhat.protocols import CodeModel

FEWEST_EXAMPLES = 3
MOST_CODES = 12
WEAK_SEPARATION = 0.7

_FOLDS = 5
# A code is used if its gap is this many standard errors, and this share of the widest gap.
_SURENESS = 3.2
_SHARE_OF_WIDEST = 0.33
# A detail code describes one picture, so it is used only for what no control measures.
_DETAIL_WEIGHT = 0.33
_EDITED_SAMPLES = 12


class Examples(NamedTuple):
    """The pictures of one class."""

    codes: np.ndarray
    """N×d."""
    groups: np.ndarray | None = None
    """N: each one's group, such as its slide, if classes are to be compared within groups."""

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.codes[rows], None if self.groups is None else self.groups[rows])


@dataclass(frozen=True)
class CodeChoice:
    """Which codes a control may use."""

    weights: np.ndarray
    """For each code, how much its gap counts. It is 0 for one that is held."""
    count: int | None = None
    """By default, those that clearly differ."""

    @classmethod
    def of(cls, model: CodeModel, count: int | None = None, hold: Selection = ()) -> Self:
        weights = np.where(np.arange(model.latent_dim) < model.control_count, 1, _DETAIL_WEIGHT)
        weights[resolve_codes(model, hold) if entries(hold) else []] = 0
        if not weights.any():
            raise SettingsError("--hold names every code, so there is none left to teach.")
        if count is not None:
            require_count("codes", count, 1, int(np.count_nonzero(weights)))
        return cls(weights, count)

    def chosen(self, classes: Sequence[np.ndarray]) -> list[int]:
        """The codes whose means differ most among the classes, the widest first."""
        gap, chance = _gaps(classes)
        weighted = self.weights * gap
        if not weighted.max() > 1e-4:
            return []
        order = np.argsort(self.weights * (chance - gap), kind="stable")
        order = order[self.weights[order] > 0]
        if self.count:
            return order[: self.count].tolist()
        # Among K classes, the squared gap is chance² times a mean of K − 1 squared normals.
        sure = gap > chance * (1 + (_SURENESS - 1) / (len(classes) - 1) ** 0.5)
        widest = (weighted * sure).max()
        clear = order[(sure & (weighted >= _SHARE_OF_WIDEST * widest))[order]]
        return clear[:MOST_CODES].tolist() or [int(weighted.argmax())]


def control_between(
    with_: Examples, without: Examples, choice: CodeChoice, **fields: Any
) -> Control:
    """For two classes. `fields` are further ones of the control."""
    sizes = [len(with_.codes), len(without.codes)]
    if min(sizes) < FEWEST_EXAMPLES:
        raise DataError(
            f"Teaching needs at least {FEWEST_EXAMPLES} pictures on each side, and has "
            f"{sizes[0]} with and {sizes[1]} without. About 50 a side work best."
        )
    chosen, (low, high), auroc = _fitted([without, with_], choice)
    return Control(codes=chosen, groups=(low, high), separation=auroc, **fields)


def control_among(classes: Mapping[str, Examples], choice: CodeChoice) -> Control:
    """For a label whose values have no order."""
    chosen, means, auroc = _fitted(list(classes.values()), choice)
    return Control(codes=chosen, values=dict(zip(classes, means, strict=True)), separation=auroc)


def class_means(classes: Sequence[Examples], chosen: list[int]) -> list[list[float]]:
    """Each class's mean on the chosen codes, less the effect of any groups."""
    return [codes[:, chosen].mean(0).round(6).tolist() for codes in _without_groups(classes)]


def obedience_of(model: CodeModel, control: Control) -> float | None:
    """The median share of the control's move that the encoder reads back from decoded pictures.

    The move is from one class's mean to the other's, or between the two values furthest apart.
    """
    if not (model.can_encode and model.can_generate):
        return None
    points = np.array(control.groups or list(control.values.values()))
    pair = np.unravel_index(cdist(points, points).argmax(), (len(points),) * 2)
    ends = torch.tensor(points[list(pair)], dtype=torch.float32)
    codes = (0.7 * random_codes(model, _EDITED_SAMPLES, 0)).repeat(2, 1, 1)
    codes[..., control.codes] = ends[:, None]
    low, high = encoded(model, decoded(model, codes.flatten(0, 1)))[:, control.codes].chunk(2)
    move = ends[1] - ends[0]
    return float(((high - low) @ move).quantile(0.5) / move.square().sum())


def _fitted(
    classes: Sequence[Examples], choice: CodeChoice
) -> tuple[list[int], list[list[float]], float]:
    """The codes to use, each class's mean on them, and the separation."""
    adjusted = _without_groups(classes)
    if min(map(len, adjusted)) < FEWEST_EXAMPLES:
        raise DataError(
            f"With --group, each side needs {FEWEST_EXAMPLES} pictures in groups that also hold "
            "another side. Here the groups decide the label, so they cannot be told apart from it."
        )
    if not (chosen := choice.chosen(adjusted)):
        raise DataError("The sides have the same codes, so there is nothing to teach from them.")
    return chosen, class_means(classes, chosen), _separation(classes, choice)


def _without_groups(classes: Sequence[Examples]) -> list[np.ndarray]:
    """Each class's codes less the effect of their group, in a two-way fixed-effects model.

    Pictures whose group holds a single class say nothing about the classes, and are left out.
    """
    if classes[0].groups is None:
        return [each.codes for each in classes]
    codes, names = (np.concatenate(parts) for parts in zip(*classes, strict=True))
    owners = np.repeat(np.arange(len(classes)), [len(each.codes) for each in classes])
    numbers = np.unique(names, return_inverse=True)[1]
    kept = (np.bincount(np.unique([numbers, owners], axis=1)[0]) > 1)[numbers]
    if not kept.any():
        return [codes[:0] for _ in classes]
    codes, owners = codes[kept], owners[kept]
    groups = Groups("group", np.unique(names[kept], return_inverse=True)[1])

    def centred(values: np.ndarray) -> np.ndarray:
        return values - groups.means(values)[groups.index]

    design = np.eye(len(classes))[owners]
    effects = np.linalg.lstsq(centred(design), centred(codes), rcond=1e-8)[0]
    # The groups' means have used up degrees of freedom, which the standard errors must show.
    spread = (len(codes) / (len(codes) - len(groups))) ** 0.5
    adjusted = spread * centred(codes - design @ effects) + design @ effects
    adjusted += codes.mean(0) - adjusted.mean(0)
    return [adjusted[owners == owner] for owner in range(len(classes))]


def _separation(classes: Sequence[Examples], choice: CodeChoice) -> float:
    """The cross-validated AUROC of each class against the others, within any groups."""
    random = np.random.default_rng(0)
    groups = [np.zeros(len(c.codes)) if c.groups is None else c.groups for c in classes]
    if len(names := np.unique(np.concatenate(groups))) >= _FOLDS:
        by_name = random.permutation(len(names)) % _FOLDS
        folds = [by_name[names.searchsorted(own)] for own in groups]
    else:
        folds = [random.permutation(len(own)) % _FOLDS for own in groups]
    scores = [np.zeros((len(own), len(classes))) for own in groups]
    for fold in range(_FOLDS):
        pairs = list(zip(classes, folds, strict=True))
        taught = _without_groups([each.take(own != fold) for each, own in pairs])
        if not (all(map(len, taught)) and (chosen := choice.chosen(taught))):
            continue
        means = np.array([codes[:, chosen].mean(0) for codes in taught])
        for (each, own), rows in zip(pairs, scores, strict=True):
            nearness = each.codes[own == fold][:, chosen] @ means.T - np.square(means).sum(1) / 2
            rows[own == fold] = nearness - np.logaddexp.reduce(nearness, axis=1, keepdims=True)
    owners = np.repeat(np.arange(len(classes)), list(map(len, groups)))
    numbers = names.searchsorted(np.concatenate(groups))
    columns = enumerate(np.concatenate(scores).T)
    return float(np.mean([Pairs(owners == k, numbers).auroc(column) for k, column in columns]))


def _gaps(classes: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """For each code, the spread of the classes' means, and the spread that chance would give."""
    sizes = np.array([len(codes) for codes in classes])
    within = sum(codes.var(0) * len(codes) for codes in classes) / max((sizes - 1).sum(), 1)
    means = np.stack([codes.mean(0) for codes in classes])
    return means.std(0, ddof=1), np.sqrt(within * (1 / sizes).mean())
