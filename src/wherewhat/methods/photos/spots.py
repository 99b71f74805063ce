"""Deciding whether a control is a small thing that can appear anywhere, and fitting its finder."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from wherewhat.nets.layout import Layout
from wherewhat.nets.photos.spots import evidence, peak, strength, top_hats

_RIDGE, _FLOOR = 0.1, 0.2
_LEAST_CORRELATION = 0.6
# Of the peaks in the pictures that have the most of a control, in halves of the picture's side.
_LEAST_SCATTER, _HIGHEST_SHARE = 0.25, 0.1


class Spot(NamedTuple):
    """The control becomes kept · control + gain · strength + bias, with a variance of 1."""

    control: int
    weights: Tensor
    floor: Tensor
    kept: float
    gain: float
    bias: float


def find_spot(
    batches: Iterable[Tensor], layout: Layout, values: Tensor, is_measured: Tensor
) -> Spot | None:
    """The first control that the strength of one spot predicts, if that spot has no fixed place.

    batches: pictures in [−1, 1]. values: their controls.
    """
    responses = torch.cat([top_hats(images, layout) for images in batches])
    means = responses.mean((2, 3))
    deviations = means.std(0) + 1e-3 * means.std(0).mean() + 1e-9
    means = (means - means.mean(0)) / deviations
    gram = means.T @ means + _RIDGE * len(means) * torch.eye(means.shape[1])
    weights = torch.linalg.solve(gram, means.T @ values) / deviations[:, None]
    for control, sign in product((~is_measured).nonzero()[:, 0].tolist(), (1, -1)):
        own_weights, own = sign * weights[:, [control]], sign * values[:, control]
        maps = evidence(responses, own_weights)[:, 0]
        floor = _FLOOR * maps.amax((1, 2)).median().abs() + 1e-6
        strengths = strength(maps, floor)
        correlation = torch.corrcoef(torch.stack([own, strengths]))[0, 1]
        highest = own.topk(int(_HIGHEST_SHARE * len(own)) + 1).indices
        if correlation > _LEAST_CORRELATION and _scatter(peak(maps[highest])) > _LEAST_SCATTER:
            kept = float(2 + 2 * correlation) ** -0.5
            gain = kept / float(strengths.std())
            bias = -gain * float(strengths.mean())
            return Spot(control, own_weights, floor, sign * kept, gain, bias)
    return None


def _scatter(places: Tensor) -> float:
    """The median distance from the usual place. A left and a right one, as of eyes, count alike."""
    places = torch.stack([places[:, 0].abs(), places[:, 1]], dim=1)
    return float((places - places.median(0).values).norm(dim=1).median())
