"""The settings that a run takes from its pictures and its device, once, at its start."""

from typing import Any

import torch
from torch.nn import functional

from wherewhat.config.schema import MOST_AUTOMATIC_STARTS, Config
from wherewhat.data import Dataset
from wherewhat.workflows.run.pose import object_moves, object_turns

_SAMPLE = 512
_SIDE = 32
_CUDA_WIDTH = 4
_WIDER_FROM_RESOLUTION = 128
_SHARE_FOR_STARTS = 0.45
# Rough rates at 32 px. A measured one would make the same command train another model each time.
_CPU_KIMG_PER_MINUTE = 60
_CUDA_KIMG_PER_MINUTE = 200

AUTOMATIC = ("generator.paint", "generator.turn", "generator.place", "width", "dials.starts")


def automatic_settings(config: Config, pictures: Dataset, device: torch.device) -> dict[str, Any]:
    """A value for each of the AUTOMATIC settings that is "auto"."""
    settled: dict[str, Any] = {}
    generator = config.generator
    if generator.paint == "auto":
        settled["generator.paint"] = config.has_dials and config.data.channels == 3
    if "auto" in (generator.place, generator.turn):
        rows = torch.randperm(len(pictures), generator=torch.Generator().manual_seed(0))[:_SAMPLE]
        small = [functional.adaptive_avg_pool2d(pictures.images(r), _SIDE) for r in rows.split(32)]
        sample = torch.cat(small)
        placed = object_moves(sample) if generator.place == "auto" else generator.place
        settled["generator.place"] = placed
        if generator.turn == "auto":
            settled["generator.turn"] = config.has_dials and placed and object_turns(sample)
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
