"""Locality: how much of a code's effect stays inside its mask."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import torch

from wherewhat.metrics.base import Job, Measurement, Metric
from wherewhat.metrics.change_map import pixel_changes
from wherewhat.metrics.tpl import job_length, job_settings
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CodeLocality:
    code: int
    share: float
    """The share of the code's squared pixel change that falls inside its region."""
    area: float
    """The region's share of the picture: what `share` would be for an evenly spread change."""


@dataclass(frozen=True)
class Locality:
    per_code: tuple[CodeLocality, ...]
    """One entry for each active masked code; empty when there is none."""
    draws: int

    @property
    def scores(self) -> dict[str, float]:
        """`locality` and `locality_area`, the means over the codes; empty when there is none."""
        if not self.per_code:
            return {}
        return {
            "locality": float(np.mean([entry.share for entry in self.per_code])),
            "locality_area": float(np.mean([entry.area for entry in self.per_code])),
        }


@torch.no_grad()
def locality(
    model: CodeModel, active: Sequence[bool] | np.ndarray, *, draws: int = 256, seed: int = 0
) -> Locality:
    """For each active masked code, Σ change·region / Σ change beside the mean of region.

    The change is that of `pixel_changes`. The region is where the code's mask is at least half
    its maximum; masks move with the picture, so each draw has its own. A code that changed no
    pixel has a share of 0.
    """
    codes = [code for code in np.flatnonzero(active).tolist() if model.has_mask[code]]
    if not codes:
        return Locality((), draws)
    inside, total, area = torch.zeros(3, len(codes), dtype=torch.float64)
    for changes in pixel_changes(model, codes, draws, seed):
        masks = model.masks(changes.starts)[:, codes]
        region = masks >= masks.amax(dim=(2, 3), keepdim=True) / 2
        inside += (changes.squared * region).sum(dim=(0, 2, 3))
        total += changes.squared.sum(dim=(0, 2, 3))
        area += region.float().mean(dim=(2, 3)).sum(dim=0)
    shares = (inside / total).nan_to_num(0.0)
    entries = map(CodeLocality, codes, shares.tolist(), (area / draws).tolist())
    return Locality(tuple(entries), draws)


def _measure(job: Job) -> Measurement:
    active = job_length(job).active
    found = locality(job.model, active, draws=job.sizes.locality_draws, seed=job.seed)
    if not found.per_code:
        logger.warning("No masked code is active, so there is no locality to measure.")
    settings = job_settings(job) | {"locality_draws": found.draws}
    return Measurement(found.scores, settings, {"per_code": list(map(asdict, found.per_code))})


LOCALITY = Metric("locality", ("generator", "masks", "distance"), _measure)
