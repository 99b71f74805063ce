"""How well each control tells the label's values apart."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from wherewhat.controls.contrast.columns import Groups, Label
from wherewhat.controls.contrast.concordance import Estimate, Pairs, centred_ranks
from wherewhat.controls.contrast.resampling import MANY_GROUPS, Design, adjusted_p_values

ALPHA = 0.01
"""The chance that any control is found, or that any interval misses, by luck alone."""


@dataclass(frozen=True)
class Effect:
    code: int
    target: int
    """Which of the label's `targets` it tells best."""
    overall: Estimate
    within_groups: Estimate | None
    """None without groups, or if the target varies inside none of them."""
    tested: Estimate
    """The one of those two that `p_value` speaks of."""
    p_value: float
    """Adjusted for the number of controls and of classes."""
    found: bool

    @property
    def rises(self) -> bool:
        """Whether the control is higher where the target is."""
        return self.tested.auroc >= 0.5


def control_effects(
    controls: np.ndarray,
    label: Label,
    groups: Groups | None,
    design: Design,
    rng: np.random.Generator,
) -> list[Effect]:
    """For each column of N×K `controls`, the strongest first."""
    p_values = adjusted_p_values(controls, label, groups, design, rng)
    alpha = ALPHA / p_values.size
    index = None if groups is None else groups.index
    clusters = index
    if groups is not None and design == "within groups" and len(groups) < MANY_GROUPS:
        clusters = None

    @cache
    def pairs_of(target: int) -> tuple[Pairs, Pairs | None]:
        column = label.targets[:, target]
        return Pairs(column), None if index is None else Pairs(column, index)

    effects = []
    for code, values in enumerate(controls.T):
        strata = index if design == "within groups" else None
        target = strongest_target(p_values[code], _separations(values, label, strata), ALPHA)
        everywhere, inside = pairs_of(target)
        overall = everywhere.estimate(values, alpha, clusters)
        within = None
        p_value = float(p_values[code, target])
        tested, found = overall, p_value <= ALPHA
        if index is not None and inside is not None and inside.partners.any():
            has_many = len(np.unique(index[inside.partners > 0])) >= MANY_GROUPS
            within = inside.estimate(values, alpha, index if has_many else None)
            if design == "within groups":
                tested = within
                # A few groups can pass the shuffles for all. The interval asks for more of them.
                found = found and (not has_many or within.folded().low > 0.5)
        effects.append(Effect(code, target, overall, within, tested, p_value, found))
    return sorted(effects, key=lambda effect: -effect.tested.folded().auroc)


def strongest_target(p_values: np.ndarray, strengths: np.ndarray, alpha: float) -> int:
    """The strongest of those that pass the test: a small class is often the strongest by luck."""
    candidates = np.flatnonzero(p_values <= max(alpha, p_values.min()))
    return int(candidates[strengths[candidates].argmax()])


def _separations(values: np.ndarray, label: Label, strata: np.ndarray | None) -> np.ndarray:
    """|AUROC − 0.5| of each class against the rest, by rank sums."""
    if label.classes is None or len(label.classes) == 2:
        return np.zeros(1)
    strata = np.zeros(len(values), int) if strata is None else strata
    counts = np.zeros((strata.max() + 1, len(label.classes)))
    np.add.at(counts, (strata, label.values), 1)
    pairs = (counts * (counts.sum(1, keepdims=True) - counts)).sum(0)
    return np.abs(np.bincount(label.values, centred_ranks(values, strata))) / pairs.clip(min=1)
