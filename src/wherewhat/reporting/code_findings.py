"""Measuring a model by what each of its codes does to generated pictures."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from wherewhat.data.dataset import Dataset
from wherewhat.data.holdout import scored_part
from wherewhat.features import preferred_distance
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import Job
from wherewhat.metrics.change_map import VISIBLE_CHANGE, change_maps, live_codes
from wherewhat.metrics.locality import Locality, locality
from wherewhat.metrics.many_codes import has_many_codes
from wherewhat.metrics.rotation import RotationCurve, rotation_curves, strongest_pairs
from wherewhat.metrics.sizes import protocol_sizes
from wherewhat.metrics.tpl import TraversalLength, job_length
from wherewhat.protocols import CodeModel
from wherewhat.reporting.diagnosis import diagnose_codes
from wherewhat.reporting.findings import Findings
from wherewhat.reporting.quality import measure_quality
from wherewhat.reporting.run import Run
from wherewhat.reporting.scores import further_scores, label_scores
from wherewhat.reporting.symptoms import measure_symptoms
from wherewhat.reporting.verdict import verdict_on_codes
from wherewhat.visualization import tiles
from wherewhat.visualization.changes import CLEAR_LEVELS, Change, code_changes
from wherewhat.visualization.effort import GLANCE, Effort, effort_for
from wherewhat.visualization.examples import Examples

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CodeFindings(Findings):
    effort: Effort
    distance: str
    tpl: TraversalLength
    live: np.ndarray
    """For each code, whether it changes the picture at all."""
    starts: Tensor
    """The codes from which the page's traversals start."""
    changes: Sequence[Change]
    """For each code, between the two ends of those traversals."""
    clear: np.ndarray
    """For each code, whether that change is seen at a glance."""
    change_maps: np.ndarray
    locality: Locality
    curves: Sequence[RotationCurve]


def measure_codes(
    model: CodeModel,
    pictures: Dataset | None,
    distance: str | None,
    seed: int,
    metrics: catalogue.Names,
) -> CodeFindings:
    effort, measure = effort_for(model), preferred_distance(distance, model.device)
    notes = _limitations(effort, lacks_resnet=distance is None and measure.name == "pixel")
    sizes = replace(
        protocol_sizes("quick"),
        tpl_points=effort.tpl_points,
        tpl_draws=effort.tpl_draws,
        labelled_rows=effort.labelled_rows,
    )
    job = Job(sizes, seed, pictures=scored_part(model, pictures) if pictures else None)
    job.model, job.distance = model, measure
    further = further_scores(job, metrics, measure.name, notes)
    length, labels = job_length(job), label_scores(job, notes)
    curves = rotation_curves(
        model,
        measure,
        strongest_pairs(length.per_code, length.active)[: effort.rotation_pairs],
        points=effort.rotation_points,
        step=effort.rotation_step,
        draws=effort.rotation_draws,
        seed=seed,
    )
    maps = change_maps(model, draws=effort.map_draws, seed=seed)
    symptoms = measure_symptoms(
        model, pictures, effort.symptom_draws, seed, min(effort.map_draws, effort.peak_draws)
    )
    live = live_codes(length.active, maps) & (symptoms.peak_change >= VISIBLE_CHANGE)
    # The masks of a model for photographs are measured from its changes, and confine nothing.
    local = Locality((), 0)
    if not model.photographic:
        chosen = live if has_many_codes(model) else length.active
        local = locality(model, chosen, draws=effort.map_draws, seed=seed)

    examples = None
    if pictures and model.can_encode:
        examples = Examples.sample(model, pictures, effort.real_rows, seed)
    quality = measure_quality(
        model, pictures, examples, effort.samples, effort.reconstructions, seed
    )
    if examples and (has_many_codes(model) or model.photographic):
        starts = examples.typical_codes(effort.starts)
    else:
        starts = tiles.typical_codes(model, effort.starts, seed)
    changes = code_changes(model, starts)
    clear = live & (np.array([change.levels for change in changes]) >= CLEAR_LEVELS)

    run = Run.of(model, pictures)
    has_photographs = bool(pictures and run.advice("photographs") and pictures.photographic)
    explained = quality.seen.explained if quality.seen else None
    diagnosis = diagnose_codes(symptoms, live, run, explained, has_photographs, quality.sharpness)
    lines = _sizes(effort, measure.name, bool(curves))
    if labels:
        which = "" if job.pictures is pictures else ", held out from training"
        lines["Scores"] = f"{labels.rows:,} labelled pictures{which}"
    return CodeFindings(
        verdict=verdict_on_codes(model, run, diagnosis, live, clear, quality),
        diagnosis=diagnosis,
        notes=notes,
        run=run,
        examples=examples,
        quality=quality,
        labels=labels,
        further_scores=further,
        sizes=lines,
        seed=seed,
        effort=effort,
        distance=measure.name,
        tpl=length,
        live=live,
        starts=starts,
        changes=changes,
        clear=clear,
        change_maps=maps,
        locality=local,
        curves=curves,
    )


def _limitations(effort: Effort, lacks_resnet: bool) -> list[str]:
    notes = []
    if lacks_resnet:
        notes.append(
            "The resnet18 weights were not available, so this report measures change with the "
            "pixel distance. Its TPL cannot be compared with a resnet18 TPL."
        )
    if effort == GLANCE:
        notes.append(
            "This model is too large to measure well on a CPU, so the numbers and maps are rough "
            "and rotation is left out. On a GPU the report is complete."
        )
        logger.warning(notes[-1])
    return notes


def _sizes(effort: Effort, distance: str, has_curves: bool) -> dict[str, str]:
    def draws(count: int) -> str:
        return f"{count} draw{'s' * (count > 1)}"

    lines = {
        "Distance": distance,
        "TPL": f"{effort.tpl_points} points, {draws(effort.tpl_draws)}",
        "Maps": draws(effort.map_draws),
    }
    if has_curves:
        grid = f"{effort.rotation_points}×{effort.rotation_points} grid"
        lines["Rotation"] = (
            f"{grid}, steps of {effort.rotation_step}°, {draws(effort.rotation_draws)}"
        )
    return lines
