"""The training pictures as a method sees them."""

from collections.abc import Iterator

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


def sampled(pictures: TrainingPictures, count: int, seed: int) -> Iterator[Tensor]:
    """Up to `count` different pictures in [−1, 1], a few at a time."""
    order = torch.randperm(len(pictures), generator=torch.Generator().manual_seed(seed))
    return (pictures.images(rows) * 2 - 1 for rows in order[:count].split(_CHUNK))
