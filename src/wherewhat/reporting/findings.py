"""Everything that a report shows, measured but not yet drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wherewhat.metrics.best_codes import BestCode
from wherewhat.metrics.locality import Locality
from wherewhat.metrics.rotation import RotationCurve
from wherewhat.metrics.tad import Attribute
from wherewhat.metrics.tpl import TraversalLength
from wherewhat.reporting.diagnosis import Diagnosis
from wherewhat.reporting.examples import Examples, Fidelity
from wherewhat.reporting.verdict import Verdict
from wherewhat.visualization.effort import Effort


@dataclass(frozen=True)
class LabelScores:
    factor_names: Sequence[str]
    information: np.ndarray
    """d×K: the mutual information of code and factor, as a share of the factor's entropy."""
    scores: Mapping[str, float]
    rows: int
    best: Sequence[BestCode]
    attributes: Sequence[Attribute]
    """The yes-or-no labels, as TAD sees them."""
    notes: Sequence[str]


@dataclass(frozen=True)
class Findings:
    title: str
    version: str
    facts: Mapping[str, str]
    """How the model came about, as labelled lines."""
    notes: Sequence[str]
    """What was left out or replaced, and why."""
    distance: str
    seed: int
    effort: Effort
    tpl: TraversalLength
    live: np.ndarray
    change_maps: np.ndarray
    locality: Locality
    curves: Sequence[RotationCurve]
    labels: LabelScores | None
    history: Mapping[str, tuple[np.ndarray, np.ndarray]]
    diagnosis: Diagnosis
    verdict: Verdict
    examples: Examples | None
    """Real pictures with their codes, given data and an encoder."""
    held_out: Examples | None
    """The same, of those that training is known to have left out."""
    fidelity: Fidelity | None
    scored_held_out: bool
    further_scores: Mapping[str, tuple[float, str]]
    """Each with its metric's description."""
    training: str
    """The method's own account of what it trains."""
