"""The result of measuring: its file in a run folder, and its tables."""

import json
import logging
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from wherewhat import display
from wherewhat.files import PathLike, write_atomic
from wherewhat.metrics.best_codes import MEASURES, BestCode

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
FOLDER = "evaluations"


Table = tuple[Sequence[str], Sequence[Sequence[object]]]  # the header, and the rows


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
        """Every metric's scores, by name."""
        return {name: v for result in self.metrics.values() for name, v in result.scores.items()}

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as --json prints it."""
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


def score_table(result: Evaluation) -> Table:
    rows = []
    for metric in result.metrics.values():
        network = metric.settings.get("distance") or metric.settings.get("embedding") or ""
        guessing = metric.details.get("guessing")
        seconds = f"{metric.seconds:.1f}"
        for name, value in metric.scores.items():
            guess = guessing.get(name, "") if isinstance(guessing, dict) else ""
            rows.append((name, value, guess, network, seconds))
            network = seconds = ""
    return _without_empty_columns(("score", "value", "by guessing", "network", "seconds"), rows)


def label_table(result: Evaluation) -> Table:
    """The labels that one code follows most closely come first."""
    tad = result.metrics["tad"].details["attributes"] if "tad" in result.metrics else []
    kept = {entry["name"]: "yes" if entry["kept"] else "no" for entry in tad}
    rows = [
        (
            best.label,
            f"{best.code} {best.code_name or ''}".strip(),
            best.low,
            best.high,
            f"{best.measure} {best.strength:.2f}",
            "" if best.runner_up is None else f"{best.runner_up}: {best.runner_up_strength:.2f}",
            "" if best.accuracy is None else f"{best.accuracy:.0%}",
            "" if best.guessing is None else f"{best.guessing:.0%}",
            kept.get(best.label, ""),
        )
        # An AUROC starts at a half, and the other measures at 0.
        for best in sorted(
            result.labels, key=lambda b: 1 - 2 * b.strength if b.measure == "AUROC" else -b.strength
        )
    ]
    header = ("label", "code", "low end", "high end", "strength", "runner-up")
    return _without_empty_columns((*header, "right", "guess", "tad"), rows)


def label_legend(result: Evaluation) -> list[str]:
    """What the words in `label_table` mean."""
    used = {best.measure for best in result.labels}
    lines = ["low end, high end: the label's common values at the two ends of its best code."]
    lines += [f"{name}: {meaning}." for name, meaning in MEASURES.items() if name in used]
    if any(best.runner_up is not None for best in result.labels):
        lines.append("runner-up: the code that follows the label second best, and its strength.")
    if any(best.accuracy is not None for best in result.labels):
        lines.append("right: the accuracy of that code alone. guess: that of the commonest value.")
    return lines


def _without_empty_columns(header: Sequence[str], rows: Sequence[Sequence[object]]) -> Table:
    filled = [k for k in range(len(header)) if any(row[k] != "" for row in rows)]
    return [header[k] for k in filled], [[row[k] for k in filled] for row in rows]
