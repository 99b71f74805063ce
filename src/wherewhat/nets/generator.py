"""The trunk of a generator G(c, z) that is built from a list of layers."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.nets.code_layers import (
    AdaIN,
    CodeLayer,
    MaskedLayer,
    SoftmaxMasks,
    SpatialConstriction,
)
from wherewhat.nets.layer_list import LayerList
from wherewhat.nets.layers import Conv, Deconv, NoisyConv, ResConv, ShuffleConv
from wherewhat.nets.rows import FINISHING_KINDS, Row
from wherewhat.nets.summary import LayerSummary, summarize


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
