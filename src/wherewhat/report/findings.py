"""Everything that a report shows, measured but not yet drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wherewhat.metrics.locality import Locality
from wherewhat.metrics.rotation import RotationCurve
from wherewhat.metrics.tpl import TraversalLength


@dataclass(frozen=True)
class Effort:
    """How much a report measures. Larger pictures cost more, so they get fewer draws."""

    tpl_points: int
    tpl_draws: int
    map_draws: int
    labelled_rows: int
    rotation_pairs: int
    rotation_points: int
    rotation_draws: int
    rotation_step: int = 15


def effort_for(side: int) -> Effort:
    """For small pictures, TPL, locality and the scores are those of a default `evaluate`."""
    if side <= 64:
        return Effort(50, 10, 256, 50_000, rotation_pairs=3, rotation_points=10, rotation_draws=3)
    if side <= 128:
        return Effort(25, 4, 32, 5_000, rotation_pairs=3, rotation_points=8, rotation_draws=1)
    return Effort(13, 2, 16, 2_000, rotation_pairs=1, rotation_points=6, rotation_draws=1)


@dataclass(frozen=True)
class LabelScores:
    factor_names: Sequence[str]
    information: np.ndarray
    """d×K: the mutual information of code and factor, as a share of the factor's entropy."""
    scores: Mapping[str, float]
    rows: int


@dataclass(frozen=True)
class Findings:
    title: str
    facts: Mapping[str, str]
    """How the model came about, as labelled lines."""
    notes: Sequence[str]
    """What was left out or replaced, and why."""
    distance: str
    seed: int
    effort: Effort
    tpl: TraversalLength
    change_maps: np.ndarray
    locality: Locality
    curves: Sequence[RotationCurve]
    labels: LabelScores | None
    history: Mapping[str, tuple[np.ndarray, np.ndarray]]
