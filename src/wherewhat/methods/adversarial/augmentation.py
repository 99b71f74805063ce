"""Our addition for small sets: D sees real and fake pictures alike through random changes.

The changes are differentiable (Zhao et al. 2020), and each is skipped for some pictures, so that G
cannot pass a change off as its own (Karras et al. 2020). Q never sees them: they are the factors.
"""

import torch
from torch import Tensor

from wherewhat.methods.draws import Draws

CHANCE = 0.7
_FURTHEST_SHIFT = 1 / 8
_HOLE_SIDE = 1 / 2


def augment(images: Tensor, draws: Draws) -> Tensor:
    """Recolour, shift and cut a hole in N×C×R×R pictures in [−1, 1]. What is lost becomes 0."""
    uniform = torch.special.ndtr(draws.normal(10))
    recoloured, shifted, holed = (uniform[:, :3] < CHANCE).T[..., None]
    amounts = uniform[:, 3:] * 2 - 1
    images = _recolour(images.float(), amounts[:, :3] * recoloured)
    images = _shift(images, amounts[:, 3:5] * shifted * _FURTHEST_SHIFT)
    return _cut_hole(images, amounts[:, 5:], holed)


def _recolour(images: Tensor, amounts: Tensor) -> Tensor:
    brightness, saturation, contrast = amounts.T[..., None, None, None]
    images = images + saturation * (images - images.mean(1, keepdim=True))
    images = images + contrast / 2 * (images - images.mean((1, 2, 3), keepdim=True))
    return images + brightness / 2


def _shift(images: Tensor, shares: Tensor) -> Tensor:
    """By whole pixels: N×2 shares of the side, down and right."""
    side = images.shape[2]
    sources = torch.arange(side, device=images.device) - (shares[..., None] * side).round().long()
    inside = (sources >= 0) & (sources < side)
    rows, columns = sources.clamp(0, side - 1).unbind(1)
    moved = images.gather(2, rows[:, None, :, None].expand_as(images))
    moved = moved.gather(3, columns[:, None, None, :].expand_as(images))
    return moved * _crossing(inside)


def _cut_hole(images: Tensor, centres: Tensor, chosen: Tensor) -> Tensor:
    """Around N×2 centres, where the picture spans −1 to 1."""
    places = torch.linspace(-1, 1, images.shape[2], device=images.device)
    return images * ~_crossing(
        ((places - centres[..., None]).abs() < _HOLE_SIDE) & chosen[..., None]
    )


def _crossing(lines: Tensor) -> Tensor:
    """From N×2×R chosen rows and columns, the N×1×R×R pixels that lie in both."""
    return lines[:, :1, :, None] & lines[:, 1:, None, :]
