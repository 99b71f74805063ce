"""How a model's reconstructions and samples compare with real pictures."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from wherewhat.data.dataset import Dataset
from wherewhat.data.holdout import training_split
from wherewhat.metrics.batches import batch_for, measuring, require_finite, slices
from wherewhat.protocols import CodeModel
from wherewhat.visualization import inline, tiles
from wherewhat.visualization.examples import Examples, random_rows

_FEWEST_FOR_VARIANCE = 8
_SHOWN_PAIRS = 16
_BLURRED = 0.6


@dataclass(frozen=True)
class Reconstruction:
    explained: float
    """1 − squared error / the pixels' variance: 0 for decoding the mean picture every time."""
    psnr: float


@dataclass(frozen=True)
class Quality:
    """The arrays are the tiles that the page shows, and are empty where there are none."""

    samples: np.ndarray
    real: np.ndarray
    originals: np.ndarray
    reconstructed: np.ndarray
    is_held_out: bool
    """Whether training is known to have left the originals out."""
    shown: Reconstruction | None
    """Of pictures like the originals."""
    explained: float | None
    """The share of the variance of any pictures, which training may have seen."""

    @property
    def sharpness(self) -> float | None:
        """The samples' fine detail over that of real pictures: below 1 blurred, above it noisy."""
        if len(self.real) < _FEWEST_FOR_VARIANCE or not (real := _fine_detail(self.real)):
            return None
        return _fine_detail(self.samples) / real

    @property
    def is_blurred(self) -> bool:
        return self.sharpness is not None and self.sharpness < _BLURRED


def measure_quality(
    model: CodeModel,
    pictures: Dataset | None,
    examples: Examples | None,
    samples: int,
    reconstructions: int,
    seed: int,
) -> Quality:
    """From so many samples and reconstructions, of held-out pictures if the run has any."""
    generated = tiles.sample_tiles(model, samples, seed, inline.LARGEST_TILE)
    real = nothing = generated[:0]
    if pictures:
        # Another seed, so that these are not the pictures that are reconstructed.
        rows = random_rows(len(pictures), samples, seed + 1)
        real = tiles.as_tiles(pictures.images(rows), inline.LARGEST_TILE)
    if not (pictures and examples):
        return Quality(generated, real, nothing, nothing, False, None, None)
    shown = reconstruction_of(model, examples, reconstructions)
    explained = shown.explained if shown else None
    split = training_split(model, pictures)
    if is_held_out := split is not None and len(split[1]) > 0:
        examples = Examples.sample(model, pictures.subset(split[1]), reconstructions, seed)
        shown = reconstruction_of(model, examples, reconstructions)
    originals = examples.tiles(slice(_SHOWN_PAIRS))
    decoded = tiles.generate_tiles(model, examples.codes[:_SHOWN_PAIRS], inline.LARGEST_TILE)
    return Quality(generated, real, originals, decoded, is_held_out, shown, explained)


def reconstruction_of(model: CodeModel, examples: Examples, count: int) -> Reconstruction | None:
    """Of the first `count` examples. None where they are too few or too alike to tell."""
    if (count := min(count, len(examples.rows))) < _FEWEST_FOR_VARIANCE:
        return None
    error = 0.0
    total = torch.zeros((), dtype=torch.float64)
    squares = 0.0
    with measuring():
        for part in slices(count, batch_for(examples.pictures.resolution, model.device)):
            real = examples.images(part).double()
            decoded = require_finite(model.generate(examples.codes[part]))
            if decoded.shape != real.shape:
                return None
            error += float((decoded - real).square().mean()) * len(real) / count
            squares += float(real.square().mean()) * len(real) / count
            total = total + real.sum(0)
    variance = (squares - float((total / count).square().mean())) * count / (count - 1)
    if variance < 1e-8:
        return None
    return Reconstruction(max(1 - error / variance, 0), -10 * math.log10(max(error, 1e-10)))


def _fine_detail(some: np.ndarray) -> float:
    """The root mean square of the second differences between neighbouring pixels."""
    differences = [np.diff(some.astype(np.float32), 2, axis).ravel() for axis in (1, 2)]
    joined = np.concatenate(differences)
    return float(np.linalg.norm(joined)) / max(len(joined), 1) ** 0.5
