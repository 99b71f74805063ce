"""The settings that a run takes from its pictures and its device, once, at its start."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.config.schema import MOST_AUTOMATIC_STARTS, Config
from wherewhat.data import Dataset

_SAMPLE = 512
_SIDE = 32
_MOST_VARIANCE_LEFT = 0.75
_CUDA_WIDTH = 4
_WIDER_FROM_RESOLUTION = 128
_SHARE_FOR_STARTS = 0.45
# Rough rates at 32 px. A measured one would make the same command train another model each time.
_CPU_KIMG_PER_MINUTE = 60
_CUDA_KIMG_PER_MINUTE = 200

AUTOMATIC = ("generator.place", "width", "dials.starts")


def automatic_settings(config: Config, pictures: Dataset, device: torch.device) -> dict[str, Any]:
    """A value for each of the AUTOMATIC settings that is "auto"."""
    settled: dict[str, Any] = {}
    if config.generator.place == "auto":
        rows = torch.randperm(len(pictures), generator=torch.Generator().manual_seed(0))[:_SAMPLE]
        small = [functional.adaptive_avg_pool2d(pictures.images(r), _SIDE) for r in rows.split(32)]
        settled["generator.place"] = object_moves(torch.cat(small))
    if config.width == "auto":
        large = config.data.resolution >= _WIDER_FROM_RESOLUTION
        settled["width"] = _CUDA_WIDTH if device.type == "cuda" else 1 + large
    if config.has_dials and config.dials.starts == "auto":
        kimg = _likely_kimg(config, settled.get("width", config.width), device)
        fitting = int(kimg * _SHARE_FOR_STARTS / config.dials.start_kimg)
        settled["dials.starts"] = min(max(fitting, 1), MOST_AUTOMATIC_STARTS)
    return settled


def _likely_kimg(config: Config, width: int, device: torch.device) -> float:
    if config.training.minutes is None:
        return config.training.kimg or 0
    rate = _CUDA_KIMG_PER_MINUTE if device.type == "cuda" else _CPU_KIMG_PER_MINUTE / width**2
    return config.training.minutes * rate * _SIDE / config.data.resolution


def object_moves(images: Tensor) -> bool:
    """Whether N×C×R×R pictures grow clearly more alike once what stands out in each is centred."""
    ink = (images - images.median(0).values).square().sum(1)
    places = torch.arange(images.shape[2]) - (images.shape[2] - 1) / 2
    centres = torch.stack([ink.sum(2) @ places, ink.sum(1) @ places], dim=1)
    shifts = -(centres / ink.sum((1, 2)).clamp_min(1e-9)[:, None]).round().long()
    centred = torch.stack([x.roll(s, (1, 2)) for x, s in zip(images, shifts.tolist(), strict=True)])
    before, after = (x.var(0, correction=0).sum() for x in (images, centred))
    return bool(after < _MOST_VARIANCE_LEFT * before)
