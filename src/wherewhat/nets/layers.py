"""StyleGAN2's layers: weights stored as N(0, 1) and scaled by 1/√fan_in at run time.

Leaky ReLU commutes with a positive factor, so every gain goes into the weights and the bias,
and the activation is a single in-place pass over the features.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.nets.resample import LowPass

LEAK = 0.2
ACTIVATION_GAIN = math.sqrt(2)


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
