"""Minimising a function of an orthogonal matrix, and the two functions that choose the controls."""

from collections.abc import Callable

import torch
from torch import Tensor

_MOMENTUM = 0.9
_FIRST_ANGLE = 0.015
# Rounds off |x| at zero, in squared deviations.
_SMOOTHING = 0.3
_SKEW_WEIGHT = 0.3
_NORMAL_MEAN = 1.02716  # of √(x² + 0.3)


def energies(grams: Tensor, directions: Tensor) -> Tensor:
    """rᵀ Aₚ r for each place's Gram matrix Aₚ and each column r, as directions × rows × columns.

    The matrices are symmetric, so the gradient needs no second product with them.
    """
    half = ((grams @ directions.detach()) * directions).sum(2).permute(2, 0, 1)
    return 2 * half - half.detach()


def spread(grams: Tensor, rotation: Tensor) -> Tensor:
    """The mean over places p and codes i of √(rᵢᵀ Aₚ rᵢ).

    The sum of the squares is the same for every rotation. The sum of the roots is least where
    each code acts in few places, and each place has few codes.
    """
    return (energies(grams, rotation).clamp_min(0) + 1e-6).sqrt().mean()


def non_gaussianity(codes: Tensor) -> Tensor:
    """ICA's contrast: how far each code's mean |c| is from that of a standard normal.

    It is lower for something rare, such as glasses, and higher for something that half of the
    pictures have, such as a smile. That side has less room, so it counts double. What a fifth of
    the pictures have falls between the two, and shows only in a robust measure of skew.
    """
    excess = (codes.square() + _SMOOTHING).sqrt().mean(0) - _NORMAL_MEAN
    skew = (codes * (-codes.square() / 2).exp()).mean(0).abs()
    return (torch.maximum(-excess, 2 * excess) + _SKEW_WEIGHT * skew).mean()


@torch.enable_grad()
def best_rotation(loss: Callable[[Tensor], Tensor], start: Tensor, steps: int) -> Tensor:
    """Descent with momentum along R·exp(A), for skew A. The steps shrink in the second half."""
    rotation, velocity = start, torch.zeros_like(start)
    for step in range(steps):
        rotation = rotation.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(loss(rotation), rotation)
        rotation = rotation.detach()
        skew = rotation.T @ gradient - gradient.T @ rotation
        velocity = _MOMENTUM * velocity + skew / (skew.norm() + 1e-20)
        angle = _FIRST_ANGLE * len(start) ** 0.5 * min(2 * (1 - step / steps), 1)
        rotation = rotation @ torch.matrix_exp(-angle * velocity)
    return rotation
