"""Where a direction among the codes acts, as one Gram matrix for each place.

For `grams` of rows × columns × codes × codes, rᵀ·grams[y, x]·r goes with the squared change that
a step along r makes to the features at that place.
"""

from collections.abc import Callable, Iterable
from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.methods.perception import FIRST_BLOCK, STAGE_2, Perception, unit
from wherewhat.nets.photos.autoencoder import PhotoDecoder

# In deviations. A true derivative would mostly measure the ripples of the texture.
_STEP = 1.0
_CODES_AT_ONCE = 32
_LEAST_PEAK = 1e-6


def drawn_grams(decoder: PhotoDecoder, perception: Perception, codes: Tensor) -> Tensor:
    """From the decoder: how early features change when each code of these pictures moves."""

    def features(images: Tensor) -> Tensor:
        return unit(perception.blocks(images, FIRST_BLOCK)[-1])

    def grams(row: Tensor) -> Tensor:
        by_cell = _grams(_changes(decoder, features, row, _STEP)).permute(2, 3, 0, 1)
        return functional.avg_pool2d(by_cell, 2, ceil_mode=True).permute(2, 3, 0, 1)

    return reduce(torch.add, map(grams, codes))


def seen_grams(perception: Perception, batches: Iterable[tuple[Tensor, Tensor]]) -> Tensor:
    """From real pictures and their white codes: the slopes of deeper features."""
    slopes = (
        torch.tensordot(codes.T, unit(perception.blocks(images, STAGE_2)[-1]), 1)
        for images, codes in batches
    )
    return _grams(reduce(torch.add, slopes))


def places(decoder: PhotoDecoder, codes: Tensor) -> Tensor:
    """Codes × rows × columns: each code's typical change of the pixels, with its peak at 1."""
    size = decoder.places.shape[1:]
    steps = 2 * _STEP * (-1) ** torch.arange(len(codes))
    squares = (
        _changes(decoder, lambda images: images, row, float(step)).square().mean(1)
        for row, step in zip(codes, steps, strict=True)
    )
    total = reduce(torch.add, squares)
    maps = functional.interpolate(total[None], size, mode="bilinear", antialias=True)[0].sqrt()
    return maps / maps.amax((1, 2), keepdim=True).clamp_min(_LEAST_PEAK)


def energies(grams: Tensor, directions: Tensor) -> Tensor:
    """Directions × rows × columns, for directions in columns.

    The matrices are symmetric, so the gradient needs no second product with them.
    """
    half = ((grams @ directions.detach()) * directions).sum(2).permute(2, 0, 1)
    return 2 * half - half.detach()


def _changes(
    decoder: PhotoDecoder, features: Callable[[Tensor], Tensor], codes: Tensor, step: float
) -> Tensor:
    """Codes × features × rows × columns, for one picture."""

    def seen(rows: Tensor) -> Tensor:
        noise = rows.new_zeros(len(rows), *decoder.noise_shapes[0])
        return features(decoder(rows, [noise]).clamp(-1, 1))

    moved = codes + step * torch.eye(len(codes), device=codes.device)
    return torch.cat([seen(rows) for rows in moved.split(_CODES_AT_ONCE)]) - seen(codes[None])


def _grams(changes: Tensor) -> Tensor:
    by_place = changes.permute(2, 3, 0, 1).contiguous()
    return by_place @ by_place.mT
