"""What a metric is: its needs, what it is given, and what it gives back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from wherewhat.data.dataset import Dataset
from wherewhat.features import Distance, Embedding
from wherewhat.metrics.labelled import LabelledCodes
from wherewhat.metrics.sizes import Sizes
from wherewhat.protocols import CodeModel

Need = Literal[
    "generator",
    "encoder",
    "masks",
    "pictures",
    "labels",
    "two factors",
    "attributes",
    "two codes",
    "distance",
    "embedding",
    "inception",
]

T = TypeVar("T")


@dataclass(frozen=True)
class Measurement:
    """One metric's result, in plain JSON values."""

    scores: dict[str, float]
    settings: dict[str, Any] = field(default_factory=dict)
    """Everything, beside the seed, that must agree before two results are compared."""
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(repr=False, eq=False)
class Job:
    """What the metrics of one evaluation share. Only what some metric needs is set."""

    sizes: Sizes
    seed: int
    batch_size: int | None = None
    pictures: Dataset | None = None
    model: CodeModel = field(init=False)
    labelled: LabelledCodes = field(init=False)
    distance: Distance = field(init=False)
    embedding: Embedding = field(init=False)
    inception: Embedding = field(init=False)
    _results: dict[str, Any] = field(init=False, default_factory=dict)

    def once(self, key: str, compute: Callable[[], T]) -> T:
        """A result that several metrics use, computed for the first that asks."""
        if key not in self._results:
            self._results[key] = compute()
        return self._results[key]


@dataclass(frozen=True)
class Metric:
    """A score, which runs only where its needs are met. They decide what its job holds.

    "generator" and "encoder": `job.model` can generate, or encode. "pictures": `job.pictures`.
    "labels": `job.labelled`. "distance", "embedding" and "inception": the network of that name.
    One that needs only an encoder and labels also scores saved codes, with no `job.model`.
    """

    name: str
    needs: tuple[Need, ...]
    measure: Callable[[Job], Measurement | float]
    higher_is_better: bool = True
    """Which way `rank` and `compare` read its scores."""
    description: str = ""
    """Shown beside its score in the report."""

    def run(self, job: Job) -> Measurement:
        """Measure the job. A plain number becomes the score of this name."""
        found = self.measure(job)
        return found if isinstance(found, Measurement) else Measurement({self.name: found})


def any_needs(metrics: Iterable[Metric], *needs: Need) -> bool:
    return any(need in metric.needs for metric in metrics for need in needs)


def distance_settings(distance: Distance) -> dict[str, Any]:
    return {"distance": distance.name, "distance_weights": distance.weights}
