"""Real pictures for the report: beside their reconstructions, and at the ends of each code."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from wherewhat.metrics.batches import batch_for, measuring, require_finite, slices
from wherewhat.metrics.labelled import Encodings
from wherewhat.metrics.many_codes import LEADING, MOST_SHOWN_ALIKE
from wherewhat.protocols import CodeModel, Pictures
from wherewhat.visualization import inline, tiles

_FEWEST_FOR_VARIANCE = 8
_USUAL_SHARE = 0.9
_CANDIDATES = 4


@dataclass(frozen=True)
class Fidelity:
    """How well real pictures are redrawn from their codes."""

    explained: float
    """1 − squared error / the pixels' variance: 0 for drawing the mean picture every time."""
    psnr: float
    is_held_out: bool


@dataclass(frozen=True)
class Examples:
    pictures: Pictures
    rows: np.ndarray
    """N rows of `pictures`, in random order."""
    codes: Tensor
    """N×d: what the encoder reads from them."""

    @classmethod
    def of(
        cls, model: CodeModel, pictures: Pictures, pool: np.ndarray, count: int, seed: int
    ) -> "Examples":
        rows = pool[some_rows(len(pool), count, seed)]
        return cls(pictures, rows, torch.from_numpy(Encodings(model, pictures)(rows)).float())

    def tiles(self, chosen: np.ndarray | slice) -> np.ndarray:
        return tiles.as_tiles(self.pictures.images(self.rows[chosen]), inline.LARGEST_TILE)

    def fidelity(self, model: CodeModel, count: int, is_held_out: bool) -> Fidelity | None:
        """Of the first `count`. None where the pictures are too few or too alike to tell."""
        if (count := min(count, len(self.rows))) < _FEWEST_FOR_VARIANCE:
            return None
        error, total, squares = 0.0, torch.zeros((), dtype=torch.float64), 0.0
        with measuring():
            for part in slices(count, batch_for(self.pictures.resolution, model.device)):
                real = self.pictures.images(self.rows[part]).double()
                drawn = require_finite(model.generate(self.codes[part]))
                if drawn.shape != real.shape:
                    return None
                error += float((drawn - real).square().mean()) * len(real) / count
                squares += float(real.square().mean()) * len(real) / count
                total = total + real.sum(0)
        variance = (squares - float((total / count).square().mean())) * count / (count - 1)
        if variance < 1e-8:
            return None
        psnr = -10 * math.log10(max(error, 1e-10))
        return Fidelity(max(1 - error / variance, 0), psnr, is_held_out)

    def typical_codes(self, count: int) -> Tensor:
        """The rows whose codes, and above all the first, lie nearest 0: they have room to move."""
        squares = self.codes.square()
        distances = squares[:, :LEADING].mean(1) + squares.mean(1)
        nearest = distances.argsort(stable=True)[: _CANDIDATES * count].numpy()
        # The very nearest are often pale, and a change shows badly on them.
        contrast = self.tiles(nearest).std(axis=(1, 2)).mean(axis=1)
        return self.codes[nearest[np.argsort(-contrast, kind="stable")[:count]]]

    @cached_property
    def usual(self) -> np.ndarray:
        """Among many codes, a few odd pictures would stand at the ends of nearly all."""
        count, dim = self.codes.shape
        if dim <= MOST_SHOWN_ALIKE:
            return np.arange(count)
        return self.codes.norm(dim=1).argsort(stable=True)[: round(count * _USUAL_SHARE)].numpy()

    def ends(self, code: int, count: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The `count` tiles lowest in a code and the `count` highest, each rising."""
        values = self.codes[self.usual, code]
        if len(values) < 2 * count or values.min() == values.max():
            return None
        order = self.usual[values.argsort(stable=True).numpy()]
        return self.tiles(order[:count]), self.tiles(order[-count:])


def some_rows(total: int, count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).choice(total, min(total, count), replace=False)
