"""Where in the picture each code acts, measured from the pixels alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wherewhat.metrics.batches import batch_for, generated_side, require_finite
from wherewhat.metrics.many_codes import ENDS_OVER_RESAMPLING, MOST_SHOWN_ALIKE
from wherewhat.priors import sample_prior
from wherewhat.progress import progress_bar
from wherewhat.protocols import CodeModel

_LIVE_SHARE_OF_LARGEST = 0.1
VISIBLE_CHANGE = 0.04  # 10 of 255 levels


@dataclass(frozen=True)
class Changes:
    """What resampling single codes did to a batch of pictures."""

    starts: Tensor
    """B×d: the codes before the change."""
    squared: Tensor
    """B×n×H×W: the squared pixel change, averaged over channels, for each of the n codes."""


@torch.no_grad()
def pixel_changes(
    model: CodeModel, codes: Sequence[int], draws: int, seed: int
) -> Iterator[Changes]:
    """Draw c from the prior, resample each of `codes` in turn, and compare the pictures."""
    generator = torch.Generator().manual_seed(seed)
    starts = sample_prior(model.prior, draws, model.latent_dim, generator)
    others = sample_prior(model.prior, draws, model.latent_dim, generator)
    batch = batch_for(generated_side(model), model.device)
    with progress_bar("changes", draws * len(codes)) as bar:
        for start, other in zip(starts.split(batch), others.split(batch), strict=True):
            before = model.generate(start)
            squared = []
            for code in codes:
                moved = start.clone()
                moved[:, code] = other[:, code]
                squared.append((model.generate(moved) - before).square().mean(dim=1))
                bar.advance(len(start))
            yield Changes(start, require_finite(torch.stack(squared, dim=1)))


def change_maps(model: CodeModel, *, draws: int = 64, seed: int = 0) -> np.ndarray:
    """controls×H×W: E[(G(c′) − G(c))²] at each pixel, where c′ is c with one control resampled."""
    batches = pixel_changes(model, range(model.control_count), draws, seed)
    total = sum(changes.squared.sum(dim=0).numpy() for changes in batches)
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
