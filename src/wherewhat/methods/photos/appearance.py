"""What the pixels say about the controls: how visible each is, where it acts, and on what."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.nets.layout import centre_weights
from wherewhat.nets.photos.descriptions import APPEARANCES
from wherewhat.nets.photos.spots import opponent_colours

_SIDE, _BANDS = 32, 3
# Squared slopes below this are noise.
_FLAT = 1e-3


class Appearance(NamedTuple):
    """Plain statistics of the pixels, with a row for each picture."""

    small: Tensor
    """The picture at a low resolution, flattened."""
    posed: Tensor
    """The same with the pose taken out."""
    texture: Tensor
    """The logarithm of the contrast in a few bands, wherever it lies."""

    @classmethod
    def of(cls, batches: Iterable[tuple[Tensor, Tensor]]) -> "Appearance":
        """From batches of pictures in [−1, 1], each as it is and with the pose taken out."""
        parts = [(_small(images), _small(posed), _texture(posed)) for images, posed in batches]
        return cls(*map(torch.cat, zip(*parts, strict=True)))


def places_and_kinds(
    batches: Iterable[Tensor], values: Tensor, is_measured: Tensor, size: Sequence[int]
) -> tuple[Tensor, list[str]]:
    """For each control, a map of where it goes with the pixels, and its entry of APPEARANCES.

    Colour, the direction of edges and local contrast are each correlated with the control at
    every place. The kind is the one in which this control stands out most from the others
    that were found in the features.
    """
    products = sums = squares = torch.zeros(())
    start = 0
    for images in batches:
        maps = functional.adaptive_avg_pool2d(_descriptors(images), (size[0], size[1]))
        products = products + torch.tensordot(values[start : start + len(maps)].T, maps, 1)
        sums, squares, start = sums + maps.sum(0), squares + maps.square().sum(0), start + len(maps)
    variances = squares / start - (sums / start).square()
    explained = (products / start - values.mean(0)[:, None, None, None] * sums / start).square()
    groups = zip(explained.split([3, 4, 1], 1), variances.split([3, 4, 1]), strict=True)
    shares = torch.stack(
        [part.sum(1) / (whole.sum(0) + 0.2 * whole.sum(0).mean() + 1e-6) for part, whole in groups]
    )
    shares = _blurred((shares - 1 / start).clamp_min(0)) * centre_weights(shares, 0.5)
    places = shares.sum(0).sqrt()
    peaks = shares.flatten(2).topk(max(places[0].numel() // 10, 1)).values.mean(2)
    kinds = (peaks / ((peaks * ~is_measured).sum(1, True) + 1e-12)).argmax(0).tolist()
    places = (places + 1e-6) / (places.amax((1, 2), keepdim=True) + 1e-6)
    return places, [APPEARANCES[kind] for kind in kinds]


def _small(images: Tensor) -> Tensor:
    small = functional.avg_pool2d(images, -(-max(images.shape[2:]) // _SIDE))
    return (small * centre_weights(small, 2).sqrt()).flatten(1)


def _texture(images: Tensor) -> Tensor:
    """Light and dark spots are counted apart, in each opponent colour and at each scale."""
    level, energies = opponent_colours(images), []
    for _ in range(_BANDS):
        coarser = functional.avg_pool2d(level, 2)
        band = level - functional.interpolate(coarser, level.shape[2:], mode="bilinear")
        for part in (band.relu(), (-band).relu()):
            energies.append((part.square() * centre_weights(part, 2)).mean((2, 3)))
        level = coarser
    return (torch.cat(energies, dim=1) + 4e-6).log()


def _descriptors(images: Tensor) -> Tensor:
    """N×8×H×W: three of colour, four of the direction of edges, and one of contrast."""
    colours = opponent_colours(images)
    down, across = torch.gradient(colours[:, :1], dim=(2, 3))
    energy = _blurred(across.square() + down.square()) + _FLAT
    across, down = across * energy.rsqrt(), down * energy.rsqrt()
    edges = [across, down, across.square() - down.square(), 2 * across * down]
    return torch.cat([_blurred(colours), *edges, energy.log()], dim=1)


def _blurred(maps: Tensor) -> Tensor:
    return functional.avg_pool2d(maps, 3, 1, 1, count_include_pad=False)
