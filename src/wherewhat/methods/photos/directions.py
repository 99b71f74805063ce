"""Directions in the backbone's features that are strong, visible, local and independent.

1. PCA of the feature maps, beside their mean over the places for what can appear anywhere.
2. Of the first components, keep the directions that the pixels predict best: those can be drawn.
3. Set apart those that a mirror reverses, such as the way a head faces.
4. Rotate the others so that each acts in few places and is far from normal (locality and ICA).
"""

import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.methods.photos.rotation import best_rotation, non_gaussianity, spread
from wherewhat.nets.layout import centre_weights

LEAST_DEVIATION = 1e-3

_COMPONENTS_PER_CONTROL, _PICTURES_PER_COMPONENT = 4, 6
_STEPS, _INDEPENDENCE_WEIGHT = 300, 4.0
# With fewer, ICA finds directions that single out one picture, so it is trusted less.
_PICTURES_PER_CONTROL = 64
# Above this mean squared shift, mirror images are foreign to the set: its shoes all face left.
_LARGEST_MIRROR_SHIFT, _REVERSED = 0.15, -0.5


def find_directions(
    features: Tensor, mirrored: Tensor | None, geometry: Tensor, cues: Tensor, count: int
) -> tuple[Tensor, int]:
    """h×w×C×count weights that give white values, and how many of the first a mirror reverses.

    features: N×h×w×C, centred. mirrored: the same for the first pictures' mirror images.
    geometry: measurements that the values must not depend on. cues: summaries of the pixels.
    """
    pictures, rows, columns, channels = features.shape
    centre = centre_weights(features[0, ..., 0])[..., None]
    by_place, pooled = centre.sqrt(), centre / (rows * columns) ** 0.5

    def as_table(maps: Tensor) -> Tensor:
        sums = torch.einsum("nhwc,hw->nc", maps, pooled[..., 0])
        return torch.cat([(maps * by_place).flatten(1), sums], dim=1)

    table = as_table(features)
    table.addmm_(geometry, regression(geometry, table), alpha=-1)
    kept = min(_COMPONENTS_PER_CONTROL * count, pictures // _PICTURES_PER_COMPONENT)
    directions = _visible(table, principal_directions(table, max(kept, count)), cues, count)

    values = table @ directions
    slopes = torch.einsum("nk,nhwc->hwkc", values, features)
    grams = slopes @ slopes.mT * centre[..., None]
    grams = grams / grams.diagonal(dim1=2, dim2=3).mean().clamp_min(1e-20)

    odd, even = torch.eye(count).tensor_split([0], dim=1)
    if mirrored is not None:
        changes = as_table(mirrored - features[: len(mirrored)]) @ directions
        odd, even = _by_parity(values[: len(mirrored)], changes)
    # Locality would cut a turn into one direction for each part that moves. PCA keeps it whole.
    odd, even = (_principal_axes(basis, grams.sum((0, 1))) for basis in (odd, even))
    even = even @ _local_rotation(values @ even, even.T @ grams @ even)

    directions = directions @ torch.cat([odd, even], dim=1)
    of_places = directions[:-channels].view(rows, columns, channels, count)
    weights = by_place[..., None] * of_places + pooled[..., None] * directions[-channels:]
    return weights, odd.shape[1]


def principal_directions(table: Tensor, count: int) -> Tensor:
    """Columns for the first components of a centred table; zeros where it has no more."""
    directions = torch.svd_lowrank(table, min(count + 24, *table.shape), niter=3)[2][:, :count]
    return functional.pad(directions, (0, count - directions.shape[1]))


def regression(inputs: Tensor, targets: Tensor) -> Tensor:
    """Least-squares slopes for centred columns with a variance of about 1."""
    gram = inputs.T @ inputs
    return torch.linalg.solve(gram + 1e-2 * torch.eye(len(gram)), inputs.T @ targets)


def _visible(table: Tensor, directions: Tensor, cues: Tensor, count: int) -> Tensor:
    """The `count` combinations of the directions that the cues predict best, made white."""
    components = table @ directions
    predicted = cues @ regression(cues, components)
    best = torch.linalg.eigh(predicted.T @ predicted).eigenvectors.flip(1)[:, :count]
    deviations = components.std(0).clamp_min(LEAST_DEVIATION)[:, None]
    return directions @ (torch.linalg.qr(deviations * best).Q / deviations)


def _by_parity(values: Tensor, changes: Tensor) -> tuple[Tensor, Tensor]:
    """Bases of the directions that a mirror reverses, and of the others."""
    mirror = regression(values, values + changes)
    gains, basis = torch.linalg.eigh(mirror + mirror.T)
    is_odd = (gains / 2 < _REVERSED) & (changes.mean(0).square().mean() < _LARGEST_MIRROR_SHIFT)
    is_odd[-1] = False  # The rotation needs something to work on.
    return basis[:, is_odd], basis[:, ~is_odd]


def _principal_axes(basis: Tensor, gram: Tensor) -> Tensor:
    return basis @ torch.linalg.eigh(basis.T @ gram @ basis).eigenvectors.flip(1)


def _local_rotation(values: Tensor, grams: Tensor) -> Tensor:
    pictures, count = values.shape
    trust = min(pictures / (_PICTURES_PER_CONTROL * count), 1) ** 0.5

    def loss(rotation: Tensor) -> Tensor:
        independence = non_gaussianity(values @ rotation)
        return spread(grams, rotation) - trust * _INDEPENDENCE_WEIGHT * independence

    return best_rotation(loss, torch.eye(count), _STEPS)
