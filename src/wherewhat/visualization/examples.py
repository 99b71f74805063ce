"""Real pictures with their codes, and the ones to show along a code."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from wherewhat.data.dataset import Dataset
from wherewhat.metrics.labelled import Encodings
from wherewhat.metrics.many_codes import LEADING, MOST_SHOWN_ALIKE
from wherewhat.protocols import CodeModel
from wherewhat.visualization import inline, tiles

_USUAL_SHARE = 0.9
_CANDIDATES = 4
_MOST_ENCODED_EXACTLY, _CALIBRATION_PICTURES = 256, 24
# Beyond these lie damaged files and strays, which say little about the control.
_SHOWN_QUANTILES = (0.01, 0.99)


def random_rows(total: int, count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).choice(total, min(total, count), replace=False)


def accelerated_for(model: CodeModel, pictures: Dataset) -> CodeModel:
    """The model to encode these pictures with: if they are many, a faster and less exact one."""
    if len(pictures) <= _MOST_ENCODED_EXACTLY:
        return model
    return model.accelerated(pictures.images(random_rows(len(pictures), _CALIBRATION_PICTURES, 0)))


@dataclass(frozen=True)
class Examples:
    """An example is known by its index in `rows` and `codes`."""

    pictures: Dataset
    rows: np.ndarray
    """N rows of `pictures`, in random order."""
    codes: Tensor
    """N×d: what the encoder reads from them."""
    control_count: int

    @classmethod
    def sample(cls, model: CodeModel, pictures: Dataset, count: int, seed: int) -> "Examples":
        rows = random_rows(len(pictures), count, seed)
        codes = torch.from_numpy(Encodings(model, pictures)(rows)).float()
        return cls(pictures, rows, codes, model.control_count)

    @property
    def controls(self) -> np.ndarray:
        return self.codes[:, : self.control_count].numpy()

    def images(self, chosen: np.ndarray | slice) -> Tensor:
        return self.pictures.images(self.rows[chosen])

    def tiles(self, chosen: np.ndarray | slice) -> np.ndarray:
        return tiles.as_tiles(self.images(chosen), inline.LARGEST_TILE)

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

    def ends(self, code: int, count: int) -> list[np.ndarray]:
        """The `count` examples lowest in a code and the highest, each rising; or neither."""
        values = self.codes[self.usual, code]
        if len(values) < 2 * count or values.min() == values.max():
            return []
        order = self.usual[values.argsort(stable=True).numpy()]
        return [order[:count], order[-count:]]

    def along(self, control: int, steps: int, depth: int) -> np.ndarray:
        """depth×steps examples, or as many as there are, at even steps of a control's value.

        Of those near a step, the most ordinary in the other controls are taken, so that this one
        is what differs from step to step.
        """
        values = self.controls[:, control]
        steps = min(steps, len(values))
        depth = min(depth, len(values) // steps)
        unusual = np.square(self.controls).sum(1) - np.square(values)
        # Among few pictures, a wide choice would reach into the next step.
        choice = int(np.clip(len(values) // (8 * steps), depth, _CANDIDATES * depth))
        low, high = np.quantile(values, _SHOWN_QUANTILES)
        targets = np.linspace(low, high, steps)
        chosen: list[int] = []
        for target in sorted(targets, key=lambda target: -abs(target - targets.mean())):
            free = np.setdiff1d(np.arange(len(values)), chosen)
            near = free[np.argsort(np.abs(values[free] - target), kind="stable")[:choice]]
            chosen += near[np.argsort(unusual[near], kind="stable")[:depth]].tolist()
        return np.array(sorted(chosen, key=values.__getitem__)).reshape(steps, depth).T
