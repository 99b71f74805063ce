"""The training pictures as a method sees them."""

import numpy as np
from torch import Tensor

from wherewhat.data.dataset import Dataset


class TrainingPictures:
    """Pixels alone, so that labels cannot reach training. Held-out pictures are not among them.

    `images(indices)` gives N×C×H×W in [0, 1], and `pixels(indices)` N×H×W×C in uint8.
    """

    def __init__(self, pictures: Dataset) -> None:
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

    def batches(self, size: int) -> list[slice]:
        return [slice(start, start + size) for start in range(0, len(self), size)]

    def mirrored(self) -> "PictureSample":
        return PictureSample(self.pictures, len(self), not self._is_mirrored)
