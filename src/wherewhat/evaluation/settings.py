"""One way of measuring that many models share, so that their scores can be compared."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

import torch
from pydantic import BaseModel, ConfigDict

from wherewhat.data.options import DataOptions
from wherewhat.errors import (
    SettingsError,
    require_batch_size,
    require_count,
    require_known,
    require_seed,
)
from wherewhat.features import DISTANCES, EMBEDDINGS, load_distance, load_embedding
from wherewhat.features.inception import load_inception
from wherewhat.keywords import spelling_out
from wherewhat.metrics.base import Job, Metric, any_needs
from wherewhat.metrics.sizes import PROTOCOLS, Sizes

logger = logging.getLogger(__name__)


class ScoreOptions(DataOptions, total=False):
    """The keyword arguments that `rank` and `compare` share with `evaluate`, as explained there."""

    protocol: str
    points: int | None
    draws: int | None
    threshold: float | None
    samples: int | None


class ScoreSettings(BaseModel):
    """The settings of `evaluate` that change a score."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    distance: str = "resnet18"
    embedding: str = "dinov2-fast"
    protocol: str = "quick"
    points: int | None = None
    draws: int | None = None
    threshold: float | None = None
    samples: int | None = None
    seed: int = 0

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Those among a caller's arguments, which may be NumPy numbers. Bad ones are refused."""
        settings = cls.model_construct(**values)
        settings.job()
        return settings

    @cached_property
    def sizes(self) -> Sizes:
        """The sample counts. A setting that is out of range is refused here."""
        require_known("distance", self.distance, DISTANCES)
        require_known("embedding", self.embedding, EMBEDDINGS)
        require_seed(self.seed)
        require_known("protocol", self.protocol, PROTOCOLS)
        sizes = PROTOCOLS[self.protocol]
        if sizes.tpl_threshold and self.threshold is None and self.distance != "lpips-vgg":
            logger.warning(
                "The threshold of %s was chosen for lpips-vgg, and may not suit %s.",
                *(self.protocol, self.distance),
            )
        points = sizes.tpl_points if self.points is None else self.points
        draws = sizes.tpl_draws if self.draws is None else self.draws
        threshold = sizes.tpl_threshold if self.threshold is None else self.threshold
        require_count("points", points, 2, 10_000)
        require_count("draws", draws, 1, 1_000_000)
        if not (threshold is None or (isinstance(threshold, Real) and 0 <= threshold < math.inf)):
            raise SettingsError(f"threshold must be a number, 0 or more, not {threshold!r}.")
        if (samples := self.samples) is not None:
            require_count("samples", samples, 10, 1_000_000)
            count = int(samples)
            sizes = replace(sizes, ppl_samples=count, quality_images=count, fast_images=count)
        threshold = None if threshold is None else float(threshold)
        return replace(sizes, tpl_points=int(points), tpl_draws=int(draws), tpl_threshold=threshold)

    def job(self, batch_size: int | None = None) -> Job:
        require_batch_size(batch_size)
        return Job(self.sizes, int(self.seed), batch_size)

    def load_networks(self, job: Job, metrics: Sequence[Metric], device: torch.device) -> None:
        """Give the job those that the metrics need, so that a missing one costs no work."""
        if any_needs(metrics, "distance"):
            job.distance = load_distance(self.distance, device)
        if any_needs(metrics, "embedding"):
            job.embedding = load_embedding(self.embedding, device)
        if any_needs(metrics, "inception"):
            job.inception = load_inception(device)


takes_score_options = spelling_out(ScoreOptions, defaults=ScoreSettings())
