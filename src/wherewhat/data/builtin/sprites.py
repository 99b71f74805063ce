"""White shapes on black, in the geometry of dSprites."""

from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from wherewhat.data.labels import Labels, grid_labels
from wherewhat.data.readers.array import Stream

SIDE = 64
SHAPES = ("square", "ellipse", "heart")
SCALES = tuple(0.5 + 0.1 * step for step in range(6))
# Every fourth of dSprites' 40 angles, and every second of its 32 positions.
ANGLES = tuple(2 * np.pi * step / 39 for step in range(0, 40, 4))
POSITIONS = tuple(step / 31 for step in range(0, 32, 2))

_REACH = 16  # no shape reaches further from its anchor, in pixels at scale 1
_HEART_HALF_WIDTH = 9.6
_HEART_STEPS = 4096
# Decides a pixel whose centre lies exactly on an edge, the same way under any rounding.
_EDGE = 1e-9


def render(shape: str, scale: float, angle: float, x: ArrayLike, y: ArrayLike) -> np.ndarray:
    """One sprite at each of N positions: N×64×64 uint8, 0 or 255.

    `scale` is 0.5 to 1 in the set, and `angle` is in radians, counter-clockwise. `x` and `y` run
    from 0 to 1, rightwards and downwards, and put the anchor at pixel 16 + 32·x, 16 + 32·y.
    """
    anchors = 16 + 32 * np.stack(np.broadcast_arrays(np.atleast_1d(x), np.atleast_1d(y)))
    reach = int(np.ceil(_REACH * scale))
    near = np.floor(anchors).astype(int)[..., None] + np.arange(-reach, reach + 1)
    columns, rows = near.clip(0, SIDE - 1)
    dx = (columns + 0.5 - anchors[0][:, None])[:, None, :] / scale
    dy = (rows + 0.5 - anchors[1][:, None])[:, :, None] / scale
    cos, sin = np.cos(angle), np.sin(angle)
    lit = _inside(shape, u=dx * cos - dy * sin, v=dx * sin + dy * cos)
    pictures = np.zeros((len(lit), SIDE, SIDE), np.uint8)
    pictures[np.arange(len(lit))[:, None, None], rows[:, :, None], columns[:, None, :]] = lit
    return pictures * np.uint8(255)


def whole_set() -> tuple[Stream, Labels]:
    labels = grid_labels(
        {"shape": SHAPES, "scale": SCALES, "orientation": ANGLES, "x": POSITIONS, "y": POSITIONS}
    )
    x, y = np.array(list(product(POSITIONS, POSITIONS))).T

    def blocks() -> Iterator[np.ndarray]:
        for shape, scale, angle in product(SHAPES, SCALES, ANGLES):
            yield render(shape, scale, angle, x, y)[..., None]

    return Stream((len(labels.classes), SIDE, SIDE, 1), np.dtype(np.uint8), blocks), labels


def _inside(shape: str, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    if shape == "square":
        return np.maximum(abs(u), abs(v)) <= 9.6 + _EDGE
    if shape == "ellipse":
        return (u / 12.8) ** 2 + (v / 7.2) ** 2 <= 1 + _EDGE
    top, bottom = _heart_outline()
    step = (abs(u) * (_HEART_STEPS / _HEART_HALF_WIDTH) + _EDGE).astype(np.intp)
    return (top.take(step, mode="clip") <= v) & (v <= bottom.take(step, mode="clip"))


@cache
def _heart_outline() -> tuple[np.ndarray, np.ndarray]:
    """The heart's upper and lower edge v at even steps of |u| = 9.6·sin³t; then an empty step."""
    t = np.arcsin(np.cbrt((np.arange(_HEART_STEPS) + 0.5) / _HEART_STEPS))
    t = np.stack([t, np.pi - t])
    v = -1.45 - 0.664 * (13 * np.cos(t) - 5 * np.cos(2 * t) - 2 * np.cos(3 * t) - np.cos(4 * t))
    return np.append(v[0], np.inf), np.append(v[1], -np.inf)
