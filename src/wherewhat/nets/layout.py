"""How a picture of any size is cut into the cells that the networks work on."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

_CELLS_ACROSS = 16
_OVERVIEW_PATCH = 4


@dataclass(frozen=True)
class Layout:
    channels: int
    height: int
    width: int

    @property
    def patch(self) -> int:
        """Pixels across a cell: the power of two that gives about 16×16 cells."""
        side = math.sqrt(self.height * self.width)
        return 2 ** max(round(math.log2(side / _CELLS_ACROSS)), 0)

    @property
    def zoom(self) -> int:
        """How many times larger the picture is than its overview, of about 64 px."""
        return max(self.patch // _OVERVIEW_PATCH, 1)

    def cells(self, merged: int = 1) -> tuple[int, int]:
        """Rows and columns of cells, with `merged`×`merged` of them counted as one."""
        side = self.patch * merged
        return math.ceil(self.height / side), math.ceil(self.width / side)

    def padded(self, images: Tensor, merged: int = 1) -> Tensor:
        """With the last row and column repeated, to fill whole cells."""
        side = self.patch * merged
        extra = (0, -self.width % side, 0, -self.height % side)
        return functional.pad(images, extra, mode="replicate") if any(extra) else images

    def overview(self, images: Tensor) -> Tensor:
        padded = self.padded(images)
        return padded if self.zoom == 1 else functional.avg_pool2d(padded, self.zoom)


def centre_weights(like: Tensor, power: float = 1.0) -> Tensor:
    """H×W weights with a mean of 1, for maps …×H×W. The subject is seldom at the border."""
    rows, columns = (
        ((torch.arange(count, device=like.device) + 0.5) * (math.pi / count)).sin()
        for count in like.shape[-2:]
    )
    weights = (rows[:, None] * columns) ** power
    return weights / weights.mean()
