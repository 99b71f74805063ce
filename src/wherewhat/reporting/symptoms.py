"""Signs that training went wrong, measured from pixels and codes. No labels are used."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.distance import squareform
from torch import Tensor
from torch.nn import functional

from wherewhat.editing.passes import batch_size_of
from wherewhat.metrics.batches import measuring, slices
from wherewhat.metrics.change_map import pixel_changes
from wherewhat.metrics.many_codes import ENDS_OVER_RESAMPLING, has_many_codes
from wherewhat.priors import sample_prior
from wherewhat.protocols import CodeModel, Pictures
from wherewhat.visualization.examples import random_rows

_THUMBNAIL_SIDE = 32
_FEWEST_FOR_STATISTICS = 16


@dataclass(frozen=True)
class Symptoms:
    peak_change: np.ndarray
    """By code: how far resampling it moves the pixel that moves most, averaged over pictures.

    Among many codes it is scaled up to a move from end to end.
    """
    read_back: np.ndarray | None
    """By code: the squared correlation of c and Q(G(c)). None without an encoder."""
    spread: float | None
    """The mean squared distance between generated pictures, over that between real ones."""
    spacing: float | None
    """The same for the median distance to the nearest other picture: low for a few tight modes."""


def measure_symptoms(
    model: CodeModel, pictures: Pictures | None, draws: int, seed: int = 0, code_draws: int = 32
) -> Symptoms:
    """From `draws` pictures, in at most `code_draws` of which each code is resampled."""
    changes = pixel_changes(model, range(model.control_count), min(draws, code_draws), seed)
    peaks = torch.cat([batch.squared.amax((2, 3)).sqrt() for batch in changes]).mean(0).numpy()
    if has_many_codes(model):
        peaks *= ENDS_OVER_RESAMPLING
    if draws < _FEWEST_FOR_STATISTICS:
        return Symptoms(peaks, None, None, None)

    codes = sample_prior(model.prior, draws, model.latent_dim, torch.Generator().manual_seed(seed))
    batch = batch_size_of(model)
    generated, read = [], []
    with measuring():
        for part in slices(draws, batch):
            images = model.generate(codes[part])
            generated.append(_thumbnails(images))
            if model.can_encode:
                read.append(model.encode(images))
    read_back = _squared_correlations(codes, torch.cat(read))[: len(peaks)] if read else None
    if pictures is None or len(pictures) < 2:
        return Symptoms(peaks, read_back, None, None)

    # As many of each kind, since neighbours come nearer as a set grows.
    count = min(draws, len(pictures))
    chosen = random_rows(len(pictures), count, seed)
    real = torch.cat([_thumbnails(pictures.images(chosen[part])) for part in slices(count, batch)])
    spread, spacing = (
        ours / theirs if theirs > 0 else None
        for ours, theirs in zip(_gaps(torch.cat(generated)[:count]), _gaps(real), strict=True)
    )
    return Symptoms(peaks, read_back, spread, spacing)


def _thumbnails(images: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(images, min(_THUMBNAIL_SIDE, *images.shape[2:]))


def _gaps(images: Tensor) -> tuple[float, float]:
    """The mean squared pixel distance over all pairs, and its median to the nearest picture."""
    pairs = functional.pdist(images.flatten(1)).square() / images[0].numel()
    matrix = torch.from_numpy(squareform(pairs.numpy())).fill_diagonal_(torch.inf)
    return float(pairs.mean()), float(matrix.amin(1).median())


def _squared_correlations(a: Tensor, b: Tensor) -> np.ndarray:
    a, b = (x.double() - x.double().mean(0) for x in (a, b))
    products = (a.square().sum(0) * b.square().sum(0)).clamp_min(1e-30)
    return ((a * b).sum(0).square() / products).numpy()
