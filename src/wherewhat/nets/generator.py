"""A generator G(c, z) that is written as a list of layers: its architecture, and its trunk."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.errors import SettingsError
from wherewhat.nets.architecture import MAX_RESOLUTION, Architecture, LayerSummary, summarize
from wherewhat.nets.code_layers import (
    AdaIN,
    CodeLayer,
    MaskedLayer,
    SoftmaxMasks,
    SpatialConstriction,
)
from wherewhat.nets.critic import CriticShape
from wherewhat.nets.layers import Conv, Deconv, NoisyConv, ResConv, ShuffleConv
from wherewhat.nets.rows import FINISHING_KINDS, Row, parse_rows


class LayerList(Architecture):
    resolution: int = Field(ge=4, le=MAX_RESOLUTION)
    layers: list[str]
    recognizer: CriticShape | None

    @property
    def rows(self) -> list[Row]:
        return parse_rows(self.layers)

    @property
    def latent_dim(self) -> int:
        return sum(row.codes for row in self.rows)

    @property
    def pose_codes(self) -> int:
        """How many of the last codes turn, move and resize the finished picture."""
        return sum(row.codes for row in self.rows if row.kind in ("Turn", "Place"))

    def row(self, kind: str) -> Row | None:
        return next((row for row in self.rows if row.kind == kind), None)

    @property
    def const_size(self) -> int:
        return self.resolution >> sum(row.doublings for row in self.rows)

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        rows = self.rows
        if [index for index, row in enumerate(rows) if row.kind == "Const"] != [0]:
            raise SettingsError("A generator's layers start with its one Const, as in Const:64.")
        kinds = [row.kind for row in rows]
        finishing = [kind for kind in FINISHING_KINDS if kind in kinds]
        if kinds != [kind for kind in kinds if kind not in finishing] + finishing:
            raise SettingsError(
                "Shuffle, Paint, Turn and Place finish the picture, "
                "so each comes once, and last, in that order."
            )
        if "Turn" in kinds and "Place" not in kinds:
            raise SettingsError("Turn needs a Place after it, which finds the centre of the turn.")
        if not self.latent_dim:
            raise SettingsError("A generator needs a layer that takes codes, such as SC-2-1.")
        doublings = sum(row.doublings for row in rows)
        if doublings < 0 or self.resolution % 2**doublings:
            raise SettingsError(
                f"Layers that double the size {doublings} times cannot make {self.resolution} px."
            )
        size = float(self.const_size)
        for row in rows:
            size *= 2.0**row.doublings
            if size % 1 or not 2 <= size <= MAX_RESOLUTION:
                raise SettingsError(f"The layer {row} would work at a size of {size:g} px.")
        return self


class LayeredGenerator(nn.Module, ABC):
    """Maps N×d codes and a noise plane per `noise_shapes` to images around [−1, 1]."""

    def __init__(self, architecture: LayerList, axes: int = 1, extra_planes: int = 0) -> None:
        super().__init__()
        first, *rows = (row for row in architecture.rows if row.kind not in FINISHING_KINDS)
        width, size = first.width or 1, architecture.const_size
        self.const = nn.Parameter(torch.randn(1, width, size, size))
        self.layers = nn.ModuleList()
        self.noise_shapes: list[tuple[int, int, int]] = []
        self.has_mask: list[bool] = []
        self.summary = [LayerSummary(str(first), (width, size, size), self.const.numel())]
        for row in rows:
            layers = _build(row, width, size, axes)
            width, size = row.width or width, int(size * 2.0**row.doublings)
            self.layers.extend(layers)
            self.noise_shapes += [
                (1, size, size) for layer in layers if isinstance(layer, NoisyConv)
            ]
            self.has_mask += [isinstance(layers[-1], MaskedLayer)] * row.codes
            self.summary.append(summarize(str(row), (width, size, size), *layers))
        channels, side = architecture.channels, architecture.resolution
        planes, shuffle = channels + extra_planes, architecture.row("Shuffle")
        self.to_image = (
            ShuffleConv(width, planes) if shuffle else Conv(width, planes, 1, activate=False)
        )
        self.summary.append(summarize(str(shuffle or "Image"), (planes, side, side), self.to_image))
        self._image_shape = (channels, side, side)

    def _add_finishing(self, row: Row, *modules: nn.Module, masked: bool = False) -> None:
        self.has_mask += [masked] * row.codes
        self.summary.append(summarize(str(row), self._image_shape, *modules))

    def forward(
        self, codes: Tensor, noise: Sequence[Tensor] = (), changed: Sequence[int] = ()
    ) -> Tensor:
        """Each noise plane is N×1×R×R, or 1×1×R×R for all.

        `changed`, ascending, says that row i of the second half of the batch differs from
        row i of the first in that code alone. The layers before that code then run once for both.
        """
        inputs = self._inputs(codes)
        for _, x in self._walk(inputs, noise, changed):
            features = x
        images = self._colour(self.to_image(features), inputs)
        return self._move(_branch(images, codes.shape[0] - len(changed), len(changed)), inputs)

    def masks(self, codes: Tensor, noise: Sequence[Tensor] = ()) -> Tensor:
        inputs, size = self._inputs(codes), self._image_shape[1:]
        found = (self._masks_of(layer, x) for layer, x in self._walk(inputs, noise, ()))
        large = [functional.interpolate(m, size, mode="bilinear") for m in found if m is not None]
        masks = codes.new_ones(len(codes), len(self.has_mask), *size)
        masks[:, self.has_mask] = self._move(torch.cat(large, dim=1), inputs)
        return masks

    def _masks_of(self, layer: nn.Module, x: Tensor) -> Tensor | None:
        return layer.masks(x) if isinstance(layer, MaskedLayer) else None

    def _colour(self, planes: Tensor, inputs: Tensor) -> Tensor:
        """The picture, from the planes of `to_image`."""
        return planes

    @abstractmethod
    def _inputs(self, codes: Tensor) -> Tensor:
        """The codes as the layers take them."""

    @abstractmethod
    def _move(self, x: Tensor, inputs: Tensor) -> Tensor:
        """Pictures or masks, in the pose that the codes ask for."""

    def _walk(
        self, codes: Tensor, noise: Sequence[Tensor], changed: Sequence[int]
    ) -> Iterator[tuple[nn.Module, Tensor]]:
        """Yield each layer with its input, and last `to_image` with its own."""
        originals = codes.shape[0] - len(changed)
        planes = iter(noise)
        x: Tensor = self.const
        same_for_all, codes_used = True, 0
        for layer in self.layers:
            if same_for_all and isinstance(layer, CodeLayer | NoisyConv):
                x = x.expand(originals, -1, -1, -1).contiguous(memory_format=torch.channels_last)
                same_for_all = False
            arguments = []
            if isinstance(layer, CodeLayer):
                codes_used += layer.count
                if changed:
                    x = _branch(x, originals, twins=bisect_left(changed, codes_used))
                arguments.append(codes[: x.shape[0], codes_used - layer.count : codes_used])
            elif isinstance(layer, NoisyConv):
                arguments.append(next(planes)[: x.shape[0]])
            yield layer, x
            x = layer(x, *arguments)
        yield self.to_image, x


def _branch(x: Tensor, originals: int, twins: int) -> Tensor:
    """Append copies of the original rows until x holds that many twins."""
    present = x.shape[0] - originals
    return torch.cat([x, x[present:twins]]) if twins > present else x


def _build(row: Row, inputs: int, size: int, axes: int) -> list[nn.Module]:
    width = row.width or inputs
    widths = [inputs] + [width] * (row.count - 1)
    if row.kind == "Conv":
        return [Conv(before, width, 3, row.resample) for before in widths]
    if row.kind == "Deconv":
        return [Deconv(before, width) for before in widths]
    if row.kind == "ResConv":
        return [ResConv(inputs, width, row.count, row.resample)]
    if row.kind == "Noise":
        return [NoisyConv(before, width) for before in widths]
    widen: list[nn.Module] = [Conv(inputs, width)] if width != inputs else []
    if row.kind == "SC":
        return [*widen, SpatialConstriction(width, row.count, row.rectangles, size, axes)]
    return [*widen, (AdaIN if row.kind == "AdaIN" else SoftmaxMasks)(width, row.count, axes)]
