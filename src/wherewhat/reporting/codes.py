"""The report on what each code does to generated pictures: its findings, and a card a code."""

import logging
from dataclasses import replace

import numpy as np
import torch

from wherewhat.data.dataset import Dataset
from wherewhat.data.holdout import scored_part
from wherewhat.features import Distance, preferred_distance
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import Job
from wherewhat.metrics.batches import batch_size_of
from wherewhat.metrics.change_map import VISIBLE_CHANGE, Locality, change_maps, live_codes, locality
from wherewhat.metrics.many_codes import has_many_codes, shown_order
from wherewhat.metrics.rotation import rotation_curves, strongest_pairs
from wherewhat.metrics.sizes import PROTOCOLS
from wherewhat.metrics.tpl import job_length
from wherewhat.progress import tracked
from wherewhat.protocols import CodeModel
from wherewhat.reporting.diagnosis import diagnose_codes, measure_symptoms
from wherewhat.reporting.findings import Findings
from wherewhat.reporting.quality import Quality, measure_quality
from wherewhat.reporting.scores import LabelScores, further_scores, label_scores
from wherewhat.reporting.verdict import verdict_on_codes
from wherewhat.visualization import inline, tiles
from wherewhat.visualization.changes import (
    CLEAR_LEVELS,
    code_changes,
    featured_codes,
    stored_places,
)
from wherewhat.visualization.effort import GLANCE, effort_for
from wherewhat.visualization.examples import Examples

logger = logging.getLogger(__name__)

_WEAKEST_MATCH = 0.1
_REAL_AT_EACH_END, _REAL_IN_A_COMPACT_CARD = 4, 2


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
            PROTOCOLS["quick"],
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
        self.locality = Locality(())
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


class CodeCard:
    """Pictures are data URIs. A compact card has no animation, and one strip of the two ends."""

    def __init__(
        self,
        findings: CodeFindings,
        code: int,
        is_full: bool,
        change: np.ndarray,
        mask: np.ndarray | None,
    ) -> None:
        model = findings.model
        examples = findings.examples
        lengths = findings.tpl.per_code
        self.code, self.title = code, tiles.code_title(model, code)
        self.ends = tiles.model_labelled_ends(model, code)
        self.description = findings.changes[code].description
        self.levels = findings.changes[code].levels
        self.active = findings.live[code]
        self.is_clear = findings.clear[code]
        self.tpl = lengths[code]
        self.strength = lengths[code] / lengths.max() if lengths.any() else 0
        self.factor = _best_factor(findings.labels, code)
        self.locality = {entry.code: entry for entry in findings.locality.per_code}.get(code)
        self.area = _half_area(change)

        lossy = has_many_codes(model) or model.photographic
        starts = findings.starts if is_full else findings.starts[:1]
        steps = findings.effort.frames if is_full else 2
        paths = tiles.traversal_codes(starts, [code], steps, tiles.shown_limit(model))[0]
        frames = tiles.generate_tiles(model, paths, inline.LARGEST_TILE)
        self.animation = inline.animation_uri(frames[0], lossy) if is_full else None
        self.strips = [inline.still_uris(row[:: max(steps // 8, 1)], lossy) for row in frames]
        self.real_ends = []
        """Real pictures that are lowest in the code, then highest."""
        if examples and self.active:
            count = _REAL_AT_EACH_END if is_full else _REAL_IN_A_COMPACT_CARD
            for end in examples.ends(code, count):
                self.real_ends.append(inline.still_uris(examples.tiles(end), lossy))
        backdrop = findings.quality.samples.mean(axis=0) / 255
        self.change = inline.heat_uri(change, backdrop, lossy)
        self.mask = None if mask is None else inline.heat_uri(mask, backdrop, lossy)


def code_cards(findings: CodeFindings) -> list[CodeCard]:
    """In the order shown. Of many codes, all but the featured ones are compact."""
    model, lengths = findings.model, findings.tpl.per_code
    order = range(model.control_count) if model.photographic else shown_order(model, lengths)
    full = featured_codes(model, findings.live, lengths) if has_many_codes(model) else order
    masks = _mean_masks(model, findings.effort.mask_draws, findings.seed)
    places = stored_places(model)
    changes = findings.change_maps if places is None else places**2
    return [
        CodeCard(findings, code, code in full, changes[code], masks.get(code))
        for code in tracked("traversals", order)
    ]


@torch.no_grad()
def _mean_masks(model: CodeModel, draws: int, seed: int) -> dict[int, np.ndarray]:
    masked = model.has_mask.nonzero().flatten().tolist()
    if not masked or model.photographic:
        return {}
    batches = tiles.random_codes(model, draws, seed).split(batch_size_of(model))
    total = np.asarray(sum(model.masks(codes).sum(dim=0).numpy() for codes in batches))
    return {code: total[code] / draws for code in masked}


def _half_area(change: np.ndarray) -> float:
    """The smallest share of the picture that holds half of the change."""
    gathered = np.sort(change, axis=None)[::-1].cumsum(dtype=float)
    return (int(np.searchsorted(gathered, gathered[-1] / 2)) + 1) / change.size


def _best_factor(labels: LabelScores | None, code: int) -> str | None:
    if labels is None or labels.information is None:
        return None
    shares = labels.information
    if len(shares) > 2:
        # Every code seems to tell something of a label with many values.
        shares = shares - shares.min(axis=0)
    own = np.where(shares[code] >= shares.max(axis=0) / 2, shares[code], 0)
    return labels.factor_names[int(own.argmax())] if own.max() >= _WEAKEST_MATCH else None
