"""Measuring a model by what each of its codes does to generated pictures."""

import logging
from dataclasses import replace

import numpy as np

from wherewhat.data.dataset import Dataset
from wherewhat.data.holdout import scored_part
from wherewhat.features import Distance, preferred_distance
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import Job
from wherewhat.metrics.change_map import VISIBLE_CHANGE, change_maps, live_codes
from wherewhat.metrics.locality import Locality, locality
from wherewhat.metrics.many_codes import has_many_codes
from wherewhat.metrics.rotation import rotation_curves, strongest_pairs
from wherewhat.metrics.sizes import protocol_sizes
from wherewhat.metrics.tpl import job_length
from wherewhat.protocols import CodeModel
from wherewhat.reporting.diagnosis import diagnose_codes
from wherewhat.reporting.findings import Findings
from wherewhat.reporting.quality import Quality, measure_quality
from wherewhat.reporting.scores import further_scores, label_scores
from wherewhat.reporting.symptoms import measure_symptoms
from wherewhat.reporting.verdict import verdict_on_codes
from wherewhat.visualization import tiles
from wherewhat.visualization.changes import CLEAR_LEVELS, code_changes
from wherewhat.visualization.effort import GLANCE, effort_for
from wherewhat.visualization.examples import Examples

logger = logging.getLogger(__name__)


class CodeFindings(Findings):
    quality: Quality

    def __init__(
        self,
        model: CodeModel,
        pictures: Dataset | None,
        distance: str | None,
        seed: int,
        metrics: catalogue.Names,
    ) -> None:
        super().__init__(model, pictures, seed)
        self.effort = effort_for(model)
        measure = preferred_distance(distance, model.device)
        self.distance = measure.name
        if distance is None and measure.name == "pixel":
            self.notes.append(
                "The resnet18 weights were not available, so this report measures change with the "
                "pixel distance. Its TPL cannot be compared with a resnet18 TPL."
            )
        if self.effort == GLANCE:
            self.notes.append(
                "This model is too large to measure well on a CPU, so the numbers and maps are "
                "rough and rotation is left out. On a GPU the report is complete."
            )
            logger.warning(self.notes[-1])
        self._score(measure, metrics)
        self._diagnose()

    def _score(self, measure: Distance, metrics: catalogue.Names) -> None:
        """TPL, the rotation curves, and the scores of labels and of further metrics."""
        model = self.model
        pictures = self.pictures
        effort = self.effort
        sizes = replace(
            protocol_sizes("quick"),
            tpl_points=effort.tpl_points,
            tpl_draws=effort.tpl_draws,
            labelled_rows=effort.labelled_rows,
        )
        job = Job(sizes, self.seed, pictures=scored_part(model, pictures) if pictures else None)
        job.model, job.distance = model, measure
        self.further_scores = further_scores(job, metrics, measure.name, self.notes)
        self.tpl = job_length(job)
        self.labels = label_scores(job, self.notes)
        self.curves = rotation_curves(
            model,
            measure,
            strongest_pairs(self.tpl.per_code, self.tpl.active)[: effort.rotation_pairs],
            points=effort.rotation_points,
            step=effort.rotation_step,
            draws=effort.rotation_draws,
            seed=self.seed,
        )
        self.sizes = {
            "Distance": measure.name,
            "TPL": f"{effort.tpl_points} points, {_draws(effort.tpl_draws)}",
            "Maps": _draws(effort.map_draws),
        }
        if self.curves:
            grid = f"{effort.rotation_points}×{effort.rotation_points} grid"
            steps = f"steps of {effort.rotation_step}°"
            self.sizes["Rotation"] = f"{grid}, {steps}, {_draws(effort.rotation_draws)}"
        if self.labels:
            which = "" if job.pictures is pictures else ", held out from training"
            self.sizes["Scores"] = f"{self.labels.rows:,} labelled pictures{which}"

    def _diagnose(self) -> None:
        """What each code does to the pictures, how good those are, and the verdict."""
        model = self.model
        pictures = self.pictures
        effort = self.effort
        seed = self.seed
        self.change_maps = change_maps(model, draws=effort.map_draws, seed=seed)
        peak_draws = min(effort.map_draws, effort.peak_draws)
        symptoms = measure_symptoms(model, pictures, effort.symptom_draws, seed, peak_draws)
        is_visible = symptoms.peak_change >= VISIBLE_CHANGE
        self.live = live_codes(self.tpl.active, self.change_maps) & is_visible
        """For each code, whether it changes the picture at all."""
        # The masks of a model for photographs are measured from its changes, and confine nothing.
        self.locality = Locality((), 0)
        if not model.photographic:
            chosen = self.live if has_many_codes(model) else self.tpl.active
            self.locality = locality(model, chosen, draws=effort.map_draws, seed=seed)

        if pictures and model.can_encode:
            self.examples = Examples.sample(model, pictures, effort.real_rows, seed)
        self.quality = quality = measure_quality(
            model, pictures, self.examples, effort.samples, effort.reconstructions, seed
        )
        # The page's traversals start from these codes.
        if self.examples and (has_many_codes(model) or model.photographic):
            self.starts = self.examples.typical_codes(effort.starts)
        else:
            self.starts = tiles.typical_codes(model, effort.starts, seed)
        self.changes = code_changes(model, self.starts)
        levels = np.array([change.levels for change in self.changes])
        self.clear = self.live & (levels >= CLEAR_LEVELS)
        """For each code, whether the change between its two ends is seen at a glance."""

        run = self.run
        has_photographs = bool(pictures and run.advice("photographs") and pictures.photographic)
        self.diagnosis = diagnose_codes(
            symptoms, self.live, run, quality.explained, has_photographs, quality.sharpness
        )
        self.verdict = verdict_on_codes(model, run, self.diagnosis, self.live, self.clear, quality)


def _draws(count: int) -> str:
    return "1 draw" if count == 1 else f"{count} draws"
