"""Small linear filters over the last two axes, as matrix products, which every device has."""

from functools import lru_cache

import torch
from torch import Tensor

_LUMA = (0.299, 0.587, 0.114)
# Each a Gaussian's width, as a share of the side, and its weight.
_FILL_SCALES = ((1 / 32, 1.0), (1 / 12, 0.1), (1 / 4, 0.003))


def blurred(images: Tensor, sigma: float) -> Tensor:
    """A Gaussian mean. At the border it is that of the pixels that there are."""
    rows, columns = (_gaussian(length, sigma).to(images) for length in images.shape[-2:])
    return rows @ images @ columns.T


def inpainted(image: Tensor, known: Tensor) -> Tensor:
    """Each pixel as the mean of the nearest known ones (normalised convolution)."""
    weighted = torch.cat([image * known, known])
    side = image[0].numel() ** 0.5
    sums = torch.stack([w * blurred(weighted, side * share) for share, w in _FILL_SCALES]).sum(0)
    return (sums[:-1] + 1e-7 * image) / (sums[-1:] + 1e-7)


def averaged(images: Tensor, height: int, width: int) -> Tensor:
    """Adaptive average pooling. Apple's GPUs lack torch's own for sizes that do not divide."""
    rows, columns = _bins(images.shape[-2], height), _bins(images.shape[-1], width)
    return rows.to(images) @ images @ columns.to(images).T


def within(images: Tensor, side: int) -> Tensor:
    """Shrunk, if need be, to about as many pixels as a square of this side has."""
    height, width = images.shape[-2:]
    if (scale := side / (height * width) ** 0.5) > 0.9:
        return images
    return resampled(images, max(round(height * scale), 1), max(round(width * scale), 1))


def resampled(images: Tensor, height: int, width: int) -> Tensor:
    """Bicubic, and anti-aliased where it shrinks."""
    if images.shape[-2:] == (height, width):
        return images
    rows, columns = _cubic(images.shape[-2], height), _cubic(images.shape[-1], width)
    return rows.to(images) @ images @ columns.to(images).T


def cubic_weights(pixels: Tensor, start: float, end: float, count: int) -> Tensor:
    """len(pixels)×count: each pixel's Catmull-Rom weights on `count` cells from start to end."""
    scale = count / (end - start)
    places = ((pixels + 0.5 - start) * scale - 0.5).clamp(0, count - 1)
    gap = (places[:, None] - torch.arange(count)).abs() / max(scale, 1)
    near = (1.5 * gap - 2.5) * gap**2 + 1
    far = ((2.5 - 0.5 * gap) * gap - 4) * gap + 2
    weights = torch.where(gap < 1, near, far * (gap < 2))
    return weights / weights.sum(1, keepdim=True)


def slopes(images: Tensor) -> tuple[Tensor, Tensor]:
    """Central differences, across and down."""
    rows, columns = (_differences(length).to(images) for length in images.shape[-2:])
    return images @ columns.T, rows @ images


def smoothstep(values: Tensor, low: float | Tensor, high: float | Tensor) -> Tensor:
    """0 at `low` and 1 at `high`, with a smooth rise between them."""
    share = ((values - low) / (high - low)).clamp(0, 1)
    return share.square() * (3 - 2 * share)


def luma(image: Tensor) -> Tensor:
    """1×H×W, from grey or RGB."""
    return image if len(image) == 1 else torch.tensordot(torch.tensor([_LUMA]), image, 1)


def pair(across: float, down: float) -> Tensor:
    """2×1×1, to go with 2×H×W points."""
    return torch.tensor([across, down])[:, None, None]


def size_of(images: Tensor) -> Tensor:
    """The width and the height, as a `pair`."""
    return pair(images.shape[-1], images.shape[-2])


def pixel_centres(height: int, width: int) -> Tensor:
    """2×H×W: across and down, from the top left corner."""
    x, y = torch.meshgrid(torch.arange(width) + 0.5, torch.arange(height) + 0.5, indexing="xy")
    return torch.stack([x, y])


@lru_cache(maxsize=32)
def _cubic(before: int, after: int) -> Tensor:
    return cubic_weights(torch.arange(after), 0, after, before)


@lru_cache(maxsize=64)
def _gaussian(length: int, sigma: float) -> Tensor:
    gap = (torch.arange(length)[:, None] - torch.arange(length)).abs() / sigma
    # Cut off, so that what lies far away adds exactly nothing.
    weights = (-gap.clamp_max(3).square() / 2).exp() * (gap < 3)
    return weights / weights.sum(1, keepdim=True)


def _bins(before: int, after: int) -> Tensor:
    bins, places = torch.arange(after)[:, None], torch.arange(before)
    inside = (places >= bins * before // after) & (places * after < (bins + 1) * before)
    return inside / inside.sum(1, keepdim=True)


def _differences(length: int) -> Tensor:
    places, eye = torch.arange(length), torch.eye(length)
    return (eye[(places + 1).clamp_max(length - 1)] - eye[(places - 1).clamp_min(0)]) / 2
