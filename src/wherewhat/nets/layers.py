"""StyleGAN2's layers: weights stored as N(0, 1) and scaled by 1/√fan_in at run time.

Leaky ReLU commutes with a positive factor, so every gain goes into the weights and the bias,
and the activation is a single in-place pass over the features.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

LEAK = 0.2
ACTIVATION_GAIN = math.sqrt(2)

# The low-pass filter around every change of size.
_TAPS = (1.0, 3.0, 3.0, 1.0)


class _Scaled(nn.Module):
    def __init__(self, shape: tuple[int, ...], activate: bool, bias: bool, gain: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(shape))
        self.bias = nn.Parameter(torch.zeros(shape[0])) if bias else None
        self.activate = activate
        self.gain = gain * (ACTIVATION_GAIN if activate else 1.0)
        self.weight_gain = self.gain / math.sqrt(math.prod(shape[1:]))

    def scaled(self) -> tuple[Tensor, Tensor | None]:
        return self.weight * self.weight_gain, None if self.bias is None else self.bias * self.gain

    def finish(self, x: Tensor) -> Tensor:
        return functional.leaky_relu_(x, LEAK) if self.activate else x


class Dense(_Scaled):
    def __init__(self, inputs: int, outputs: int, activate: bool = True, bias: bool = True) -> None:
        super().__init__((outputs, inputs), activate, bias, gain=1.0)

    def forward(self, x: Tensor) -> Tensor:
        return self.finish(functional.linear(x, *self.scaled()))


class Conv(_Scaled):
    """Convolution, bias and activation. `resample` is "id", "up" or "down", low-pass filtered."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 3,
        resample: str = "id",
        activate: bool = True,
        bias: bool = True,
        gain: float = 1.0,
    ) -> None:
        super().__init__((outputs, inputs, kernel, kernel), activate, bias, gain)
        self.kernel, self.resample = kernel, resample
        if resample == "up":
            self.low_pass = LowPass(outputs, padding=1, gain=4.0)
        elif resample == "down":
            # A 1×1 convolution reads one position in four, so the filter computes only those.
            self.low_pass = LowPass(inputs, 1, stride=2) if kernel == 1 else LowPass(inputs, 2)

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self.scaled()
        if self.resample == "up":
            x = self.low_pass(functional.conv_transpose2d(x, weight.transpose(0, 1), stride=2))
            x = x if bias is None else x.add_(bias.view(-1, 1, 1))
        elif self.resample == "down":
            x = functional.conv2d(self.low_pass(x), weight, bias, stride=min(self.kernel, 2))
        else:
            x = functional.conv2d(x, weight, bias, padding=self.kernel // 2)
        return self.finish(x)


class StridedConv(_Scaled):
    """An unfiltered 4×4 convolution that halves the size."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__((outputs, inputs, 4, 4), activate=True, bias=True, gain=1.0)

    def forward(self, x: Tensor) -> Tensor:
        return self.finish(functional.conv2d(x, *self.scaled(), stride=2, padding=1))


class Deconv(_Scaled):
    """An unfiltered 4×4 transposed convolution that doubles the size."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__((outputs, inputs, 2, 2), activate=True, bias=True, gain=1.0)
        # Each output pixel sees 2×2 inputs. Equal weights for all four leave no checkerboard.
        taps = self.weight.detach().transpose(0, 1)
        self.weight = nn.Parameter(taps.repeat_interleave(2, 2).repeat_interleave(2, 3))

    def forward(self, x: Tensor) -> Tensor:
        return self.finish(functional.conv_transpose2d(x, *self.scaled(), stride=2, padding=1))


class ShuffleConv(_Scaled):
    """A linear 3×3 convolution that gives each position 2×2 pixels, which start out equal."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__((4 * outputs, inputs, 3, 3), activate=False, bias=True, gain=0.3)
        self.weight = nn.Parameter(self.weight.detach()[:outputs].repeat_interleave(4, 0))

    def forward(self, x: Tensor) -> Tensor:
        return functional.pixel_shuffle(functional.conv2d(x, *self.scaled(), padding=1), 2)


class NoisyConv(_Scaled):
    """A 3×3 convolution that adds one noise plane, N×1×H×W, times a learned scalar."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__((outputs, inputs, 3, 3), activate=True, bias=True, gain=1.0)
        self.strength = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor, noise: Tensor) -> Tensor:
        x = functional.conv2d(x, *self.scaled(), padding=1)
        return self.finish(x.add_((noise * (self.strength * self.gain)).to(x.dtype)))


class ResConv(nn.Module):
    """`count` convolutions, plus one skip around them all."""

    def __init__(self, inputs: int, outputs: int, count: int, resample: str) -> None:
        super().__init__()
        widths = [inputs] + [outputs] * (count - 1)
        self.main = nn.Sequential(*(Conv(width, outputs, 3, resample) for width in widths))
        self.skip = Conv(inputs, outputs, 1)
        self.factor = 2**count if resample == "up" else 1

    def forward(self, x: Tensor) -> Tensor:
        # Nearest-neighbour enlarging commutes with the skip's layer, which is cheaper before it.
        skip = self.skip(x)
        if self.factor > 1:
            skip = functional.interpolate(skip, scale_factor=self.factor)
        return self.main(x) + skip


class LowPass(nn.Module):
    """Filter each channel with the outer product of the taps, scaled to sum to `gain`."""

    kernel: Tensor

    def __init__(self, channels: int, padding: int, stride: int = 1, gain: float = 1.0) -> None:
        super().__init__()
        taps = torch.tensor(_TAPS) / sum(_TAPS)
        kernel = (torch.outer(taps, taps) * gain).repeat(channels, 1, 1, 1)
        self.register_buffer("kernel", kernel, persistent=False)
        self.padding, self.stride = padding, stride

    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad and not torch.compiler.is_compiling():
            return _Filter.apply(x, self.kernel, self.padding, self.stride, False)
        return _filter(x, self.kernel, self.padding, self.stride, adjoint=False)


def _filter(x: Tensor, kernel: Tensor, padding: int, stride: int, adjoint: bool) -> Tensor:
    # Under autocast a gradient may have another type than the input had.
    kernel, groups = kernel.to(x.dtype), kernel.shape[0]
    if not adjoint:
        return functional.conv2d(x, kernel, None, stride, padding, groups=groups)
    if stride == 1:
        # The taps are symmetric, so the adjoint is the same filter with the opposite padding.
        return functional.conv2d(x, kernel, None, 1, len(_TAPS) - 1 - padding, groups=groups)
    return functional.conv_transpose2d(x, kernel, None, stride, padding, groups=groups)


class _Filter(torch.autograd.Function):
    """A fixed filter whose gradient is its adjoint, to any order.

    Autograd's own rule keeps the input, and for R1 differentiates it one channel at a time.
    """

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, kernel: Tensor, padding: int, stride: int, adjoint: bool
    ) -> Tensor:
        ctx.arguments = (kernel, padding, stride, not adjoint)
        return _filter(x, kernel, padding, stride, adjoint)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None, None]:
        return _Filter.apply(gradient, *ctx.arguments), None, None, None, None
