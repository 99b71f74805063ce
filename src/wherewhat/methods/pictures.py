"""The training pictures as a method sees them."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from wherewhat.protocols import Pictures

_CHUNK = 64


class TrainingPictures:
    """Pixels alone, so that labels cannot reach training. Held-out pictures are not among them.

    `images(indices)` gives N×C×H×W in [0, 1], and `pixels(indices)` N×H×W×C in uint8.
    """

    def __init__(self, pictures: Pictures) -> None:
        self.resolution, self.channels = pictures.resolution, pictures.channels
        self.images, self.pixels = pictures.images, pictures.pixels
        self._count = len(pictures)

    def __len__(self) -> int:
        return self._count


class PictureSample:
    """At most `count` of the pictures, in a shuffled order that depends on no seed."""

    def __init__(self, pictures: TrainingPictures, count: int, is_mirrored: bool = False) -> None:
        self.pictures, self._is_mirrored = pictures, is_mirrored
        self.rows = np.random.default_rng(0).permutation(len(pictures))[:count]

    def __len__(self) -> int:
        return len(self.rows)

    def images(self, positions: slice | np.ndarray) -> Tensor:
        """In [−1, 1]."""
        images = self.pictures.images(self.rows[positions]) * 2 - 1
        return images.flip(3) if self._is_mirrored else images

    def mirrored(self) -> "PictureSample":
        return PictureSample(self.pictures, len(self), not self._is_mirrored)


def sampled(pictures: TrainingPictures, count: int, seed: int) -> Iterator[Tensor]:
    """Up to `count` different pictures in [−1, 1], a few at a time."""
    order = torch.randperm(len(pictures), generator=torch.Generator().manual_seed(seed))
    return (pictures.images(rows) * 2 - 1 for rows in order[:count].split(_CHUNK))
