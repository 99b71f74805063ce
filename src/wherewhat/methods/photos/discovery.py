"""Choosing the controls, without labels and without training.

Some are measured, such as the subject's colour, and the others are directions in the backbone's
features. Here the two kinds are kept from repeating each other, and put in order of strength.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.methods.photos.appearance import Appearance
from wherewhat.methods.photos.directions import (
    LEAST_DEVIATION,
    find_directions,
    principal_directions,
    regression,
)
from wherewhat.nets.build import seeded_weights
from wherewhat.nets.layout import centre_weights
from wherewhat.nets.photos.controls import (
    COLOURS,
    GEOMETRY,
    LIGHT,
    MEASURED,
    MEASUREMENTS,
    POSE,
    Framing,
    Summary,
)
from wherewhat.nets.photos.descriptions import FACING, SIDES

_MOST_PIXEL_COMPONENTS, _PICTURES_PER_PIXEL_COMPONENT = 200, 10
# A control that others explain more of than this would only repeat them.
_MOST_EXPLAINED = 0.5
# The share of the pixels' variance from which the measured light is taken at its word.
_DOMINANT_LIGHT = 0.22
# A backbone is trained to ignore colour and pose, so change in the pixels counts too.
_PIXEL_WEIGHT = 0.05
_KNOTS = (-1.2, -0.6, 0.0, 0.6, 1.2)


class Controls(NamedTuple):
    """values = features · feature_weights + measurements · measurement_weights + bias."""

    feature_weights: Tensor
    measurement_weights: Tensor
    bias: Tensor
    values: Tensor
    kinds: list[str | None]
    """For each control its entry of KINDS, where that is known already."""


def find_controls(
    summary: Summary, mirrored: Tensor | None, looks: Appearance, framing: Framing, count: int
) -> Controls:
    """The result depends on the pictures alone, not on the run's seed.

    mirrored: the features of the first pictures' mirror images, if the subject has an upright.
    """
    features = summary.features.float()
    feature_mean, measurement_mean = features.mean(0), summary.measurements.mean(0)
    features, measurements = features.sub_(feature_mean), summary.measurements - measurement_mean
    mirrored = None if mirrored is None else mirrored - feature_mean
    names, from_measurements = _measured_controls(measurements, framing)
    measured = measurements @ from_measurements
    geometry = measured[:, [name in GEOMETRY for name in names]]
    wanted = max(count - len(names) + 1, 2)  # One to spare.
    with seeded_weights(0):  # The SVDs are randomised.
        cues = _cues(looks)
        weights, odd = find_directions(features, mirrored, geometry, cues, wanted)
    weights = weights * _signs(features, weights)
    found = features.flatten(1) @ weights.flatten(0, 2)

    mixing = _unmixing(measured, found, names, looks)
    values = torch.cat([measured, found], dim=1) @ mixing
    sided = [FACING, *[SIDES] * odd][:odd]
    kinds: list[str | None] = [*names, *sided, *[None] * (wanted - odd)]
    shares = _shares(values, features, looks)
    visible = (cues @ regression(cues, values)).var(0).clamp_max(1)
    visible[: len(names)] = 1
    order = _strongest(values, shares, visible, kinds, count)
    feature_weights = weights.flatten(0, 1) @ mixing[len(names) :, order]
    measurement_weights = from_measurements @ mixing[: len(names), order]
    bias = -feature_mean.flatten() @ feature_weights.flatten(0, 1)
    bias -= measurement_mean @ measurement_weights
    kinds = [kinds[index] for index in order]
    return Controls(feature_weights, measurement_weights, bias, values[:, order], kinds)


def _measured_controls(measurements: Tensor, framing: Framing) -> tuple[list[str], Tensor]:
    """The names of those that vary, and the matrix that gives them a variance of 1.

    Each colour is taken less what the colours before it predict.
    """
    names: list[str] = []
    columns = measurements.new_zeros(len(MEASUREMENTS), 0)
    for name in MEASURED[framing]:
        column = torch.eye(len(MEASUREMENTS))[:, [MEASUREMENTS.index(name)]]
        if name in COLOURS:
            earlier = columns[:, [other in COLOURS for other in names]]
            column -= earlier @ regression(measurements @ earlier, measurements @ column)
        if (deviation := (measurements @ column).std()) > LEAST_DEVIATION:
            names.append(name)
            columns = torch.cat([columns, column / deviation], dim=1)
    return names, columns


def _unmixing(measured: Tensor, found: Tensor, names: list[str], looks: Appearance) -> Tensor:
    """The square matrix that takes both kinds, side by side, to controls with a variance of 1.

    A found control yields to the geometry, and to other measurements if it mostly repeats them.
    The light yields to the found ones, unless it dominates: a fringe darkens the top as well.
    """
    is_geometry, is_light = (
        torch.tensor([name in kind for name in names], dtype=torch.bool)
        for kind in (GEOMETRY, LIGHT)
    )
    light_share = _pixel_shares(measured[:, is_light], looks).sum()
    yields = is_light & (light_share < _DOMINANT_LIGHT)
    repeated = regression(measured * ~yields, found)
    is_repeat = (measured @ repeated).var(0) > _MOST_EXPLAINED * found.var(0)
    both, first = torch.cat([measured, found], dim=1), len(names)
    mixing = torch.eye(both.shape[1])
    mixing[:first, first:] = -torch.where(
        is_repeat, repeated, regression(measured * is_geometry, found)
    )
    mixing[:, :first] -= mixing[:, first:] @ regression(both @ mixing[:, first:], measured * yields)
    return mixing / (both @ mixing).std(0).clamp_min(LEAST_DEVIATION)


def _cues(looks: Appearance) -> Tensor:
    """Standardised summaries of the pixels, from which a decoder could draw."""
    pixels = looks.posed - looks.posed.mean(0)
    count = min(_MOST_PIXEL_COMPONENTS, len(pixels) // _PICTURES_PER_PIXEL_COMPONENT + 1)
    cues = torch.cat([pixels @ principal_directions(pixels, count), looks.texture], dim=1)
    return (cues - cues.mean(0)) / (cues.std(0) + LEAST_DEVIATION)


def _signs(features: Tensor, weights: Tensor) -> Tensor:
    """A control's high end is where something stands out, such as a hat or a spot."""
    cubes = sum(
        torch.einsum("nhwc,hwck->nhwk", some, weights).pow(3).sum((0, 1, 2))
        for some in features.split(1024)
    )
    return torch.where(torch.as_tensor(cubes) < 0, -1.0, 1.0)


def _shares(values: Tensor, features: Tensor, looks: Appearance) -> Tensor:
    """The share of variance that each control explains."""
    centre = centre_weights(features[0, ..., 0])[..., None]
    slopes = torch.einsum("nk,nhwc->khwc", values, features) / len(values)
    in_features = (slopes.square() * centre).sum((1, 2, 3)) / (
        (features.var(0) * centre).sum() + 1e-12
    )
    # With the squares, since a half turn ends where it began.
    squares = values.square() - values.square().mean(0)
    in_pixels = _pixel_shares(values, looks) + _pixel_shares(squares, looks)
    return in_features + _PIXEL_WEIGHT * in_pixels


def _pixel_shares(columns: Tensor, looks: Appearance) -> Tensor:
    """The share of the pixels' variance that each centred column explains by itself."""
    explained = (columns.T @ looks.small).square().sum(1) / (columns.square().sum(0) + 1e-12)
    return explained / (len(columns) * looks.small.var(0, correction=0).sum() + 1e-12)


def _strongest(
    values: Tensor, shares: Tensor, visible: Tensor, kinds: list[str | None], count: int
) -> list[int]:
    """The indices of `count` controls, strongest first.

    What the pixels hardly predict comes late, since it will not edit well. It is not dropped for
    that, since it may measure something that matters, such as a car's body type. The decoder needs
    the pose, so those controls stay however weak they are.
    """
    order = (shares * visible.square()).argsort(descending=True, stable=True).tolist()
    found = [index for index in order if kinds[index] not in MEASUREMENTS]
    bent = _bent(values, order, found)
    order.sort(key=bent.__contains__)
    if not bent and len(order) > count:
        order.remove(min(found, key=shares.tolist().__getitem__))
    dropped = [index for index in order if kinds[index] not in POSE][::-1][: len(order) - count]
    return [index for index in order if index not in dropped]


def _bent(values: Tensor, order: list[int], candidates: list[int]) -> set[int]:
    """The candidates that are mostly a curve of one stronger control.

    PCA bends one wide variation into several directions: beside the turn of a head, it finds how
    far the head is from frontal. Holding that would hinder the turn.
    """
    bent: set[int] = set()
    for rank, index in enumerate(order):
        hinges = (values[:, [index]] - torch.tensor(_KNOTS)).relu()
        curves = functional.pad(torch.cat([values[:, [index]], hinges], dim=1), (0, 1), value=1)
        explained = (curves @ regression(curves, values)).var(0)
        bent |= {other for other in order[rank + 1 :] if explained[other] > _MOST_EXPLAINED}
    return bent & set(candidates)
