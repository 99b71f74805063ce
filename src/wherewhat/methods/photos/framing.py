"""Deciding from the pictures whether the subject has a backdrop, a fixed place and an upright."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.nets.photos.pose import Pose, PoseFinder, corner_pixels

# A pixel within this distance of the backdrop's colour, in [−1, 1], belongs to it.
_BACKDROP_CONTRAST = 0.15
_PLAIN_CORNERS = 0.8
_UPRIGHT = 0.15
# The length of the mean of the long axes, as unit vectors at twice their angle.
_AGREEING_AXES = 0.3
# The spread of the subject's centre, over the subject's own size.
_WANDERING = 0.6
_FEWEST_PICTURES, _CELLS = 32, 8


def has_backdrop(images: Tensor) -> bool:
    """Whether nearly all corners have one colour."""
    pixels = corner_pixels(images).flatten(0, 1)
    contrast = (pixels - pixels.median(0).values).square().mean(1).sqrt()
    return bool((contrast < _BACKDROP_CONTRAST).float().mean() > _PLAIN_CORNERS)


def pose_of(images: Tensor) -> Literal["fixed", "moving", "turning"]:
    """For pictures in [−1, 1] of a subject on a plain backdrop."""
    if len(images) < _FEWEST_PICTURES:
        return "fixed"
    finder = PoseFinder(*images.shape[1:])
    finder.fit(images)
    moments = finder(images)
    agreement = (2j * moments.angle).exp().mean().abs()
    zeros = torch.zeros(len(images))
    centred = Pose(moments.x, moments.y, zeros, zeros).undo(images, finder.backdrop)
    if agreement < _AGREEING_AXES and _uprightness(centred) < _UPRIGHT:
        return "turning"
    spread = (moments.x.var() + moments.y.var()).sqrt()
    return "moving" if spread > _WANDERING * moments.log_size.median().exp() else "fixed"


def _uprightness(centred: Tensor) -> float:
    """How far the mean picture is from its turned copy, as a share of the pictures' variance."""
    side = min(centred.shape[2:])
    top, left = ((length - side) // 2 for length in centred.shape[2:])
    squares = centred[..., top : top + side, left : left + side].mean(1, True)
    layouts, shares = _layout(squares), []
    for turns in (1, 2):
        differences = layouts - _layout(squares.rot90(turns, (2, 3)))
        # Two halves agree only in what is no accident of the sample.
        shares.append(differences[::2].mean(0) @ differences[1::2].mean(0))
    return float(max(shares) / (layouts.var(0).sum() + 1e-6))


def _layout(grey: Tensor) -> Tensor:
    """The brightness of each cell, and how much more it changes across than down."""
    down, across = torch.gradient(grey, dim=(2, 3))
    maps = torch.cat([grey, across.abs() - down.abs()], dim=1)
    return functional.adaptive_avg_pool2d(maps, _CELLS).flatten(1)
