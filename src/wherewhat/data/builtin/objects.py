"""One or two solids on a grey floor, with the factors of Clevr-Simple and Clevr-Complex."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product

import numpy as np

from wherewhat.data.builtin import tracing
from wherewhat.data.builtin.tracing import SIDE, Solid, dot, to_pixels, unit, vector
from wherewhat.data.labels import Labels, grid_labels, named_labels
from wherewhat.data.readers.array import Stream
from wherewhat.data.readers.base import ordered_map

COLOURS = {
    "red": (220, 45, 40),
    "orange": (240, 135, 30),
    "yellow": (245, 220, 50),
    "green": (50, 165, 60),
    "cyan": (50, 205, 210),
    "blue": (50, 90, 225),
    "purple": (135, 55, 205),
    "pink": (240, 105, 180),
}
SHAPES = ("cube", "cylinder", "sphere")

_PAIRS = 50_000
_BLOCK = 64
_EYE, _TARGET, _HALF_VIEW = vector(0, 10.5, 12), vector(0, 0.7, 0), 0.262
_LIGHT = unit(vector(-0.55, 1, 0.4))
_CUBE_DEGREES = 35  # shows three faces


def one_object() -> tuple[Stream, Labels]:
    xs, ys = _steps(-2.05, 2.05, 20), _steps(-2.7, 2.7, 20)
    labels = grid_labels({"color": list(COLOURS), "shape": SHAPES, "x": xs, "y": ys})
    solids = [Solid(shape, 1.1, x, y, _CUBE_DEGREES) for shape, x, y in product(SHAPES, xs, ys)]
    colour, geometry = np.divmod(np.arange(len(labels.classes)), len(solids))
    return _stream([(solids, geometry, colour)]), labels


def two_objects() -> tuple[Stream, Labels]:
    """A fixed random draw from 21 million combinations. Each object keeps to its own half."""
    sizes, ys = (0.6, 0.73, 0.86), _steps(-2.7, 2.7, 8)
    halves = {"left": _steps(-2.45, -1.05, 8), "right": _steps(1.05, 2.45, 8)}
    random = np.random.RandomState(0)  # the generator whose stream NumPy promises to keep
    factors: dict[str, Sequence[object]] = {}
    columns, parts = [], []
    for half, xs in halves.items():
        own: dict[str, Sequence[object]] = {
            "color": list(COLOURS),
            "shape": SHAPES,
            "size": sizes,
            "x": xs,
            "y": ys,
        }
        counts = [len(values) for values in own.values()]
        classes = [random.randint(count, size=_PAIRS, dtype=np.int32) for count in counts]
        solids = [Solid(*geometry, _CUBE_DEGREES) for geometry in product(SHAPES, sizes, xs, ys)]
        parts.append((solids, np.ravel_multi_index(classes[1:], counts[1:]), classes[0]))
        factors |= {f"{half}_{name}": values for name, values in own.items()}
        columns += classes
    return _stream(parts), named_labels(np.stack(columns, axis=1), factors)


def _steps(first: float, last: float, count: int) -> list[float]:
    return [first + (last - first) * step / (count - 1) for step in range(count)]


def _stream(parts: Sequence[tuple[list[Solid], np.ndarray, np.ndarray]]) -> Stream:
    """Each part is one object: its possible solids, and which solid and colour each picture has."""
    count = len(parts[0][1])
    palette = np.array(list(COLOURS.values()), np.float32)[..., None, None]

    def blocks() -> Iterator[np.ndarray]:
        traced = [np.stack(list(ordered_map(_layers, solids))) for solids, _, _ in parts]
        floor = to_pixels(_floor()[2])
        for start in range(0, count, _BLOCK):
            rows = slice(start, start + _BLOCK)
            grey, seen, tinted = np.float32(0.5), floor, np.float32(0)  # the half rounds to nearest
            for layers, (_, geometry, colour) in zip(traced, parts, strict=True):
                left, light, shine = layers[geometry[rows]].swapaxes(0, 1)
                grey, seen = grey + shine, seen * left
                tinted = tinted + light[:, None] * palette[colour[rows]]
            planes = ((grey + seen)[:, None] + tinted).astype(np.uint8)
            yield np.stack(list(planes.swapaxes(0, 1)), axis=-1)

    return Stream((count, SIDE, SIDE, 3), np.dtype(np.uint8), blocks)


def _layers(solid: Solid) -> np.ndarray:
    """3×64×64: the share of the floor's light that is left, the solid's light, its highlight."""
    rays, points, _ = _floor()
    layers = np.zeros((3, rays.shape[1]), np.float32)
    layers[0] = 1 - 0.45 * solid.shadow(points, _LIGHT, 0.12)
    hit, normals = solid.trace(_EYE, rays)
    shine = 0.45 * tracing.highlight(normals, rays[:, hit], _LIGHT)
    light = 0.3 + 0.14 * normals[0].clip(0) + 0.7 * dot(normals, _LIGHT).clip(0)
    layers[:, hit] = [0 * shine, light.clip(0, 1) * (1 - shine), 250 * shine]
    return to_pixels(layers)


@cache
def _floor() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The camera's rays, where each meets the floor, and how bright the floor is there."""
    rays = tracing.camera_rays(_EYE, _TARGET, _HALF_VIEW)
    points = _EYE - rays * (_EYE[1] / rays[1])
    from_lamp = points - vector(-1, 0, 1.5)
    return rays, points, 150 / (1 + 0.005 * dot(from_lamp, from_lamp))
