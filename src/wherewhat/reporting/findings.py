"""What every report shows, whatever the model's method."""

from wherewhat.data.dataset import Dataset
from wherewhat.protocols import CodeModel
from wherewhat.reporting.diagnosis import Diagnosis
from wherewhat.reporting.quality import Quality
from wherewhat.reporting.run import Run
from wherewhat.reporting.scores import LabelScores
from wherewhat.reporting.verdict import Verdict
from wherewhat.visualization.examples import Examples


class Findings:
    """Each kind of report measures its model when it is made. What it cannot measure is empty."""

    verdict: Verdict
    diagnosis = Diagnosis((), ())
    examples: Examples | None = None
    """Real pictures with their codes, given data and an encoder."""
    quality: Quality | None = None
    """None while the decoder is untrained."""
    labels: LabelScores | None = None

    def __init__(self, model: CodeModel, pictures: Dataset | None, seed: int) -> None:
        self.model, self.pictures, self.seed = model, pictures, seed
        self.run = Run.of(model, pictures)
        self.notes: list[str] = []
        """What was left out or replaced, and why."""
        self.further_scores: dict[str, tuple[float, str]] = {}
        """Each with its metric's description."""
        self.sizes: dict[str, str] = {}
        """How much was measured, as labelled lines."""
