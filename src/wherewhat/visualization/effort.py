"""How much a report measures and generates. Costlier pictures, and more codes, get fewer draws."""

from dataclasses import dataclass, replace

import torch

from wherewhat.metrics.batches import generated_side
from wherewhat.metrics.many_codes import LEADING, has_many_codes
from wherewhat.protocols import CodeModel

# For one picture of every code. Above this, even the sizes for large pictures take a CPU minutes.
_MOST_CPU_FLOPS = 50e9


@dataclass(frozen=True)
class Effort:
    """At these defaults TPL, locality and the scores are those of a default `evaluate`."""

    tpl_points: int = 50
    tpl_draws: int = 10
    map_draws: int = 256
    mask_draws: int = 256
    symptom_draws: int = 256
    peak_draws: int = 32
    """Of those, the ones in which each code is resampled."""
    reconstructions: int = 256
    real_rows: int = 2_000
    """Searched for the real pictures at each code's ends."""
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
    mask_draws=32,
    symptom_draws=32,
    labelled_rows=5_000,
    rotation_points=8,
    rotation_draws=1,
)
_LARGE = replace(
    _MEDIUM,
    tpl_points=13,
    tpl_draws=2,
    map_draws=16,
    mask_draws=16,
    symptom_draws=16,
    reconstructions=64,
    real_rows=500,
    labelled_rows=2_000,
    rotation_pairs=1,
)
# The draws for TPL and maps are those for 100 codes.
_MANY = replace(
    _MEDIUM,
    tpl_points=9,
    tpl_draws=2,
    map_draws=16,
    mask_draws=8,
    symptom_draws=256,
    peak_draws=6,
    labelled_rows=10_000,
    rotation_points=6,
    starts=3,
)
_MANY_MEDIUM = replace(
    _MANY,
    tpl_points=7,
    tpl_draws=1,
    map_draws=6,
    mask_draws=4,
    symptom_draws=64,
    peak_draws=3,
    reconstructions=128,
    real_rows=1_000,
    labelled_rows=3_000,
    rotation_pairs=1,
)
_MANY_LARGE = replace(
    _MANY_MEDIUM,
    tpl_points=5,
    map_draws=3,
    mask_draws=2,
    symptom_draws=16,
    reconstructions=64,
    real_rows=300,
    labelled_rows=1_000,
    rotation_points=5,
    frames=9,
)
GLANCE = Effort(
    tpl_points=5,
    tpl_draws=1,
    map_draws=2,
    mask_draws=2,
    symptom_draws=2,
    reconstructions=16,
    real_rows=100,
    labelled_rows=500,
    rotation_pairs=0,
    samples=16,
    starts=1,
    frames=9,
)


def effort_for(model: CodeModel) -> Effort:
    """By the size of the model's pictures, their cost, and the number of its codes."""
    side = generated_side(model)
    many = has_many_codes(model) or model.photographic
    if side > 64 and model.device.type == "cpu":
        codes = LEADING if many else model.latent_dim
        if _flops(model) * codes > _MOST_CPU_FLOPS:
            return GLANCE
    if not many:
        return Effort() if side <= 64 else _MEDIUM if side <= 128 else _LARGE
    effort = _MANY if side <= 64 else _MANY_MEDIUM if side <= 128 else _MANY_LARGE
    if model.photographic:
        # Its codes differ so much in strength that a coarse curve shows only that.
        effort = replace(effort, rotation_pairs=0)
    # About as many pictures in all for 500 codes as for 100, until single draws are left.
    share = 100 / model.latent_dim
    return replace(
        effort,
        tpl_draws=max(round(effort.tpl_draws * share), 1),
        map_draws=min(max(round(effort.map_draws * share), 2), 32),
    )


def _flops(model: CodeModel) -> int:
    """Of one picture. Counting rather than timing keeps the report repeatable."""
    from torch.utils.flop_counter import FlopCounterMode  # slow to import

    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model.generate(torch.zeros(1, model.latent_dim))
    return counter.get_total_flops()
