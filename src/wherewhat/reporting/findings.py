"""What every report shows, whatever the model's method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wherewhat.reporting.diagnosis import Diagnosis
from wherewhat.reporting.quality import Quality
from wherewhat.reporting.run import Run
from wherewhat.reporting.scores import LabelScores
from wherewhat.reporting.verdict import Verdict
from wherewhat.visualization.examples import Examples


@dataclass(frozen=True)
class Findings:
    verdict: Verdict
    diagnosis: Diagnosis
    notes: Sequence[str]
    """What was left out or replaced, and why."""
    run: Run
    examples: Examples | None
    """Real pictures with their codes, given data and an encoder."""
    quality: Quality | None
    """None while the decoder is untrained."""
    labels: LabelScores | None
    further_scores: Mapping[str, tuple[float, str]]
    """Each with its metric's description."""
    sizes: Mapping[str, str]
    """How much was measured, as labelled lines."""
    seed: int
