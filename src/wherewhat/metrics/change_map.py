"""Where in the picture each code acts, and locality: how much of that lies inside its mask."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch import Tensor

from wherewhat.metrics.base import Job, Measurement, Metric
from wherewhat.metrics.batches import batch_size_of, require_finite
from wherewhat.metrics.many_codes import ENDS_OVER_RESAMPLING, MOST_SHOWN_ALIKE
from wherewhat.metrics.tpl import job_length, job_settings
from wherewhat.priors import sample_prior
from wherewhat.progress import progress_bar
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)

_LIVE_SHARE_OF_LARGEST = 0.1
VISIBLE_CHANGE = 0.04  # 10 of 255 levels


@torch.no_grad()
def pixel_changes(
    model: CodeModel, codes: Sequence[int], draws: int, seed: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Draw c from the prior, resample each of `codes` in turn, and compare the pictures.

    Yields batches: the B×d codes c, and B×n×H×W squared changes, averaged over the channels.
    """
    generator = torch.Generator().manual_seed(seed)
    starts = sample_prior(model.prior, draws, model.latent_dim, generator)
    others = sample_prior(model.prior, draws, model.latent_dim, generator)
    batch = batch_size_of(model)
    with progress_bar("changes", draws * len(codes)) as bar:
        for start, other in zip(starts.split(batch), others.split(batch), strict=True):
            before = model.generate(start)
            squared = []
            for code in codes:
                moved = start.clone()
                moved[:, code] = other[:, code]
                squared.append((model.generate(moved) - before).square().mean(dim=1))
                bar.advance(len(start))
            yield start, require_finite(torch.stack(squared, dim=1))


def change_maps(model: CodeModel, *, draws: int = 64, seed: int = 0) -> np.ndarray:
    """controls×H×W: E[(G(c′) − G(c))²] at each pixel, where c′ is c with one control resampled."""
    batches = pixel_changes(model, range(model.control_count), draws, seed)
    total = sum(squared.sum(dim=0).numpy() for _, squared in batches)
    return np.asarray(total) / draws


def live_codes(active: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """The codes worth showing: those active by TPL, and those that change many pixels.

    Beside a code that jumps between outlines, a smooth change of colour can have almost no TPL.
    Among many codes the small ones are dwarfed in both, so there any visible change counts.
    """
    change = maps.mean((1, 2))
    changing = change >= _LIVE_SHARE_OF_LARGEST * change.max()
    if len(maps) > MOST_SHOWN_ALIKE:
        changing |= ENDS_OVER_RESAMPLING * np.sqrt(maps.max((1, 2))) >= VISIBLE_CHANGE
    return active | (active.any() & changing)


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
        return Locality(())
    inside, total, area = torch.zeros(3, len(codes), dtype=torch.float64)
    for starts, squared in pixel_changes(model, codes, draws, seed):
        masks = model.masks(starts)[:, codes]
        region = masks >= masks.amax(dim=(2, 3), keepdim=True) / 2
        inside += (squared * region).sum(dim=(0, 2, 3))
        total += squared.sum(dim=(0, 2, 3))
        area += region.float().mean(dim=(2, 3)).sum(dim=0)
    shares = (inside / total).nan_to_num(0.0)
    entries = map(CodeLocality, codes, shares.tolist(), (area / draws).tolist())
    return Locality(tuple(entries))


def _measure(job: Job) -> Measurement:
    active = job_length(job).active
    found = locality(job.model, active, draws=job.sizes.locality_draws, seed=job.seed)
    if not found.per_code:
        logger.warning("No masked code is active, so there is no locality to measure.")
    settings = job_settings(job) | {"locality_draws": job.sizes.locality_draws}
    return Measurement(found.scores, settings, {"per_code": list(map(asdict, found.per_code))})


LOCALITY = Metric("locality", ("generator", "masks", "distance"), _measure)
