"""The networks that read an image: the discriminator D and the recognizer Q."""

import math
from itertools import pairwise
from typing import Literal

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn

from wherewhat.nets.architecture import LayerSummary, Widths, summarize
from wherewhat.nets.layers import Conv, Dense, StridedConv

DEVIATION_GROUP = 4


class CriticShape(BaseModel):
    """The shape of a discriminator or recognizer.

    "residual" is the paper's, with a width for each size from the image's down to the smallest.
    "strided" is one 4×4 stride-2 convolution per width.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["residual", "strided"] = "residual"
    widths: Widths

    @property
    def halvings(self) -> int:
        return len(self.widths) - (self.kind == "residual")


class DownBlock(nn.Module):
    """(two 3×3 convolutions, the second halving + a linear 1×1 skip) / √2."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        share = math.sqrt(0.5)
        self.first = Conv(inputs, inputs)
        self.second = Conv(inputs, outputs, 3, "down", gain=share)
        self.skip = Conv(inputs, outputs, 1, "down", activate=False, bias=False, gain=share)

    def forward(self, x: Tensor) -> Tensor:
        return self.skip(x).add_(self.second(self.first(x)))


class MinibatchDeviation(nn.Module):
    """Append a channel with the mean standard deviation within each group of samples.

    Groups are consecutive rows, so that a batch can be cut between any two of them.
    """

    def __init__(self, group: int) -> None:
        super().__init__()
        self.group = group

    def forward(self, x: Tensor) -> Tensor:
        groups = x.unflatten(0, (-1, self.group)).to(torch.promote_types(x.dtype, torch.float32))
        variance = (groups - groups.mean(1, keepdim=True)).square().mean(1, keepdim=True)
        deviation = (variance + 1e-8).sqrt().mean((2, 3, 4), keepdim=True).to(x.dtype)
        plane = deviation.expand(-1, self.group, 1, *x.shape[2:]).flatten(0, 1)
        return torch.cat([x, plane], dim=1).contiguous(memory_format=torch.channels_last)


class Critic(nn.Module):
    """Maps images in [−1, 1] to N×outputs. With a `group`, it sees the minibatch deviation."""

    def __init__(
        self, shape: CriticShape, channels: int, size: int, outputs: int, group: int | None = None
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        self.summary: list[LayerSummary] = []
        widths, residual = shape.widths, shape.kind == "residual"
        if residual:
            self._add("Conv-1x1", Conv(channels, widths[0], 1), widths[0], size, size)
        name, halve = ("ResBlock-down", DownBlock) if residual else ("Conv-4x4-down", StridedConv)
        for before, after in pairwise(widths if residual else [channels, *widths]):
            size //= 2
            self._add(name, halve(before, after), after, size, size)
        width = widths[-1]
        if group:
            width += 1
            self._add("MinibatchDeviation", MinibatchDeviation(group), width, size, size)
        if residual:
            self._add("Conv-3x3", Conv(width, widths[-1]), widths[-1], size, size)
            width = widths[-1]
        hidden = min(512, 2 * widths[-1])
        self.layers.append(nn.Flatten())
        self._add("Dense", Dense(width * size * size, hidden), hidden)
        self._add("Dense", Dense(hidden, outputs, activate=False), outputs)

    def _add(self, name: str, layer: nn.Module, *shape: int) -> None:
        self.layers.append(layer)
        self.summary.append(summarize(name, shape, layer))

    def forward(self, images: Tensor) -> Tensor:
        # Unlike `contiguous`, `to` also marks a one-channel image as channels last.
        return self.layers(images.to(memory_format=torch.channels_last))
