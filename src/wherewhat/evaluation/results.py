"""The result of measuring, and its file in a run folder."""

import json
import logging
import secrets
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from wherewhat import display
from wherewhat.evaluation.tables import label_legend, label_table, score_table
from wherewhat.files import PathLike, write_atomic
from wherewhat.metrics.best_codes import BestCode

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
FOLDER = "evaluations"


@dataclass(frozen=True)
class MetricResult:
    scores: dict[str, float | int]
    settings: dict[str, Any]
    """Two results of a metric are comparable when these are equal. Holds the data's hash."""
    details: dict[str, Any]
    seconds: float


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, MetricResult]
    skipped: dict[str, str]
    """Why each other metric did not apply."""
    seed: int
    protocol: str | None
    model: dict[str, Any] | None
    data: dict[str, Any] | None
    versions: dict[str, str]
    created: str
    path: Path | None = None
    """Where this result is stored, if it is."""
    labels: list[BestCode] = field(default_factory=list)
    """For each label: its best code, which end is which, how strong, and the runner-up."""
    notes: list[str] = field(default_factory=list)
    """What qualifies the scores: a small sample, binned labels, missing values."""

    def __repr__(self) -> str:
        scores = ", ".join(f"{name} {value:.4g}" for name, value in self.scores.items())
        return f"<Evaluation: {scores}>"

    def _repr_html_(self) -> str:
        labels = display.table(*label_table(self), most=12) if self.labels else None
        skipped = f"Skipped: {', '.join(self.skipped)}" if self.skipped else None
        legend = " ".join(label_legend(self)) if self.labels else None
        scores = display.table(*score_table(self), 30)
        return display.block(scores, labels, legend, *self.notes, skipped)

    @property
    def scores(self) -> dict[str, float]:
        return {name: v for result in self.metrics.values() for name, v in result.scores.items()}

    def to_dict(self) -> dict[str, Any]:
        path = self.path and str(self.path)
        return {
            "format_version": FORMAT_VERSION,
            "scores": self.scores,
            **asdict(self),
            "path": path,
        }


def store_evaluation(evaluation: Evaluation, run_folder: Path) -> Evaluation:
    """Write a new file, so that no earlier result and no other process's is ever replaced."""
    moment = datetime.fromisoformat(evaluation.created)
    path = run_folder / FOLDER / f"{moment:%Y%m%d-%H%M%S}-{secrets.token_hex(4)}.json"
    content = evaluation.to_dict()
    del content["path"]
    try:
        write_atomic(path, json.dumps(content, indent=2, allow_nan=False) + "\n")
    except OSError as error:
        logger.warning("The result was not stored in %s: %s.", path.parent, error.strerror)
        return evaluation
    return replace(evaluation, path=path)


def stored_evaluations(run_folder: PathLike) -> list[Evaluation]:
    """A run's stored results, oldest first. `model["fingerprint"]` tells which weights each saw."""
    found = []
    for path in (Path(run_folder) / FOLDER).glob("[!.]*.json"):
        try:
            content = json.loads(path.read_bytes())
            if content["format_version"] > FORMAT_VERSION:
                logger.warning("Skipped %s: a newer wherewhat wrote it.", path)
                continue
            found.append(TypeAdapter(Evaluation).validate_python(content | {"path": path}))
        except (OSError, ValueError, KeyError, TypeError):
            logger.warning("Skipped %s: it is damaged, or not an evaluation.", path)
    return sorted(found, key=lambda evaluation: evaluation.created)
