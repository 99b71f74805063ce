"""The [1, 3, 3, 1] low-pass filter around every change of size."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_TAPS = (1.0, 3.0, 3.0, 1.0)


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
