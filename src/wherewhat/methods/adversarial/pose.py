"""Whether a set of N×C×R×R pictures shows an object that moves or turns."""

import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.methods.pictures import TrainingPictures
from wherewhat.nets import placement
from wherewhat.nets.dials.turning import best_turns, rings_of, turned

# The share of the variance that may be left once the pose is undone.
_LEFT_AFTER_CENTRING, _LEFT_AFTER_TURNING = 0.75, 0.6
_ROUNDS = 4
_SAMPLE = 512
_SIDE = 32


def small_sample(pictures: TrainingPictures) -> Tensor:
    rows = torch.randperm(len(pictures), generator=torch.Generator().manual_seed(0))[:_SAMPLE]
    return torch.cat(
        [functional.adaptive_avg_pool2d(pictures.images(some), _SIDE) for some in rows.split(32)]
    )


def object_moves(images: Tensor) -> bool:
    """True if the pictures grow clearly more alike once what stands out in each is centred."""
    ink = (images - images.median(0).values).square().sum(1)
    places = torch.arange(images.shape[2]) - (images.shape[2] - 1) / 2
    centres = torch.stack([ink.sum(2) @ places, ink.sum(1) @ places], dim=1)
    shifts = -(centres / ink.sum((1, 2)).clamp_min(1e-9)[:, None]).round().long()
    centred = torch.stack([x.roll(s, (1, 2)) for x, s in zip(images, shifts.tolist(), strict=True)])
    return _total_variance(centred) < _LEFT_AFTER_CENTRING * _total_variance(images)


def object_turns(images: Tensor) -> bool:
    """True if the centred objects grow clearly more alike once each is turned to fit the rest."""
    centred = placement.undo_dials(images, placement.measure_dials(images))
    rings, upright = rings_of(centred), centred[:1]
    for _ in range(_ROUNDS):
        upright = turned(centred, -best_turns(rings, rings_of(upright).mean(0)))
    return _total_variance(upright) < _LEFT_AFTER_TURNING * _total_variance(centred)


def _total_variance(images: Tensor) -> float:
    return float(images.var(0, correction=0).sum())
