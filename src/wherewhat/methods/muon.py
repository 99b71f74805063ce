"""Muon (Jordan et al. 2024) for weight matrices, and Adam for all other parameters.

Muon steps equally far in every direction of a matrix's gradient, so faint factors are learned
about as early as strong ones. torch's own takes no convolutions, and computes in bfloat16.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

_SMALLEST_SIDE = 16
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
# In bfloat16 a third step on one Gram matrix can lift a singular value past 1.26, and diverge.
_STAGES_IN_BFLOAT16 = (2, 2, 1)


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
        self._bfloat16 = bfloat16
        # A GPU waits on its kernel launches, so it takes matrices in batches, by their shorter
        # side. A CPU is faster with one matrix at a time, which stays in its cache.
        batches: dict[int, list[Tensor]] = defaultdict(list)
        for index, weight in enumerate(matrices):
            batches[index if weight.is_cpu else _shorter_side(weight)].append(weight)
        self._batches = list(batches.values())

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate, (beta, _) = self.param_groups[0]["lr"], self.param_groups[0]["betas"]
        for weights in self._batches:
            gradients = [_take_gradient(weight) for weight in weights]
            momenta = [self._momentum(weight) for weight in weights]
            torch._foreach_lerp_(momenta, gradients, 1 - beta)
            # With the channels last, as they lie in memory. The columns' order does not matter.
            nesterov_grads = [
                g.movedim(1, -1) for g in torch._foreach_lerp(gradients, momenta, beta)
            ]
            updates = self._orthogonalized([grad.flatten(1) for grad in nesterov_grads])
            for weight, grad, update in zip(weights, nesterov_grads, updates, strict=True):
                size = rate * max(update.shape) ** 0.5
                weight.sub_(update.reshape(grad.shape).movedim(-1, 1), alpha=size)
        return super().step(closure)

    def _momentum(self, weight: Tensor) -> Tensor:
        state = self.state[weight]
        if not state:
            state |= {"step": torch.zeros(()), "exp_avg": torch.zeros_like(weight)}
        return state["exp_avg"]

    def _orthogonalized(self, matrices: list[Tensor]) -> list[Tensor]:
        dtype = torch.bfloat16 if self._bfloat16 else matrices[0].dtype
        if matrices[0].is_cpu:
            return [orthogonalized(matrix.to(dtype)) for matrix in matrices]
        return orthogonalized_batch(matrices, dtype)


def is_matrix(weight: Tensor) -> bool:
    """Whether a weight is large enough in both directions for Muon."""
    return _shorter_side(weight) >= _SMALLEST_SIDE


def orthogonalized(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz steps.

    The steps are taken on the Gram matrix, which amplifies rounding too much for a GPU's TF32.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalized(matrix.T).T
    stages = _STAGES_IN_BFLOAT16 if matrix.dtype == torch.bfloat16 else (_ITERATIONS,)
    return reduce(_steps_on_gram, stages, matrix / (matrix.norm() + 1e-12))


def orthogonalized_batch(matrices: Sequence[Tensor], dtype: torch.dtype) -> list[Tensor]:
    """The same by plain steps, for matrices with one shorter side. Zero padding changes nothing."""
    is_wide = [matrix.shape[0] < matrix.shape[1] for matrix in matrices]
    tall = [matrix.T if wide else matrix for matrix, wide in zip(matrices, is_wide, strict=True)]
    x = pad_sequence(tall, batch_first=True).mT
    x = newton_schulz((x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype))
    unpadded = [result[:, : len(matrix)] for result, matrix in zip(x, tall, strict=True)]
    return [result if wide else result.T for result, wide in zip(unpadded, is_wide, strict=True)]


def newton_schulz(x: Tensor) -> Tensor:
    """For a wide matrix, or a batch of them, with a norm of at most 1."""
    for _ in range(_ITERATIONS):
        x = _polynomial(x @ x.mT) @ x
    return x


def _steps_on_gram(x: Tensor, iterations: int) -> Tensor:
    """Several steps with only two products as large as x."""
    gram = (x @ x.T).to(torch.promote_types(x.dtype, torch.float32))
    whole = step = _polynomial(gram)
    for _ in range(iterations - 1):
        gram = step @ gram @ step
        whole = (step := _polynomial(gram)) @ whole
    return whole.to(x.dtype) @ x


def _polynomial(gram: Tensor) -> Tensor:
    """One step multiplies x by this polynomial of its Gram matrix, or of each in a batch."""
    constant, linear, quadratic = _NEWTON_SCHULZ
    add_product = torch.addmm if gram.ndim == 2 else torch.baddbmm
    step = add_product(gram, gram, gram, beta=linear, alpha=quadratic)
    step.diagonal(dim1=-2, dim2=-1).add_(constant)
    return step


def _shorter_side(weight: Tensor) -> int:
    return min(len(weight), weight.numel() // len(weight))


def _take_gradient(weight: Tensor) -> Tensor:
    """Adam then skips the weight, which has no gradient left."""
    gradient, weight.grad = weight.grad, None
    assert gradient is not None
    return gradient
