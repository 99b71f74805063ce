"""How much a report measures and draws. Costlier pictures get fewer draws."""

from dataclasses import dataclass, replace

import torch

from wherewhat.metrics.batches import generated_side
from wherewhat.protocols import CodeModel

# For one picture of every code. Above this, even the sizes for large pictures take a CPU minutes.
_MOST_CPU_FLOPS = 50e9


@dataclass(frozen=True)
class Effort:
    """At these defaults TPL, locality and the scores are those of a default `evaluate`."""

    tpl_points: int = 50
    tpl_draws: int = 10
    map_draws: int = 256
    labelled_rows: int = 50_000
    rotation_pairs: int = 3
    rotation_points: int = 10
    rotation_draws: int = 3
    rotation_step: int = 15
    samples: int = 32
    starts: int = 2
    frames: int = 17
    """Of an animation: a multiple of 8, plus 1, so that 9 of them make the strip."""


_MEDIUM = Effort(
    tpl_points=25,
    tpl_draws=4,
    map_draws=32,
    labelled_rows=5_000,
    rotation_points=8,
    rotation_draws=1,
)
_LARGE = replace(
    _MEDIUM, tpl_points=13, tpl_draws=2, map_draws=16, labelled_rows=2_000, rotation_pairs=1
)
GLANCE = Effort(
    tpl_points=5,
    tpl_draws=1,
    map_draws=2,
    labelled_rows=500,
    rotation_pairs=0,
    samples=16,
    starts=1,
    frames=9,
)


def effort_for(model: CodeModel) -> Effort:
    side = generated_side(model)
    if side <= 64:
        return Effort()
    if model.device.type == "cpu" and _flops(model) * model.latent_dim > _MOST_CPU_FLOPS:
        return GLANCE
    return _MEDIUM if side <= 128 else _LARGE


def _flops(model: CodeModel) -> int:
    """Of one picture. Counting rather than timing keeps the report repeatable."""
    from torch.utils.flop_counter import FlopCounterMode  # slow to import

    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model.generate(torch.zeros(1, model.latent_dim))
    return counter.get_total_flops()
