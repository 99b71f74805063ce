"""Pictures that are the same but for being saved again. The pixels decide, not a model."""

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn import functional

from wherewhat.data.dataset import Dataset
from wherewhat.metrics.batches import slices
from wherewhat.sizes import pixel_count

# Of the range from black to white, between two thumbnails.
MOST_DIFFERENCE = 0.03
MOST_LOCAL_DIFFERENCE = 0.13
# Of the pictures' own contrast, so that two dark or faint ones are not alike by that alone.
MOST_RELATIVE_DIFFERENCE = 0.15
# Saving again keeps the mean hue of an area, so a pale tint tells two products apart.
MOST_TINT_DIFFERENCE = 0.011
_ROUNDING = 1 / 255
_MOST_SHIFT = 0.01

_THUMBNAIL_SIDE = 32
_TINT_WINDOW = 16
_SKETCH_SIDE = 8
_SKETCH_LENGTH = 16
_SKETCHES_FOR_AXES = 2_000
_NEIGHBOURS = 4
_PIXELS_PER_BATCH = 2**20


def near_duplicates(pictures: Dataset) -> list[list[int]]:
    """Groups of rows, each ascending, the largest group first."""
    pairs = _candidates(_sketches(pictures))
    same = [_same(pictures, pairs[part]) for part in _batches(pictures, len(pairs))]
    pairs = pairs[np.concatenate(same)] if same else pairs
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(pictures),) * 2)
    _, component = connected_components(graph, directed=False)
    groups: dict[int, list[int]] = {}
    for row in np.unique(pairs).tolist():
        groups.setdefault(component[row], []).append(row)
    return sorted(groups.values(), key=len, reverse=True)


def _batches(pictures: Dataset, count: int) -> list[slice]:
    return list(slices(count, max(_PIXELS_PER_BATCH // pixel_count(pictures.resolution), 1)))


def _shrunk(pictures: Dataset, rows: np.ndarray, side: int) -> Tensor:
    images = pictures.images(rows)
    height, width = images.shape[2:]
    size = (min(height, side), min(width, side))
    return functional.interpolate(images, size, mode="bilinear", antialias=True)


def _sketches(pictures: Dataset) -> np.ndarray:
    """N×16 principal components, scaled so that a distance is at most an RMS pixel difference."""

    def coarse(rows: np.ndarray) -> Tensor:
        parts = (rows[part] for part in _batches(pictures, len(rows)))
        return torch.cat([_shrunk(pictures, part, _SKETCH_SIDE).flatten(1) for part in parts])

    rows = np.arange(len(pictures))
    sample = coarse(rows[:: -(-len(rows) // _SKETCHES_FOR_AXES)]).double()
    axes = torch.linalg.svd(sample - sample.mean(0), full_matrices=False).Vh[:_SKETCH_LENGTH].T
    axes /= len(axes) ** 0.5
    parts = [coarse(rows[part]).double() @ axes for part in _batches(pictures, len(rows))]
    return torch.cat(parts).numpy()


def _candidates(sketches: np.ndarray) -> np.ndarray:
    """P×2 rows: each picture with its few nearest, if they are near enough to be the same."""
    # Many equal sketches would be each other's only neighbours, and would slow the tree down.
    distinct, first, which = np.unique(
        sketches.round(6), axis=0, return_index=True, return_inverse=True
    )
    equal = np.column_stack([first[which.ravel()], np.arange(len(sketches))])
    _, found = KDTree(distinct).query(
        distinct,
        _NEIGHBOURS + 1,
        eps=1,
        distance_upper_bound=MOST_DIFFERENCE,
        workers=torch.get_num_threads(),
    )
    owners, places = np.nonzero(found < len(distinct))
    near = first[np.column_stack([owners, found[owners, places]])]
    pairs = np.unique(np.sort(np.concatenate([equal, near])), axis=0)
    return pairs[pairs[:, 0] != pairs[:, 1]]


def _same(pictures: Dataset, pairs: np.ndarray) -> np.ndarray:
    first, second = (_shrunk(pictures, rows, _THUMBNAIL_SIDE) for rows in pairs.T)
    difference = _beyond_shift(first, second)
    overall = difference.square().mean((1, 2, 3)).sqrt()
    # Saving again leaves noise, which cancels in a small patch. A changed detail does not.
    local = functional.avg_pool2d(difference, 2, ceil_mode=True).abs().amax((1, 2, 3))
    contrast = (first + second).div(2).var((2, 3), correction=0).mean(1).sqrt()
    allowed = (MOST_RELATIVE_DIFFERENCE * contrast).clamp(_ROUNDING, MOST_DIFFERENCE)
    window = [min(side, _TINT_WINDOW) for side in difference.shape[2:]]
    chroma = difference - difference.mean(1, keepdim=True)
    tint = functional.avg_pool2d(chroma, window, stride=2).abs().amax((1, 2, 3))
    alike = (overall <= allowed) & (local <= MOST_LOCAL_DIFFERENCE) & (tint <= MOST_TINT_DIFFERENCE)
    return alike.numpy()


def _beyond_shift(first: Tensor, second: Tensor) -> Tensor:
    """The difference that a slight shift does not explain: a resized copy is cropped a bit off."""
    difference = first - second
    padded = functional.pad((first + second) / 2, (1, 1, 1, 1), mode="replicate")
    down = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    across = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    for slope, side in zip((down / 2, across / 2), first.shape[2:], strict=True):
        shift = (difference * slope).sum((1, 2, 3)) / slope.square().sum((1, 2, 3)).clamp_min(1e-9)
        most = _MOST_SHIFT * side
        difference = difference - shift.clamp(-most, most)[:, None, None, None] * slope
    return difference
