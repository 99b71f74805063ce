"""Measuring a model whose controls are read from real pictures, and then taught to a decoder."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wherewhat.controls.suggestions import EXAMPLES, Suggestion, names_from_words
from wherewhat.data.dataset import Dataset
from wherewhat.data.holdout import scored_part
from wherewhat.errors import MissingDependencyError
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import Job
from wherewhat.metrics.obedience import EDITABLE, Obedience, obedience
from wherewhat.metrics.sizes import protocol_sizes
from wherewhat.model.names import named_codes
from wherewhat.protocols import CodeModel
from wherewhat.reporting.diagnosis import Diagnosis, diagnose_controls
from wherewhat.reporting.findings import Findings
from wherewhat.reporting.quality import measure_quality
from wherewhat.reporting.run import Run
from wherewhat.reporting.scores import best_controls, further_scores
from wherewhat.reporting.verdict import verdict_before_training, verdict_on_controls
from wherewhat.visualization import inline, tiles
from wherewhat.visualization.changes import VISIBLE_LEVELS, change_along
from wherewhat.visualization.examples import Examples, accelerated_for

logger = logging.getLogger(__name__)

STEPS = 7
"""The pictures in a row, from a control's low end to its high end."""

_FIRST_EXAMPLES = 400
_EDITED_PICTURES, _SAMPLES, _RECONSTRUCTIONS = 12, 32, 128
_FEWEST_FOR_PERCENTILES, _PRIOR_DRAWS, _CANDIDATES = 30, 200, 16
# As for obedience, so that a strip shows the very move that the number speaks of.
_EDIT_QUANTILES = (0.03, 0.97)


@dataclass(frozen=True)
class Edits:
    strips: np.ndarray
    """controls×STEPS tiles: one picture, with each control moved."""
    obedience: Obedience
    is_visible: np.ndarray
    other_details: np.ndarray
    """Tiles of that picture's controls, with the detail codes of others."""

    @property
    def is_editable(self) -> np.ndarray:
        return (self.obedience.per_control.round(2) >= EDITABLE) & self.is_visible


@dataclass(frozen=True)
class ControlFindings(Findings):
    reader: CodeModel
    """The model as it read the examples."""
    edits: Edits | None
    """None while the decoder is untrained."""
    names: Mapping[int, Suggestion]
    """Model-labelled, for controls that the user has not named."""
    detail_count: int


def measure_controls(
    model: CodeModel,
    pictures: Dataset | None,
    distance: str | None,
    seed: int,
    metrics: catalogue.Names,
    names: bool,
) -> ControlFindings:
    """Before the first step of training, only the real pictures are looked at."""
    run, is_trained = Run.of(model, pictures), tiles.has_trained_generator(model)
    notes: list[str] = []
    reader, examples, labels, sizes = model, None, None, {}
    if pictures:
        reader = accelerated_for(model, pictures)
        count = EXAMPLES if is_trained else _FIRST_EXAMPLES
        examples = Examples.sample(reader, pictures, count, seed)
        labels = best_controls(pictures, examples, notes)
        sizes["Pictures read"] = f"{len(examples.rows):,}, chosen at random"

    quality, edits, suggested, further = None, None, {}, {}
    diagnosis, verdict = Diagnosis((), ()), verdict_before_training(model)
    if is_trained or metrics is not None:
        job = Job(protocol_sizes("quick"), seed, pictures=pictures and scored_part(model, pictures))
        job.model = model
        further = further_scores(job, metrics, distance, notes)
    if is_trained:
        quality = measure_quality(reader, pictures, examples, _SAMPLES, _RECONSTRUCTIONS, seed)
        edits = _edits(reader, examples, seed)
        explained = quality.seen.explained if quality.seen else None
        diagnosis = diagnose_controls(run, explained, quality.sharpness)
        verdict = verdict_on_controls(model, run, diagnosis, edits.is_editable, quality)
        sizes["Obedience"] = f"{_EDITED_PICTURES} pictures for each control"
        if names and examples:
            suggested = _free_names(model, examples)
    return ControlFindings(
        verdict=verdict,
        diagnosis=diagnosis,
        notes=notes,
        run=run,
        examples=examples,
        quality=quality,
        labels=labels,
        further_scores=further,
        sizes=sizes,
        seed=seed,
        reader=reader,
        edits=edits,
        names=suggested,
        detail_count=model.latent_dim - model.control_count,
    )


def _edits(model: CodeModel, examples: Examples | None, seed: int) -> Edits:
    count = model.control_count
    if examples and len(examples.rows) >= _FEWEST_FOR_PERCENTILES:
        codes, start = examples.codes, _start(model, examples)
    else:
        codes = tiles.random_codes(model, _PRIOR_DRAWS, seed)
        start = tiles.typical_codes(model, 1, seed)
    low, high = codes.quantile(torch.tensor(_EDIT_QUANTILES), dim=0)
    paths = start.repeat(count, STEPS, 1)
    for control in range(count):
        paths[control, :, control] = torch.linspace(low[control], high[control], STEPS)
    strips = tiles.generate_tiles(model, paths, inline.LARGEST_TILE)
    levels = [change_along(strip[None]).levels for strip in strips]
    others = torch.cat([start[:, :count].expand(2 * STEPS, -1), codes[: 2 * STEPS, count:]], dim=1)
    return Edits(
        strips,
        obedience(model, codes, _EDITED_PICTURES, count),
        np.array(levels) >= VISIBLE_LEVELS,
        tiles.generate_tiles(model, others, inline.LARGEST_TILE),
    )


@torch.no_grad()
def _start(model: CodeModel, examples: Examples) -> Tensor:
    """1×d: of the pictures with the most ordinary controls, the one that is reconstructed best."""
    ordinary = np.argsort(np.square(examples.controls).sum(1), kind="stable")[:_CANDIDATES]
    images, codes = examples.images(ordinary), examples.codes[ordinary]
    errors = (model.generate(codes) - images).square().mean((1, 2, 3))
    return codes[(errors / images.var((1, 2, 3)).clamp_min(1e-6)).argmin()][None]


def _free_names(model: CodeModel, examples: Examples) -> dict[int, Suggestion]:
    """The user's own names stand, and none of them is given to another control."""
    try:
        suggestions = names_from_words(examples, model.device)
    except MissingDependencyError as error:
        logger.info("The controls are not named. %s", error)
        return {}
    return {
        suggestion.codes[0]: suggestion
        for suggestion in suggestions
        if suggestion.name not in named_codes(model)
        and not tiles.names_of(model, suggestion.codes[0])
    }
