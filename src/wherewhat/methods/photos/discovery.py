"""Finding the controls in the backbone's features, without labels and without training.

1. PCA of the feature maps, beside their mean over the places for what can appear anywhere.
2. Of the first components, keep the directions that the pixels predict best: those can be drawn.
3. Rotate them so that each acts in few places and is far from normal (locality and ICA).
4. Add the measured controls, and put all in order of strength.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.methods.photos.appearance import Appearance
from wherewhat.methods.photos.rotation import best_rotation, non_gaussianity, spread
from wherewhat.nets.build import seeded_weights
from wherewhat.nets.layout import centre_weights
from wherewhat.nets.photos.controls import (
    COLOURS,
    GEOMETRY,
    MEASURED,
    MEASUREMENTS,
    POSE,
    Framing,
    Summary,
)

_COMPONENTS_PER_CONTROL, _PICTURES_PER_COMPONENT = 4, 6
_MOST_PIXEL_COMPONENTS, _PICTURES_PER_PIXEL_COMPONENT = 200, 10
_STEPS, _INDEPENDENCE_WEIGHT = 300, 4.0
# With fewer, ICA finds directions that single out one picture, so it is trusted less.
_PICTURES_PER_CONTROL = 64
# A control that the measured ones explain more of than this would only repeat them.
_MOST_EXPLAINED = 0.3
# A backbone is trained to ignore colour and pose, so change in the pixels counts too.
_PIXEL_WEIGHT = 0.05
_LEAST_DEVIATION = 1e-3


class Controls(NamedTuple):
    """values = features · feature_weights + measurements · measurement_weights + bias."""

    feature_weights: Tensor
    measurement_weights: Tensor
    bias: Tensor
    values: Tensor
    measured: list[str | None]
    """For each control its entry of MEASUREMENTS, or None if it was found in the features."""


def find_controls(summary: Summary, looks: Appearance, framing: Framing, count: int) -> Controls:
    """The result depends on the pictures alone, not on the run's seed."""
    features = summary.features.float()
    feature_mean, measurement_mean = features.mean(0), summary.measurements.mean(0)
    features, measurements = features.sub_(feature_mean), summary.measurements - measurement_mean
    names, from_measurements = _measured_controls(measurements, framing)
    measured = measurements @ from_measurements
    geometry = measured[:, [name in GEOMETRY for name in names]]
    with seeded_weights(0):  # The SVDs are randomised.
        cues = _cues(looks)
        weights = _local_directions(features, geometry, cues, max(count - len(names), 2))

    found = features.flatten(1) @ weights.flatten(0, 2)
    repeated = _regression(measured, found)
    is_repeat = (measured @ repeated).var(0) > _MOST_EXPLAINED * found.var(0)
    of_geometry = measured.new_zeros(repeated.shape)
    of_geometry[[name in GEOMETRY for name in names]] = _regression(geometry, found)
    less = torch.where(is_repeat, repeated, of_geometry)
    found = found - measured @ less
    scale = _signs(features, weights) / found.std(0).clamp_min(_LEAST_DEVIATION)

    values = torch.cat([measured, found * scale], dim=1)
    feature_weights = functional.pad(weights * scale, (len(names), 0))
    measurement_weights = torch.cat([from_measurements, -from_measurements @ less * scale], dim=1)
    kinds: list[str | None] = [*names, *[None] * found.shape[1]]
    order = _strongest(_strengths(values, features, looks, cues, len(names)), kinds, count)
    bias = -feature_mean.flatten() @ feature_weights.flatten(0, 2)
    bias -= measurement_mean @ measurement_weights
    return Controls(
        feature_weights.flatten(0, 1)[..., order],
        measurement_weights[:, order],
        bias[order],
        values[:, order],
        [kinds[index] for index in order],
    )


def _measured_controls(measurements: Tensor, framing: Framing) -> tuple[list[str], Tensor]:
    """The names of those that vary, and the matrix that gives them a variance of 1.

    Each colour is taken less what the colours before it predict.
    """
    names, columns = [], measurements.new_zeros(len(MEASUREMENTS), 0)
    for name in MEASURED[framing]:
        column = torch.eye(len(MEASUREMENTS))[:, [MEASUREMENTS.index(name)]]
        if name in COLOURS:
            earlier = columns[:, [other in COLOURS for other in names]]
            column -= earlier @ _regression(measurements @ earlier, measurements @ column)
        if (deviation := (measurements @ column).std()) > _LEAST_DEVIATION:
            names.append(name)
            columns = torch.cat([columns, column / deviation], dim=1)
    return names, columns


def _local_directions(features: Tensor, geometry: Tensor, cues: Tensor, count: int) -> Tensor:
    """h×w×C×count weights on centred N×h×w×C features, for values that are white."""
    pictures, rows, columns, channels = features.shape
    centre = centre_weights(features[0, ..., 0])[..., None]
    by_place, pooled = centre.sqrt(), centre / (rows * columns) ** 0.5
    sums = torch.einsum("nhwc,hw->nc", features, pooled[..., 0])
    table = torch.cat([(features * by_place).flatten(1), sums], dim=1)
    table.addmm_(geometry, _regression(geometry, table), alpha=-1)

    kept = min(_COMPONENTS_PER_CONTROL * count, pictures // _PICTURES_PER_COMPONENT)
    directions = _principal_directions(table, max(kept, count))
    components = table @ directions
    predicted = cues @ _regression(cues, components)
    drawable = torch.linalg.eigh(predicted.T @ predicted).eigenvectors.flip(1)[:, :count]
    deviations = components.std(0).clamp_min(_LEAST_DEVIATION)[:, None]
    directions = directions @ (torch.linalg.qr(deviations * drawable).Q / deviations)

    values = table @ directions
    slopes = torch.einsum("nk,nhwc->hwkc", values, features)
    grams = slopes @ slopes.mT * centre[..., None]
    grams = grams / grams.diagonal(dim1=2, dim2=3).mean().clamp_min(1e-20)
    trust = min(pictures / (_PICTURES_PER_CONTROL * count), 1) ** 0.5

    def loss(rotation: Tensor) -> Tensor:
        independence = non_gaussianity(values @ rotation)
        return spread(grams, rotation) - trust * _INDEPENDENCE_WEIGHT * independence

    directions = directions @ best_rotation(loss, torch.eye(count), _STEPS)
    of_places = directions[:-channels].view(rows, columns, channels, count)
    return by_place[..., None] * of_places + pooled[..., None] * directions[-channels:]


def _cues(looks: Appearance) -> Tensor:
    """Standardised summaries of the pixels, from which a decoder could draw."""
    pixels = looks.posed - looks.posed.mean(0)
    count = min(_MOST_PIXEL_COMPONENTS, len(pixels) // _PICTURES_PER_PIXEL_COMPONENT + 1)
    cues = torch.cat([pixels @ _principal_directions(pixels, count), looks.texture], dim=1)
    return (cues - cues.mean(0)) / (cues.std(0) + _LEAST_DEVIATION)


def _signs(features: Tensor, weights: Tensor) -> Tensor:
    """A control's high end is where something stands out, such as a hat or a spot."""
    cubes = sum(
        torch.einsum("nhwc,hwck->nhwk", some, weights).pow(3).sum((0, 1, 2))
        for some in features.split(1024)
    )
    return torch.where(torch.as_tensor(cubes) < 0, -1.0, 1.0)


def _strengths(
    values: Tensor, features: Tensor, looks: Appearance, cues: Tensor, measured: int
) -> Tensor:
    """The share of variance that each control explains, lowered if the pixels hardly show it."""
    centre = centre_weights(features[0, ..., 0])[..., None]
    slopes = torch.einsum("nk,nhwc->khwc", values, features) / len(values)
    in_features = (slopes.square() * centre).sum((1, 2, 3)) / (
        (features.var(0) * centre).sum() + 1e-12
    )
    # With the squares, since a half turn ends where it began.
    squares = values.square() - values.square().mean(0)
    pixels = looks.small - looks.small.mean(0)
    in_pixels = sum(
        (terms.T @ pixels).square().sum(1) / (terms.square().sum(0) + 1e-12)
        for terms in (values, squares)
    ) / (pixels.square().sum() + 1e-12)
    visible = (cues @ _regression(cues, values)).var(0).clamp_max(1)
    visible[:measured] = 1
    return (in_features + _PIXEL_WEIGHT * in_pixels) * visible.square()


def _strongest(strengths: Tensor, kinds: list[str | None], count: int) -> list[int]:
    """The decoder needs the pose, so those controls stay however weak they are."""
    order = strengths.argsort(descending=True, stable=True).tolist()
    dropped = [index for index in order if kinds[index] not in POSE][::-1][: len(order) - count]
    return [index for index in order if index not in dropped]


def _principal_directions(table: Tensor, count: int) -> Tensor:
    """Columns for the first components of a centred table; zeros where it has no more."""
    directions = torch.svd_lowrank(table, min(count + 24, *table.shape), niter=3)[2][:, :count]
    return functional.pad(directions, (0, count - directions.shape[1]))


def _regression(inputs: Tensor, targets: Tensor) -> Tensor:
    """Least-squares slopes for centred columns with a variance of about 1."""
    gram = inputs.T @ inputs
    return torch.linalg.solve(gram + 1e-2 * torch.eye(len(gram)), inputs.T @ targets)
