"""Adam for small parameters, and Muon (Jordan et al. 2024) for weight matrices.

Muon steps equally far in every direction of a matrix's gradient, so faint factors are learned
about as early as strong ones. torch's own takes no convolutions, and computes in bfloat16.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

_SMALLEST_SIDE = 16
_SMALLEST_SIDE_IN_BFLOAT16 = 100  # Smaller products are faster in float32.
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5


def orthogonalized(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalized(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    if x.device.type != "cpu" or x.dtype == torch.bfloat16:
        # The shorter way below would amplify bfloat16's rounding, and that of a GPU's fast float32.
        return newton_schulz(x)
    gram = x @ x.T
    steps = [_step(gram)]
    for _ in range(_ITERATIONS - 1):
        gram = steps[-1] @ gram @ steps[-1]
        steps.append(_step(gram))
    return torch.linalg.multi_dot([*reversed(steps), x])


def newton_schulz(x: Tensor) -> Tensor:
    for _ in range(_ITERATIONS):
        x = _step(x @ x.T) @ x
    return x


def _step(gram: Tensor) -> Tensor:
    constant, linear, quadratic = _NEWTON_SCHULZ
    step = torch.addmm(gram, gram, gram, beta=linear, alpha=quadratic)
    step.diagonal().add_(constant)
    return step


def is_matrix(weight: Tensor) -> bool:
    return min(len(weight), weight[0].numel()) >= _SMALLEST_SIDE


class Muon(torch.optim.Adam):
    """Either rule moves a typical entry by about the learning rate."""

    def __init__(
        self,
        parameters: Sequence[nn.Parameter],
        matrices: Sequence[nn.Parameter],
        rate: float,
        bfloat16: bool = False,
    ) -> None:
        super().__init__(parameters, rate, betas=(0.9, 0.99), fused=True)
        self._matrices, self._bfloat16 = matrices, bfloat16

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate, (kept, _) = self.param_groups[0]["lr"], self.param_groups[0]["betas"]
        for weight in self._matrices:
            gradient, weight.grad = weight.grad, None  # Adam skips a weight without one.
            assert gradient is not None
            state = self.state[weight]
            if not state:
                state |= {"step": torch.zeros(()), "exp_avg": torch.zeros_like(weight)}
            ahead = gradient.lerp(state["exp_avg"].lerp_(gradient, 1 - kept), kept).flatten(1)
            size = rate * max(ahead.shape) ** 0.5
            if self._bfloat16 and min(ahead.shape) >= _SMALLEST_SIDE_IN_BFLOAT16:
                ahead = ahead.bfloat16()
            weight.sub_(orthogonalized(ahead).reshape(weight.shape), alpha=size)
        return super().step(closure)
