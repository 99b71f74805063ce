"""The generator G(c, z), built from a list of rows."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from wherewhat.nets import placement
from wherewhat.nets.architecture import GanArchitecture
from wherewhat.nets.code_layers import (
    AdaIN,
    CodeLayer,
    MaskedLayer,
    SoftmaxMasks,
    SpatialConstriction,
)
from wherewhat.nets.dials import Dials, angles_of
from wherewhat.nets.layers import Conv, Deconv, NoisyConv, ResConv, ShuffleConv
from wherewhat.nets.paint import Paint
from wherewhat.nets.placement import Placement
from wherewhat.nets.rows import FINISHING_KINDS, Row
from wherewhat.nets.summary import LayerSummary, summarize
from wherewhat.nets.turning import turned


class Generator(nn.Module):
    """Maps N×d codes and a noise plane per `noise_sizes` to images around [−1, 1]."""

    def __init__(self, architecture: GanArchitecture) -> None:
        super().__init__()
        first, *rows = (row for row in architecture.rows if row.kind not in FINISHING_KINDS)
        shuffle, paint, turn, place = map(architecture.row, FINISHING_KINDS)
        width, size = first.width or 1, architecture.const_size
        self.const = nn.Parameter(torch.randn(1, width, size, size))
        self.squash_codes = architecture.squash_codes
        self.layers = nn.ModuleList()
        self.noise_sizes: list[int] = []
        self.has_mask: list[bool] = []
        self.summary = [LayerSummary(str(first), (width, size, size), self.const.numel())]
        for row in rows:
            layers = _build(row, width, size, axes=1 + architecture.dials)
            width, size = row.width or width, int(size * 2.0**row.doublings)
            self.layers.extend(layers)
            self.noise_sizes += [size for layer in layers if isinstance(layer, NoisyConv)]
            self.has_mask += [isinstance(layers[-1], MaskedLayer)] * row.codes
            self.summary.append(summarize(str(row), (width, size, size), *layers))
        channels, side = architecture.channels, architecture.resolution
        planes = channels + (paint.codes if paint else 0)
        self.to_image = (
            ShuffleConv(width, planes) if shuffle else Conv(width, planes, 1, activate=False)
        )
        self.summary.append(summarize(str(shuffle or "Image"), (planes, side, side), self.to_image))
        self.paint = Paint(channels, paint.codes) if paint else None
        self.placement = Placement() if place and not architecture.dials else None
        self.pose_codes = architecture.pose_codes
        self.paint_codes = slice(len(self.has_mask), architecture.latent_dim - self.pose_codes)
        shape = (channels, side, side)
        for last, layer in ((paint, self.paint), (turn, None), (place, self.placement)):
            if last:
                self.has_mask += [last is paint] * last.codes
                self.summary.append(summarize(str(last), shape, *filter(None, [layer])))

    def forward(
        self, codes: Tensor, noise: Sequence[Tensor] = (), changed: Sequence[int] = ()
    ) -> Tensor:
        """Each noise plane is N×1×R×R, or 1×1×R×R for all.

        `changed`, ascending, promises that row i of the second half of the batch differs from
        row i of the first in that code alone. The layers before that code then run once for both.
        """
        inputs = self._inputs(codes)
        for _, x in self._walk(inputs, noise, changed):
            features = x
        images = self.to_image(features)
        if self.paint is not None:
            images = self.paint(images, inputs[:, self.paint_codes])
        return self._move(_branch(images, codes.shape[0] - len(changed), len(changed)), inputs)

    def masks(self, codes: Tensor, noise: Sequence[Tensor] = ()) -> list[Tensor]:
        """One N×n×R×R tensor per masked layer, in the order of the codes."""
        masks = []
        for layer, x in self._walk(self._inputs(codes), noise, ()):
            if isinstance(layer, MaskedLayer):
                masks.append(layer.masks(x))
            elif layer is self.to_image and self.paint is not None:
                masks.append(self.paint.shares(layer(x))[:, 1:])
        return masks

    def placed(self, x: Tensor, codes: Tensor) -> Tensor:
        """Pictures or masks, moved as the codes ask, if the generator has a placement."""
        return self._move(x, self._inputs(codes))

    def _inputs(self, codes: Tensor) -> Tensor:
        """The codes as the layers take them."""
        return squash(codes) if self.squash_codes else codes

    def _move(self, x: Tensor, inputs: Tensor) -> Tensor:
        return x if self.placement is None else self.placement(x, inputs[:, -placement.CODES :])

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


class DialGenerator(Generator):
    """Each code turns a dial. In place of codes it also takes their N×d×2 directions."""

    def __init__(self, architecture: GanArchitecture) -> None:
        super().__init__(architecture)
        self.dials = Dials(architecture.latent_dim)

    def _inputs(self, codes: Tensor) -> Tensor:
        return codes if codes.dim() == 3 else self.dials.directions(codes)

    def _move(self, x: Tensor, inputs: Tensor) -> Tensor:
        if not self.pose_codes:
            return x
        angles = angles_of(inputs[:, -self.pose_codes :])
        if self.pose_codes > placement.CODES:
            x = turned(x, angles[:, 0])
        return placement.apply_dials(x, angles[:, -placement.CODES :])


def squash(codes: Tensor) -> Tensor:
    """Our addition: map N(0, 1) to the uniform distribution of the same variance.

    A normal prior looks alike from every direction; a box has axes for the factors to follow.
    """
    return (codes / math.sqrt(2)).erf() * math.sqrt(3)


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
