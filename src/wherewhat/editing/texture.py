"""Fine texture for new content, from the places of the photograph that look most like it.

This is example-based super-resolution (Freeman et al. 2002), with the photograph as its own
example. Patches are compared at the model's resolution, each turned so that its edges run the same
way. So a new fringe gets the strands of the hair, along its own direction, and new skin gets pores.
"""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from wherewhat.editing.filters import blurred, pair, pixel_centres, resampled, size_of
from wherewhat.editing.motion import sampled
from wherewhat.editing.orientation import orientation, tangents
from wherewhat.editing.propagation import grid_for

# Lengths are in the model's pixels.
_PATCH_SIDE, _STRIDE = 5, 2.5
_SOFTNESS, _ORIENTATION_SIGMA, _COLOUR_SIGMA = 0.5, 1.5, 1.2
_MOST_SOURCES = 5000
_GREY_WEIGHT, _HUE_WEIGHT, _CONTRAST_WEIGHT, _FLAT = 4.0, 9.0, 0.5, 0.01
# Of the nearest sources, a rather plain one is taken. The very nearest may put lashes on a lip.
_NEAREST, _PLAIN = 16, 0.35
_LEAST_SHARE, _LARGEST_GAIN = 0.02, 1.3
_QUERIES_AT_ONCE = 512


class Patches(NamedTuple):
    """Points and directions are complex numbers, so that a product turns them."""

    centres: Tensor
    directions: Tensor
    contrasts: Tensor
    features: Tensor


def texture(image: Tensor, share: Tensor, photograph: Tensor, zoom: float) -> Tensor:
    """1×H×W: what to add to a C×H×W image that has no detail finer than `zoom` pixels.

    share: H×W, from 0 where the image needs none to 1.
    photograph: any part of it, at the image's scale.
    """
    small = _reduced(image, zoom)
    rows, columns = (int(length / _STRIDE) + 2 for length in small.shape[1:])
    nodes = (pixel_centres(rows, columns) - 0.5) * _STRIDE
    is_wanted = sampled(_reduced(share[None], zoom), nodes, fast=True)[0] > _LEAST_SHARE
    if not is_wanted.any():
        return torch.zeros_like(share[None])
    example, grey = _reduced(photograph, zoom), photograph.mean(0, True)
    fine = grey - resampled(example.mean(0, True), *grey.shape[1:])
    wanted, sources = _patches(small, nodes[:, is_wanted]), _sources(example)
    chosen = _matches(wanted, sources, blurred(_reduced(fine.square(), zoom), 1))

    turns = sources.directions[chosen] * wanted.directions.conj()
    gains = (wanted.contrasts / sources.contrasts[chosen]).clamp_max(_LARGEST_GAIN)
    matches = torch.zeros(3, rows, columns, dtype=torch.complex64)
    matches[:, is_wanted] = torch.stack([sources.centres[chosen], turns, gains])
    points = pixel_centres(*share.shape) * size_of(small) / size_of(image)
    return share * _pasted(matches, points, fine, size_of(photograph) / size_of(example))


def _reduced(image: Tensor, zoom: float) -> Tensor:
    height, width = (max(round(length / zoom), 1) for length in image.shape[1:])
    return blurred(resampled(image, height, width), _SOFTNESS)


def _sources(example: Tensor) -> Patches:
    """Each place twice, since the direction of an edge has no sign."""
    rows, columns = grid_for(example, min(_MOST_SOURCES, example[0].numel()) ** 0.5)
    centres = pixel_centres(rows, columns) * size_of(example) / pair(columns, rows)
    both = (_patches(example, centres.flatten(1), sign) for sign in (1, -1))
    return Patches(*map(torch.cat, zip(*both, strict=True)))


def _patches(image: Tensor, centres: Tensor, sign: int = 1) -> Patches:
    """Around 2×N centres."""
    grey = image.mean(0, True)
    maps = torch.cat([orientation(grey, _ORIENTATION_SIGMA), blurred(image, _COLOUR_SIGMA)])
    field, colours = sampled(maps, centres[:, None], fast=True)[:, 0].tensor_split([2])
    places, directions = torch.complex(*centres), sign * torch.complex(*tangents(field))
    offsets = torch.complex(*pixel_centres(_PATCH_SIDE, _PATCH_SIDE).flatten(1) - _PATCH_SIDE / 2)
    pixels = sampled(grey, _as_points(places[:, None] + directions[:, None] * offsets), fast=True)
    shapes = pixels[0] - pixels[0].mean(1, True)
    contrasts = shapes.square().mean(1, True).sqrt() + _FLAT
    lightness = colours.T.mean(1, True)
    features = [
        shapes / ((contrasts + _FLAT) * _PATCH_SIDE),
        _CONTRAST_WEIGHT * contrasts.log(),
        _GREY_WEIGHT * lightness,
        _HUE_WEIGHT * (colours.T - lightness),
    ]
    return Patches(places, directions, contrasts[:, 0], torch.cat(features, dim=1))


def _matches(wanted: Patches, sources: Patches, energy: Tensor) -> Tensor:
    """For each patch, the number of its source."""
    energy = sampled(energy, _as_points(sources.centres[None]), fast=True)[0, 0]
    busyness, count = energy / sources.contrasts.square(), min(_NEAREST, len(energy))
    nearest = torch.cat(
        [
            torch.cdist(some, sources.features).topk(count, largest=False).indices
            for some in wanted.features.split(_QUERIES_AT_ONCE)
        ]
    )
    return nearest.gather(1, busyness[nearest].argsort(1))[:, int(_PLAIN * count)]


def _pasted(matches: Tensor, points: Tensor, fine: Tensor, scale: Tensor) -> Tensor:
    """At each point, a blend of the patches of the four nodes around it."""
    layers, weights = [], []
    for corner in product((0, 1), repeat=2):
        node = (points / _STRIDE).floor() + pair(*corner)
        centre, turn, gain = matches[:, node[1].long(), node[0].long()]
        offset = points - node * _STRIDE
        origins = _as_points(centre + turn * torch.complex(*offset)) * scale
        layers.append(gain.real * sampled(fine, origins)[0])
        weights.append((1 - offset.abs() / _STRIDE).prod(0))
    # The patches are independent, so a plain mean would have less contrast between the nodes.
    shares = torch.stack(weights)
    return (shares * torch.stack(layers)).sum(0, True) * shares.square().sum(0).rsqrt()


def _as_points(numbers: Tensor) -> Tensor:
    return torch.stack([numbers.real, numbers.imag])
