"""Whether a set of N×C×R×R pictures shows an object that moves, and one that turns."""

import torch
from torch import Tensor

from wherewhat.nets import placement
from wherewhat.nets.turning import best_turns, rings_of, turned

_LEFT_AFTER_CENTRING = 0.75
_LEFT_AFTER_TURNING = 0.6
_ROUNDS = 4


def object_moves(images: Tensor) -> bool:
    """True if the pictures grow clearly more alike once what stands out in each is centred."""
    ink = (images - images.median(0).values).square().sum(1)
    places = torch.arange(images.shape[2]) - (images.shape[2] - 1) / 2
    centres = torch.stack([ink.sum(2) @ places, ink.sum(1) @ places], dim=1)
    shifts = -(centres / ink.sum((1, 2)).clamp_min(1e-9)[:, None]).round().long()
    centred = torch.stack([x.roll(s, (1, 2)) for x, s in zip(images, shifts.tolist(), strict=True)])
    return _variance(centred) < _LEFT_AFTER_CENTRING * _variance(images)


def object_turns(images: Tensor) -> bool:
    """True if the centred objects grow clearly more alike once each is turned to fit the rest."""
    centred = placement.undo_dials(images, placement.measure_dials(images))
    rings, upright = rings_of(centred), centred[:1]
    for _ in range(_ROUNDS):
        upright = turned(centred, -best_turns(rings, rings_of(upright).mean(0)))
    return _variance(upright) < _LEFT_AFTER_TURNING * _variance(centred)


def _variance(images: Tensor) -> float:
    return float(images.var(0, correction=0).sum())
