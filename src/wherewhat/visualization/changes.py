"""How much, where and how a code changes generated pictures, from one end to the other."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from wherewhat.protocols import CodeModel
from wherewhat.visualization import inline, tiles

VISIBLE_LEVELS, CLEAR_LEVELS = 10, 25
"""A change by so many of 255 levels can be seen on a close look, and at a glance."""

_MOST_CHANGED_SHARE = 0.01
_EDGES_IN_PLACE = 0.9
_OFF_CENTRE, _WIDESPREAD = 0.12, 0.27  # as shares of a side
_REGIONS = (
    ("at the top left", "at the top", "at the top right"),
    ("on the left", "in the middle", "on the right"),
    ("at the bottom left", "at the bottom", "at the bottom right"),
)


@dataclass(frozen=True)
class Change:
    levels: float
    """How far the hundredth of the pixels that change most move, of 255 levels."""
    description: str


def code_changes(model: CodeModel, starts: Tensor) -> list[Change]:
    """Of each control, moved as far as the pages move it, from N×d starts."""
    paths = tiles.traversal_codes(starts, range(model.control_count), 3, tiles.shown_limit(model))
    return [change_along(tiles.generate_tiles(model, path, inline.LARGEST_TILE)) for path in paths]


def change_along(strips: np.ndarray) -> Change:
    """From N×steps tiles. The middle counts too, since the two ends of a hue look alike."""
    starts = (strips[:, 0], strips[:, strips.shape[1] // 2])
    return max((_change(start, strips[:, -1]) for start in starts), key=lambda one: one.levels)


def _change(low: np.ndarray, high: np.ndarray) -> Change:
    low, high = low.astype(np.float32), high.astype(np.float32)
    size = np.abs(high - low).max(axis=-1)
    count = max(round(_MOST_CHANGED_SHARE * size[0].size), 1)
    levels = float(np.sort(size.reshape(len(size), -1))[:, -count:].mean())
    if levels < 1:
        return Change(levels, "No visible change")
    return Change(levels, f"{_kind(low, high, size)}, {_where(np.square(size).mean(0))}")


def _kind(low: np.ndarray, high: np.ndarray, size: np.ndarray) -> str:
    """Colour and brightness leave the edges where they are, and only make them weaker."""
    first, second = (_edges(end) * _near(size) for end in (low, high))
    # The floor counts a region without edges at either end as unmoved.
    floor = float(np.square(size).sum()) * 1e-3
    lengths = (np.square(first).sum() + floor) * (np.square(second).sum() + floor)
    if ((first * second).sum() + floor) / lengths**0.5 < _EDGES_IN_PLACE:
        return "Shape or position"
    difference = high - low
    grey = np.square(difference.mean(axis=-1)).sum()
    return "Colour" if difference.var(axis=-1).sum() > grey / 4 else "Brightness"


def _edges(some: np.ndarray) -> np.ndarray:
    down, across = (np.diff(some, axis=k, append=some.take([-1], k)) for k in (1, 2))
    return np.sqrt((np.square(down) + np.square(across)).sum(axis=-1))


def _near(size: np.ndarray) -> np.ndarray:
    """Weights for `_edges`, whose value at a pixel also depends on the next one."""
    padded = np.pad(size, ((0, 0), (0, 1), (0, 1)))
    return np.maximum.reduce([size, padded[:, 1:, :-1], padded[:, :-1, 1:]]) / size.max()


def _where(energy: np.ndarray) -> str:
    weights = energy / energy.sum()
    places, variance = [], 0.0
    for profile in (weights.sum(1), weights.sum(0)):
        positions = (np.arange(len(profile)) + 0.5) / len(profile) - 0.5
        centre = float(profile @ positions)
        variance += float(profile @ np.square(positions - centre))
        places.append(1 + (centre > _OFF_CENTRE) - (centre < -_OFF_CENTRE))
    if places == [1, 1] and variance > _WIDESPREAD**2:
        return "across the picture"
    return _REGIONS[places[0]][places[1]]
