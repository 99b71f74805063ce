"""One way of measuring that many models share, so that their scores can be compared."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict

from wherewhat.api.evaluate import chosen_sizes, evaluate
from wherewhat.errors import unknown_name
from wherewhat.evaluation.results import Evaluation
from wherewhat.features import DISTANCES, EMBEDDINGS
from wherewhat.metrics.batches import require_seed
from wherewhat.metrics.sizes import Sizes
from wherewhat.protocols import CodeModel


class ScoreSettings(BaseModel):
    """The settings of `evaluate` that change a score."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    distance: str = "resnet18"
    embedding: str = "resnet18"
    protocol: str = "quick"
    points: int | None = None
    draws: int | None = None
    threshold: float | None = None
    samples: int | None = None
    seed: int = 0

    def checked_sizes(self) -> Sizes:
        """The sample counts. Any setting that `evaluate` would refuse is refused here."""
        if self.distance not in DISTANCES:
            raise unknown_name("distance", str(self.distance), DISTANCES)
        if self.embedding not in EMBEDDINGS:
            raise unknown_name("embedding", str(self.embedding), EMBEDDINGS)
        require_seed(self.seed)
        counts = (self.points, self.draws, self.threshold, self.samples)
        return chosen_sizes(self.protocol, self.distance, *counts)

    def measure(self, model: CodeModel, data: Any, metrics: Iterable[str]) -> Evaluation:
        settings = {name: getattr(self, name) for name in ScoreSettings.model_fields}
        return evaluate(model, data, metrics, **settings)
