"""The report on controls that are read from real pictures: its findings, and a card a control."""

import logging

import numpy as np
import torch
from torch import Tensor

from wherewhat.controls.suggestions import EXAMPLES, Suggestion, names_from_words
from wherewhat.data.dataset import Dataset
from wherewhat.data.holdout import scored_part
from wherewhat.errors import MissingDependencyError
from wherewhat.metrics import catalogue
from wherewhat.metrics.base import Job
from wherewhat.metrics.best_codes import BestCode
from wherewhat.metrics.obedience import EDITABLE, obedience
from wherewhat.metrics.sizes import PROTOCOLS
from wherewhat.model.names import named_codes
from wherewhat.progress import tracked
from wherewhat.protocols import CodeModel
from wherewhat.reporting.diagnosis import diagnose_controls
from wherewhat.reporting.findings import Findings
from wherewhat.reporting.quality import measure_quality
from wherewhat.reporting.scores import LabelScores, best_controls, further_scores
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

_REAL_ROWS = 2
_LEAST_STRENGTH = {"AUROC": 0.8, "Spearman": 0.5, "eta": 0.5}


class Edits:
    """One ordinary picture with each control moved, and how well the decoder follows."""

    def __init__(self, model: CodeModel, examples: Examples | None, seed: int) -> None:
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
        self.strips = tiles.generate_tiles(model, paths, inline.LARGEST_TILE)
        """controls×STEPS tiles."""
        levels = [change_along(strip[None]).levels for strip in self.strips]
        self.is_visible = np.array(levels) >= VISIBLE_LEVELS
        self.obedience = obedience(model, codes, _EDITED_PICTURES, count)
        self.is_editable = (self.obedience.per_control.round(2) >= EDITABLE) & self.is_visible
        others = codes[: 2 * STEPS].clone()
        others[:, :count] = start[:, :count]
        self.other_details = tiles.generate_tiles(model, others, inline.LARGEST_TILE)
        """Tiles of that picture's controls, with the detail codes of others."""


class ControlFindings(Findings):
    """Before the first step of training, only the real pictures are looked at."""

    edits: Edits | None = None

    def __init__(
        self,
        model: CodeModel,
        pictures: Dataset | None,
        distance: str | None,
        seed: int,
        metrics: catalogue.Names,
        names: bool,
    ) -> None:
        super().__init__(model, pictures, seed)
        self.detail_count = model.latent_dim - model.control_count
        self.reader = accelerated_for(model, pictures) if pictures else model
        self.names: dict[int, Suggestion] = {}
        """Model-labelled, for controls that the user has not named."""
        is_trained = tiles.has_trained_generator(model)
        if pictures:
            count = EXAMPLES if is_trained else _FIRST_EXAMPLES
            self.examples = Examples.sample(self.reader, pictures, count, seed)
            self.labels = best_controls(pictures, self.examples, self.notes)
            self.sizes["Pictures read"] = f"{len(self.examples.rows):,}, chosen at random"
        if is_trained or metrics is not None:
            scored = pictures and scored_part(model, pictures)
            job = Job(PROTOCOLS["quick"], seed, pictures=scored)
            job.model = model
            self.further_scores = further_scores(job, metrics, distance, self.notes)
        if not is_trained:
            self.verdict = verdict_before_training(model)
            return

        self.quality = measure_quality(
            self.reader, pictures, self.examples, _SAMPLES, _RECONSTRUCTIONS, seed
        )
        self.edits = Edits(self.reader, self.examples, seed)
        self.diagnosis = diagnose_controls(self.run, self.quality.explained, self.quality.sharpness)
        self.verdict = verdict_on_controls(
            model, self.run, self.diagnosis, self.edits.is_editable, self.quality
        )
        self.sizes["Obedience"] = f"{_EDITED_PICTURES} pictures for each control"
        if names and self.examples:
            self.names = _free_names(model, self.examples)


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


class ControlCard:
    """Pictures are data URIs, and rows of them run from the control's low end to its high end."""

    def __init__(self, findings: ControlFindings, code: int) -> None:
        model, suggested = findings.model, findings.names.get(code)
        self.code, self.description = code, model.descriptions[code]
        self.title = suggested.name if suggested else tiles.code_title(model, code)
        self.ends = suggested.ends if suggested else tiles.model_labelled_ends(model, code)
        self.follows = _followed(findings.labels, code)
        self.real = []
        self.maps = []
        self.edit = []
        self.obedience = None
        if examples := findings.examples:
            rows = examples.along(code, STEPS, _REAL_ROWS)
            self.real = [inline.still_uris(examples.tiles(row), lossy=True) for row in rows]
            found = findings.reader.attribution(examples.images(rows[-1]))[:, code]
            self.maps = inline.attribution_uris(examples.tiles(rows[-1]), found)
        if edits := findings.edits:
            self.edit = inline.still_uris(edits.strips[code], lossy=True)
            self.obedience = edits.obedience.per_control[code]
            self.is_visible = edits.is_visible[code]
            self.is_editable = edits.is_editable[code]


@torch.no_grad()
def control_cards(findings: ControlFindings) -> list[ControlCard]:
    """In the model's own order, which is the strongest first."""
    codes = range(findings.model.control_count)
    return [ControlCard(findings, code) for code in tracked("maps", codes)]


def _followed(labels: LabelScores | None, code: int) -> BestCode | None:
    """The label that it follows most closely, of those whose best control it is."""
    own = [best for best in labels.best if best.code == code] if labels else []
    close = [best for best in own if best.strength >= _LEAST_STRENGTH[best.measure]]
    return max(close, key=lambda best: best.strength, default=None)
