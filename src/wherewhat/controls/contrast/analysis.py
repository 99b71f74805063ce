"""From pictures to findings: measure each picture once, then test, predict and conclude."""

from dataclasses import dataclass

import numpy as np

from wherewhat.controls.contrast.columns import Groups, Label
from wherewhat.controls.contrast.effects import Effect, control_effects
from wherewhat.controls.contrast.resampling import Design, cross_validation, design_for
from wherewhat.controls.contrast.shortcuts import Shortcut, colour_and_framing, find_shortcuts
from wherewhat.controls.contrast.suspects import Predictions, predict_labels
from wherewhat.data.dataset import Dataset
from wherewhat.metrics.batches import batch_for, slices
from wherewhat.metrics.labelled import Encodings
from wherewhat.protocols import CodeModel
from wherewhat.visualization.examples import accelerated_for


@dataclass(frozen=True)
class Measurements:
    """A row for each picture. None of it depends on a label."""

    codes: np.ndarray
    control_count: int
    colour: np.ndarray
    framing: np.ndarray


@dataclass(frozen=True)
class Analysis:
    label: Label
    groups: Groups | None
    design: Design
    effects: list[Effect]
    shortcuts: list[Shortcut]
    predictions: Predictions | None
    """None if no control was found: every label would then disagree with its picture alike."""

    @property
    def found(self) -> bool:
        """Whether any control or any shortcut goes with the label."""
        return any(e.found for e in self.effects) or any(s.found for s in self.shortcuts)


def measure(model: CodeModel, pictures: Dataset, rows: np.ndarray) -> Measurements:
    codes = Encodings(accelerated_for(model, pictures), pictures)(rows)
    batches = slices(len(rows), batch_for(pictures.resolution, model.device))
    features = [colour_and_framing(pictures.images(rows[part])) for part in batches]
    colour, framing = map(np.concatenate, zip(*features, strict=True))
    return Measurements(codes, model.control_count, colour, framing)


def analyse(measured: Measurements, label: Label, groups: Groups | None, seed: int) -> Analysis:
    rng = np.random.default_rng(seed)
    design = design_for(label, groups)
    controls = measured.codes[:, : measured.control_count]
    effects = control_effects(controls, label, groups, design, rng)
    shortcuts = find_shortcuts(measured.colour, measured.framing, label, groups, design, rng)
    predictions = None
    if any(effect.found for effect in effects):
        folds = cross_validation(label, groups, rng)
        predictions = predict_labels(measured.codes, measured.control_count, label, folds)
    return Analysis(label, groups, design, effects, shortcuts, predictions)
