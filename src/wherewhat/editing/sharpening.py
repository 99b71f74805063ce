"""Crisp edges for an enlarged picture. Lengths are in the pixels that it had before."""

import torch
from torch import Tensor

from wherewhat.editing.filters import blurred, pixel_centres, slopes
from wherewhat.editing.motion import sampled
from wherewhat.editing.orientation import orientation, tangents

_ORIENTATION_SIGMA, _STROKE_SIGMA, _LEAST_STROKE = 1.5, 0.8, 0.3
# In standard deviations along the stroke.
_STOPS = torch.linspace(-2, 2, 7)
_UNSHARP = 0.35
_EDGE_SIGMA, _FAINT_EDGE, _PUSH, _ROUNDS = 0.45, 0.02, 0.25, 2


def sharpened(image: Tensor, zoom: float) -> Tensor:
    """C×H×W, after it was enlarged by `zoom`."""
    image = _smoothed_along_edges(image, zoom)
    image = image + _UNSHARP * (image - blurred(image, zoom))
    for _ in range(_ROUNDS):
        image = _with_narrower_edges(image, zoom)
    return image


def _smoothed_along_edges(image: Tensor, zoom: float) -> Tensor:
    """This removes the decoder's speckles and the steps of its pixels, and keeps its lines."""
    field = orientation(image, _ORIENTATION_SIGMA * zoom)
    stroke = tangents(field) * torch.hypot(*field).clamp_min(_LEAST_STROKE) * _STROKE_SIGMA * zoom
    points, weights = pixel_centres(*image.shape[1:]), (-_STOPS.square() / 2).softmax(0)
    stops = torch.stack([sampled(image, points + stop * stroke, fast=True) for stop in _STOPS])
    return torch.tensordot(weights, stops, 1)


def _with_narrower_edges(image: Tensor, zoom: float) -> Tensor:
    """Each pixel is taken from a little further from its edge (Arad and Gotsman 1999).

    Unlike an unsharp mask, that makes no new colours, and so no halo.
    """
    steepness = zoom * torch.cat(slopes(blurred(image, _EDGE_SIGMA * zoom))).square().mean(0).sqrt()
    steepness = blurred(steepness, _EDGE_SIGMA * zoom / 2)
    towards = zoom * torch.stack(slopes(steepness)) / (blurred(steepness, zoom) + _FAINT_EDGE)
    towards = towards * (1 + towards.square().sum(0)).rsqrt()
    return sampled(image, pixel_centres(*image.shape[1:]) - _PUSH * zoom * towards)
