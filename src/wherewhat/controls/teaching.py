"""Finding a control from the codes of examples.

A control is the difference between the groups' means, on the few codes in which they clearly
differ. On the other codes that difference is mostly chance, and would stir the whole picture.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from wherewhat.errors import DataError
from wherewhat.model.controls import Control

FEWEST_EXAMPLES = 3
MOST_CODES = 12

_FOLDS = 5
# A code is used if its gap is this many standard errors, and this share of the widest gap.
_SURENESS = 3.2
_SHARE_OF_WIDEST = 0.33

Groups = Sequence[np.ndarray]


def control_between(with_: Any, without: Any, codes: int | None = None, **fields: Any) -> Control:
    """From N×d and M×d codes. `codes` fixes how many of the d it uses."""
    groups = [np.asarray(group, float) for group in (without, with_)]
    if min(map(len, groups)) < FEWEST_EXAMPLES:
        raise DataError(
            f"Teaching needs at least {FEWEST_EXAMPLES} pictures on each side, and has "
            f"{len(with_)} with and {len(without)} without. About 50 a side work best."
        )
    chosen = telling_codes(groups, codes)
    low, high = (_mean(group, chosen) for group in groups)
    return Control(codes=chosen, groups=(low, high), separation=separation(groups, codes), **fields)


def control_among(groups: Mapping[str, np.ndarray], codes: int | None = None) -> Control:
    """For a label whose values have no order."""
    chosen = telling_codes(listed := list(groups.values()), codes)
    control = Control(codes=chosen, values=means_of(groups, chosen))
    return control.model_copy(update={"separation": separation(listed, codes)})


def means_of(groups: Mapping[str, np.ndarray], chosen: list[int]) -> dict[str, list[float]]:
    return {value: _mean(group, chosen) for value, group in groups.items()}


def telling_codes(groups: Groups, count: int | None) -> list[int]:
    """The codes whose means differ most among the groups, the widest first."""
    gap, chance = _gaps(groups)
    if not gap.max() > 1e-4:
        raise DataError("The groups have the same codes, so there is nothing to teach from them.")
    order = np.argsort(chance - gap, kind="stable")
    if count:
        return order[:count].tolist()
    # Among K groups, the squared gap is chance² times a mean of K − 1 squared normals.
    sure = gap > chance * (1 + (_SURENESS - 1) / (len(groups) - 1) ** 0.5)
    clear = order[(sure & (gap >= _SHARE_OF_WIDEST * gap.max()))[order]]
    return clear[:MOST_CODES].tolist() or [int(gap.argmax())]


def separation(groups: Groups, count: int | None) -> float:
    """AUROC of each group against the others, on examples left out of choosing and averaging."""
    folds = [np.random.default_rng(0).permutation(len(group)) % _FOLDS for group in groups]
    scores, owners = [], []
    for fold in range(_FOLDS):
        taught = [group[own != fold] for group, own in zip(groups, folds, strict=True)]
        if not _gaps(taught)[0].max() > 1e-4:
            continue
        chosen = telling_codes(taught, count)
        means = np.array([_mean(group, chosen) for group in taught])
        for owner, (group, own) in enumerate(zip(groups, folds, strict=True)):
            nearness = group[own == fold][:, chosen] @ means.T - np.square(means).sum(1) / 2
            scores.append(nearness - np.logaddexp.reduce(nearness, axis=1, keepdims=True))
            owners += [owner] * len(nearness)
    columns, known = np.concatenate(scores).T, np.array(owners)
    return float(
        np.mean([_auroc(own[known == k], own[known != k]) for k, own in enumerate(columns)])
    )


def _gaps(groups: Groups) -> tuple[np.ndarray, np.ndarray]:
    """For each code, the spread of the groups' means, and the spread that chance would give."""
    sizes = np.array([len(group) for group in groups])
    within = sum(group.var(0) * len(group) for group in groups) / max((sizes - 1).sum(), 1)
    means = np.stack([group.mean(0) for group in groups])
    return means.std(0, ddof=1), np.sqrt(within * (1 / sizes).mean())


def _auroc(positive: np.ndarray, negative: np.ndarray) -> float:
    ordered = np.sort(negative)
    below = ordered.searchsorted(positive, "left") + ordered.searchsorted(positive, "right")
    return below.mean() / (2 * len(negative))


def _mean(group: np.ndarray, chosen: list[int]) -> list[float]:
    return group[:, chosen].mean(0).round(6).tolist()
