"""The layers through which codes enter the generator.

Features are N×C×R×R. Codes are N×n, or N×n×2 for a layer with `axes` = 2: the directions of dials.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.nets.layers import Conv, Dense

_EPSILON = 1e-8
# As shares of the side.
_STRIPS_SPAN, _STRIPS_LENGTH, _EDGE_BLUR = 0.9, 0.45, 0.06


def normalize(x: Tensor) -> Tensor:
    """x̂: zero mean and unit variance over space, per sample and channel."""
    if x.is_mps:  # Its own normalisation loses a variance as small as this epsilon.
        centred = x - x.mean((2, 3), keepdim=True)
        return centred * (centred.square().mean((2, 3), keepdim=True) + _EPSILON).rsqrt()
    return functional.group_norm(x, x.shape[1], eps=_EPSILON)


class CodeLayer(nn.Module):
    """Code i scales x̂ by 1 + s_i and shifts it by b_i, both affine in c_i."""

    def __init__(self, width: int, count: int, axes: int = 1) -> None:
        super().__init__()
        self.count, self.axes = count, axes
        self.style_weight = nn.Parameter(torch.randn(count * axes, 2, width))


class AdaIN(CodeLayer):
    """y = x̂ · (1 + s) + b everywhere, with s and b from all the layer's codes together."""

    def __init__(self, width: int, count: int, axes: int = 1) -> None:
        super().__init__(width, count, axes)
        self.style_bias = nn.Parameter(torch.zeros(2, width))

    def forward(self, x: Tensor, codes: Tensor) -> Tensor:
        bias, weight = self.style_bias.flatten(), self.style_weight.flatten(1)
        style = torch.addmm(bias, codes.flatten(1), weight, alpha=1 / math.sqrt(self.count))
        scale, shift = style.view(-1, 2, x.shape[1], 1, 1).unbind(1)
        return torch.addcmul(shift, normalize(x), scale + 1).to(x.dtype)


class MaskedLayer(CodeLayer):
    """For each code in turn, x ← x · (1 − M_i) + (x̂ · (1 + s_i) + b_i) · M_i, in closed form:

        y = x · Π_i (1 − M_i) + x̂ · Σ_i w_i (1 + s_i) + Σ_i w_i b_i
        w_i = M_i · Π_{j>i} (1 − M_j)

    Masks and their sums stay in float32 whatever the features' type.
    """

    def __init__(self, width: int, count: int, axes: int = 1) -> None:
        super().__init__(width, count, axes)
        self.style_bias = nn.Parameter(torch.zeros(count, 2, width))

    def masks(self, x: Tensor) -> Tensor:
        """N×n×R×R, in [0, 1]."""
        raise NotImplementedError

    def forward(self, x: Tensor, codes: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return self._blend(x.to(self.style_weight.dtype), codes).to(x.dtype)

    def _blend(self, x: Tensor, codes: Tensor) -> Tensor:
        masks = self.masks(x)
        style: Tensor = self.style_bias
        for axis in range(self.axes):
            along = codes.flatten(1)[:, axis :: self.axes, None, None]
            style = torch.addcmul(style, along, self.style_weight[axis :: self.axes])
        scale, shift = style.unbind(2)
        if self.count == 1:
            styled = torch.addcmul(shift.mT[..., None], normalize(x), (scale + 1).mT[..., None])
            return torch.lerp(x, styled, masks)
        weights, untouched = _visible_shares(masks.flatten(2))
        features, normalized = (t.permute(0, 2, 3, 1).flatten(1, 2) for t in (x, normalize(x)))
        y = torch.baddbmm(features * untouched[..., None], weights, shift)
        y = y.addcmul_(normalized, weights @ (scale + 1))
        return y.unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)


def _visible_shares(masks: Tensor) -> tuple[Tensor, Tensor]:
    """From N×n×P masks: the w_i as N×P×n, and Π_i (1 − M_i) as N×P."""
    *earlier, last = masks.unbind(1)
    shares, untouched = [last], 1 - last
    for mask in reversed(earlier):
        shares.insert(0, mask * untouched)
        untouched = untouched - shares[0]
    return torch.stack(shares, dim=2), untouched


class SpatialConstriction(MaskedLayer):
    """Each mask is the mean of J soft rectangles, placed by the features' average over space."""

    gate_bias: Tensor | None

    def __init__(self, width: int, count: int, rectangles: int, size: int, axes: int = 1) -> None:
        super().__init__(width, count, axes)
        self.gate_shape = (count, rectangles, 2, 2, size)
        self.gates = Dense(width, math.prod(self.gate_shape), activate=False, bias=False)
        self.register_buffer("gate_bias", None)

    @torch.no_grad()
    def spread(self, upright: bool) -> None:
        """Our addition: start the masks as strips, side by side. The gates can still move them."""
        count, rectangles, _, _, size = self.gate_shape
        middles = 0.5 + _STRIPS_SPAN * ((torch.arange(count) + 0.5) / count - 0.5)
        across = middles[:, None] + torch.tensor([-0.75, 0.75]) * _STRIPS_SPAN / count
        along = (0.5 + torch.tensor([-0.5, 0.5]) * _STRIPS_LENGTH).expand(count, 2)
        edges = torch.stack([along, across] if upright else [across, along], dim=1)[:, None]
        edges = edges + _EDGE_BLUR / 2 * torch.randn(count, rectangles, 2, 2)
        distances = torch.arange(size) / size - edges[..., None]
        self.gate_bias = (-0.5 * (distances / _EDGE_BLUR).square()).flatten()
        self.gates.weight.mul_(0.1)

    def masks(self, x: Tensor) -> Tensor:
        logits = self.gates(x.mean((2, 3)))
        if self.gate_bias is not None:
            logits = logits + self.gate_bias
        logits = logits.unflatten(1, self.gate_shape)
        starts, ends = logits.softmax(-1).cumsum(-1).unbind(4)
        rows, columns = (starts * (1 - ends)).unbind(3)
        return rows.mT @ columns / self.gate_shape[1]


class SoftmaxMasks(MaskedLayer):
    """Each mask is a softmax over all positions of a 3×3 convolution of the features."""

    def __init__(self, width: int, count: int, axes: int = 1) -> None:
        super().__init__(width, count, axes)
        self.attention = Conv(width, count, activate=False, bias=False)

    def masks(self, x: Tensor) -> Tensor:
        return self.attention(x).flatten(2).softmax(-1).unflatten(2, x.shape[2:])
