"""Adam for small parameters, and Muon (Jordan et al. 2024) for weight matrices.

Muon steps equally far in every direction of a matrix's gradient, so faint factors are learned
about as early as strong ones. torch's own takes no convolutions, and computes in bfloat16.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

_SMALLEST_SIDE = 16
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_STAGES_IN_BFLOAT16 = (2, 2, 1)


def orthogonalized(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalized(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    # The shorter way amplifies rounding, too much for a GPU's fast float32. In bfloat16 a third
    # step on one Gram matrix can lift a singular value past 1.26, from where the steps diverge.
    if x.device.type != "cpu":
        return newton_schulz(x)
    if x.dtype == torch.bfloat16:
        return reduce(_on_the_gram, _STAGES_IN_BFLOAT16, x)
    return _on_the_gram(x, _ITERATIONS)


def _on_the_gram(x: Tensor, iterations: int) -> Tensor:
    """The same steps with only two products as large as x."""
    gram = (x @ x.T).to(torch.promote_types(x.dtype, torch.float32))
    whole = step = _step(gram)
    for _ in range(iterations - 1):
        gram = step @ gram @ step
        whole = (step := _step(gram)) @ whole
    return whole.to(x.dtype) @ x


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
            ahead = gradient.lerp(state["exp_avg"].lerp_(gradient, 1 - kept), kept)
            if self._bfloat16:
                ahead = ahead.bfloat16()
            # With the channels last, as they lie in memory. The columns' order does not matter.
            rows = ahead.movedim(1, -1)
            size = rate * max(len(rows), rows[0].numel()) ** 0.5
            update = orthogonalized(rows.flatten(1)).reshape(rows.shape)
            weight.sub_(update.movedim(-1, 1), alpha=size)
        return super().step(closure)
