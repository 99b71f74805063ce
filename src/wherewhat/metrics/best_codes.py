"""For each label, the code that follows it best: at which end, how closely, and the runner-up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from wherewhat.metrics.classifiers import Split
from wherewhat.metrics.labelled import Factor, LabelledCodes
from wherewhat.metrics.rank_correlation import unit_ranks
from wherewhat.metrics.tad import auroc_from_ranks

MEASURES = {
    "AUROC": "how often the code puts two pictures with different values in the right order, "
    "from 0.5 (chance) to 1",
    "Spearman": "the rank correlation of the code and the label, from 0 to 1",
    "eta": "the correlation ratio, for classes that have no order: 0 if every class has the same "
    "mean code, and 1 if the class alone decides the code",
}

_ACCURACY_ROWS = 15_000
_UNORDERED_GAIN = 0.1  # in explained variance
_FEWEST_TO_NAME_AN_END = 10


@dataclass(frozen=True)
class BestCode:
    label: str
    code: int
    code_name: str | None
    low: str
    """The label's value at the code's low end, from among the common ones."""
    high: str
    measure: str
    """"AUROC" for two values, "Spearman" for ordered numbers, else "eta", the correlation ratio."""
    strength: float
    runner_up: int | None
    runner_up_strength: float | None
    accuracy: float | None
    """Of the best code alone, on a third of the rows. None for a continuous label."""
    guessing: float | None
    """The accuracy of always naming the commonest value."""
    rows: int


def best_codes(
    labelled: LabelledCodes, limit: int | None, code_names: Sequence[str | None]
) -> list[BestCode]:
    found, ranked_rows, ranks = [], None, np.empty(0)
    for k, factor in enumerate(labelled.kinds):
        rows = labelled.rows(limit, k)
        if ranked_rows is None or not np.array_equal(rows, ranked_rows):
            ranked_rows, ranks = rows, rankdata(labelled.codes(rows).T, axis=1)
        measure, strengths, ends = _strengths(ranks, labelled.own_classes[rows, k], factor)
        best, *others = np.argsort(-strengths, kind="stable").tolist()
        split = Split.of(labelled, k, min(len(rows), _ACCURACY_ROWS))
        found.append(
            BestCode(
                label=factor.name,
                code=best,
                code_name=code_names[best],
                low=factor.word(ends[best, 0]),
                high=factor.word(ends[best, 1]),
                measure=measure,
                strength=float(strengths[best]),
                runner_up=others[0] if others else None,
                runner_up_strength=float(strengths[others[0]]) if others else None,
                accuracy=None if factor.continuous else _accuracy(split, best),
                guessing=None if factor.continuous else split.guessing,
                rows=len(rows),
            )
        )
    return found


def _strengths(
    ranks: np.ndarray, classes: np.ndarray, factor: Factor
) -> tuple[str, np.ndarray, np.ndarray]:
    """From D×n ranks: the measure, its D values, and D×2 classes at the codes' ends."""
    present, index, counts = np.unique(classes, return_inverse=True, return_counts=True)
    if len(present) == 2:
        yes = index[:, None] == 1
        rising = ranks @ yes > counts[1] * (len(classes) + 1) / 2
        return "AUROC", auroc_from_ranks(ranks, yes)[:, 0], np.where(rising, present, present[::-1])
    ranks = ranks - ranks.mean(axis=1, keepdims=True)
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True).clip(min=1e-12)
    if factor.continuous:
        return _spearman(ranks, classes, factor, present)
    sums = np.stack([np.bincount(index, code) for code in ranks])
    means = sums / counts
    common = _common_classes(counts)
    extremes = np.stack([means[:, common].argmin(1), means[:, common].argmax(1)], axis=1)
    ends = present[common[extremes]]
    # Less what so many classes explain of any code by chance.
    rows, kinds = len(classes), len(present)
    explained = 1 - (1 - (sums * means).sum(1)) * (rows - 1) / max(rows - kinds, 1)
    if factor.numbers is not None:
        ordered = _spearman(ranks, classes, factor, present[common])
        # 0, 1, 2… may be amounts, or the numbers of classes that have no order.
        counted = factor.numbers.min() in (0, 1) and (np.diff(np.sort(factor.numbers)) == 1).all()
        if not counted or explained.max() < ordered[1].max() ** 2 + _UNORDERED_GAIN:
            return ordered
    return "eta", np.sqrt(explained.clip(0, 1)), ends


def _common_classes(counts: np.ndarray) -> np.ndarray:
    """Those that may name a code's end. The mean of a rare class is extreme by chance alone."""
    typical = np.average(counts, weights=counts)  # the size of a random picture's class
    second_largest = np.sort(counts)[-2:][0]
    return np.flatnonzero(counts >= min(max(_FEWEST_TO_NAME_AN_END, typical / 10), second_largest))


def _spearman(
    ranks: np.ndarray, classes: np.ndarray, factor: Factor, named: np.ndarray
) -> tuple[str, np.ndarray, np.ndarray]:
    assert factor.numbers is not None
    measured = factor.numbers[classes]
    rho = (ranks @ unit_ranks(measured)).clip(-1, 1)
    rising = named[[factor.numbers[named].argmin(), factor.numbers[named].argmax()]]
    return "Spearman", np.abs(rho), np.where(rho[:, None] < 0, rising[::-1], rising)


def _accuracy(split: Split, code: int) -> float:
    """The code's range is cut into stretches, each of which names a class."""
    from sklearn.tree import DecisionTreeClassifier

    if not split.learnable:
        return split.guessing
    stretches = 2 * len(np.unique(split.train_labels)) - 1
    return split.score(DecisionTreeClassifier(max_leaf_nodes=stretches, random_state=0), [code])
