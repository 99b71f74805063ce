"""A shaded object on a floor before walls, with the six factors of 3DShapes.

Light does not depend on colour, so each of the 480 geometries is traced once and then tinted.
"""

import colorsys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from wherewhat.data.builtin import tracing
from wherewhat.data.builtin.tracing import SIDE, Solid, dot, to_pixels, turn, unit, vector
from wherewhat.data.labels import Labels, grid_labels
from wherewhat.data.readers.array import Stream
from wherewhat.data.readers.array_files import SHAPES3D_FACTORS
from wherewhat.data.readers.base import ordered_map

HUES = tuple(step / 10 for step in range(10))
SCALES = tuple(0.75 + step / 14 for step in range(8))
SHAPES = ("cube", "cylinder", "sphere", "capsule")
ORIENTATIONS = tuple(-30 + 30 * step / 7 for step in range(15))  # degrees
REGIONS = ("floor", "wall", "object", "sky")

_EYE, _TARGET, _HALF_VIEW = vector(0, 3.3, 6.4), vector(0, 1.45, 0), 0.42
_LIGHT = unit(vector(-0.62, 0.9, 0.55))
_ROOM_HALF_WIDTH, _BACK_WALL, _WALL_HEIGHT = 4.0, -4.2, 3.3
_SKY = (168, 216, 245)


@dataclass(frozen=True)
class _View:
    """The empty room from one viewpoint. Arrays have an entry for each ray."""

    eye: np.ndarray
    rays: np.ndarray
    points: np.ndarray
    region: np.ndarray
    light: np.ndarray


def regions(scale: int, shape: int, orientation: int) -> np.ndarray:
    """The share of each pixel that each of REGIONS covers, 4×64×64, for three class indices.

    The object's shadow counts as the floor that it falls on.
    """
    region, _, _ = _trace(scale, shape, orientation)
    return to_pixels(region == np.arange(len(REGIONS))[:, None])


def whole_set() -> tuple[Stream, Labels]:
    values = (HUES, HUES, HUES, SCALES, SHAPES, ORIENTATIONS)
    labels = grid_labels(dict(zip(SHAPES3D_FACTORS, values, strict=True)))
    geometries = list(product(*(range(len(factor)) for factor in values[3:])))

    def blocks() -> Iterator[np.ndarray]:
        layers = np.empty((3, len(HUES), len(geometries), SIDE, SIDE, 3), np.uint8)
        for index, traced in enumerate(ordered_map(lambda g: tinted_layers(*g), geometries)):
            layers[:, :, index] = traced
        for floor, wall in product(layers[0], layers[1]):
            room = floor + wall
            for solid in layers[2]:
                yield room + solid

    return Stream((len(labels.classes), SIDE, SIDE, 3), np.dtype(np.uint8), blocks), labels


def tinted_layers(scale: int, shape: int, orientation: int) -> np.ndarray:
    """Floor, wall and object in each hue, 3×10×64×64×3. A picture is the sum of one of each."""
    region, light, shine = _trace(scale, shape, orientation)
    covered = region == np.arange(len(REGIONS))[:, None]
    lit = to_pixels(covered * (light * (1 - shine)))[..., None]
    colours = np.array([colorsys.hsv_to_rgb(hue, 0.85, 250) for hue in HUES], np.float32)
    layers = lit[:3, None] * colours[:, None, None]
    layers[1] += lit[3] * np.array(_SKY, np.float32)
    layers[2] += to_pixels(shine)[..., None] * 250
    return layers.astype(np.uint8)  # rounding down keeps the sum within a byte


def _trace(scale: int, shape: int, orientation: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each ray: the region that it ends in, the light there, and the white highlight."""
    view, solid = _view(orientation), Solid(SHAPES[shape], 1.05 * SCALES[scale])
    region, shine = view.region.copy(), np.zeros_like(view.light)
    light = view.light * (1 - 0.42 * solid.shadow(view.points, _LIGHT, 0.08) * (region == 0))
    hit, normals = solid.trace(view.eye, view.rays)
    region[hit] = REGIONS.index("object")
    light[hit] = 0.36 + 0.1 * normals[0].clip(0) + 0.6 * dot(normals, _LIGHT).clip(0)
    shine[hit] = 0.4 * tracing.highlight(normals, view.rays[:, hit], _LIGHT)
    return region, light.clip(0, 1), shine


@cache
def _view(orientation: int) -> _View:
    eye = turn(_EYE, ORIENTATIONS[orientation])
    rays = tracing.camera_rays(eye, _TARGET, _HALF_VIEW)
    tiny = np.float32(1e-6)
    to_floor = eye[1] / np.maximum(-rays[1], tiny)
    to_back = (eye[2] - _BACK_WALL) / np.maximum(-rays[2], tiny)
    to_side = (_ROOM_HALF_WIDTH - eye[0] * np.sign(rays[0])) / np.maximum(abs(rays[0]), tiny)
    to_wall = np.minimum(to_back, to_side)
    x, y, z = points = eye + rays * np.minimum(to_floor, to_wall)
    region = np.where(to_floor <= to_wall, 0, np.where(y < _WALL_HEIGHT, 1, 3))

    # Each surface darkens towards where it meets another.
    from_walls = np.minimum(_ROOM_HALF_WIDTH - abs(x), z - _BACK_WALL).clip(0)
    floor = 1 - 0.2 / (1 + 1.5 * from_walls)
    facing = np.where(to_back < to_side, 0.88, np.where(x > 0, 1.0, 0.7)).astype(np.float32)
    wall = facing * (1 - 0.22 / (1 + 1.5 * y.clip(0)))
    light = np.where(region == 0, floor, np.where(region == 1, wall, np.float32(1)))
    return _View(eye, rays, points, region, light)
