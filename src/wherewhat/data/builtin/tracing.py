"""A small ray tracer for one solid on a floor. y is up, and vectors are 3×n float32 arrays.

Only +, −, ×, ÷ and √ touch the pixels. Those round alike on every processor, which sin, exp, powers
and matrix products do not.
"""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

SIDE = 64
_SAMPLES = 3  # rays along each side of a pixel
_FAR = np.float32(1e6)

Span = tuple[np.ndarray, np.ndarray]  # where each ray enters and leaves; a miss leaves first


def vector(x: float, y: float, z: float) -> np.ndarray:
    return np.array([[x], [y], [z]], np.float32)


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def unit(a: np.ndarray) -> np.ndarray:
    return a / np.sqrt(dot(a, a))


def turn(a: np.ndarray, degrees: float) -> np.ndarray:
    """Rotate about the vertical axis."""
    cos, sin = (round(f(math.radians(degrees)), 6) for f in (math.cos, math.sin))
    return np.stack([cos * a[0] + sin * a[2], a[1], cos * a[2] - sin * a[0]])


def camera_rays(eye: np.ndarray, target: np.ndarray, half_view: float) -> np.ndarray:
    """Unit rays, row by row. `half_view` is the tangent of half the field of view."""
    ahead = unit(target - eye)
    right = unit(np.stack([-ahead[2], 0 * ahead[1], ahead[0]]))
    up = np.cross(right, ahead, axis=0)
    count = SIDE * _SAMPLES
    offsets = (2 * np.arange(count, dtype=np.float32) + 1 - count) * (half_view / count)
    return unit(ahead + right * np.tile(offsets, count) - up * offsets.repeat(count))


def to_pixels(samples: np.ndarray) -> np.ndarray:
    """The mean over each pixel's rays: …×n becomes …×64×64."""
    grid = samples.astype(np.float32).reshape(*samples.shape[:-1], SIDE, _SAMPLES, SIDE, _SAMPLES)
    cells = (grid[..., i, :, j] for i in range(_SAMPLES) for j in range(_SAMPLES))
    return reduce(np.add, cells) / _SAMPLES**2  # adds in a fixed order, unlike np.sum


@dataclass(frozen=True)
class Solid:
    """A cube, cylinder, sphere or capsule that stands on the floor at (x, z)."""

    shape: str
    radius: float
    x: float = 0
    z: float = 0
    degrees: float = 0

    def trace(self, origin: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the unit rays from one origin that hit, and the normal at each hit."""
        origin = self._local(origin)
        near = np.flatnonzero(self._within_reach(origin, rays := turn(rays, -self.degrees)))
        distance = self._distance(origin, rays[:, near])
        hit = near[distance < _FAR]
        points = origin + rays[:, hit] * distance[distance < _FAR]
        return hit, turn(self._normal(points), self.degrees)

    def shadow(self, points: np.ndarray, light: np.ndarray, softness: float) -> np.ndarray:
        """The share of a wide light, in the unit direction `light`, that the solid hides."""
        points, light = self._local(points), turn(light, -self.degrees)
        near = np.flatnonzero(self._within_reach(points, light, margin=1 + 3 * softness))
        hidden = np.zeros(points.shape[1], np.float32)
        points = points[:, near]
        spots = [(0, 0), (1, 0.4), (-1, -0.4), (-0.4, 1), (0.4, -1)]
        rays = (unit(light + softness * vector(x, 0, z)) for x, z in spots)
        hidden[near] = sum(self._distance(points, ray) < _FAR for ray in rays) / len(spots)
        return hidden

    @property
    def _half_height(self) -> float:
        """In radii, as are all lengths below; the solid's centre is the origin."""
        return {"cube": 0.85, "cylinder": 1.05, "sphere": 1.0, "capsule": 1.4}[self.shape]

    def _local(self, points: np.ndarray) -> np.ndarray:
        centre = vector(self.x, self._half_height * self.radius, self.z)
        return turn(points - centre, -self.degrees) / self.radius

    def _within_reach(self, origin: np.ndarray, rays: np.ndarray, margin: float = 1) -> np.ndarray:
        along = dot(origin, rays)
        return dot(origin, origin) - along * along < 2.25 * margin * margin

    def _distance(self, origin: np.ndarray, rays: np.ndarray) -> np.ndarray:
        height = self._half_height
        if self.shape == "cube":
            return _enter(*(_slab(origin[k], rays[k], height) for k in range(3)))
        if self.shape == "sphere":
            return _enter(_ball(origin, rays, 1))
        flat = vector(1, 0, 1)
        tube = _ball(origin * flat, rays * flat, 0.85)
        if self.shape == "cylinder":
            return _enter(tube, _slab(origin[1], rays[1], height))
        ends = [_enter(_ball(origin + vector(0, y, 0), rays, 0.85)) for y in (-0.55, 0.55)]
        return np.minimum(np.minimum(*ends), _enter(tube, _slab(origin[1], rays[1], 0.55)))

    def _normal(self, points: np.ndarray) -> np.ndarray:
        if self.shape == "cube":
            return unit(points * (abs(points) >= abs(points).max(axis=0)))
        if self.shape == "cylinder":
            on_top = points[1] > self._half_height - 1e-3
            return unit(np.where(on_top, vector(0, 1, 0), points * vector(1, 0, 1)))
        spine = points[1].clip(-0.55, 0.55) * (self.shape == "capsule")
        return unit(points - vector(0, 1, 0) * spine)


def highlight(normals: np.ndarray, rays: np.ndarray, light: np.ndarray) -> np.ndarray:
    """Blinn-Phong's (n·h)³², by squaring."""
    shine = dot(normals, unit(light - rays)).clip(0.1)
    for _ in range(5):
        shine = shine * shine
    return shine


def _slab(origin: np.ndarray, ray: np.ndarray, half_width: float) -> Span:
    ray = np.where(abs(ray) < 1e-9, np.float32(1e-9), ray)
    first, second = (-half_width - origin) / ray, (half_width - origin) / ray
    return np.minimum(first, second), np.maximum(first, second)


def _ball(origin: np.ndarray, rays: np.ndarray, radius: float) -> Span:
    a, b = dot(rays, rays), dot(origin, rays)
    discriminant = b * b - a * (dot(origin, origin) - radius * radius)
    root = np.where(discriminant < 0, np.float32(-1), np.sqrt(abs(discriminant)))
    return (-b - root) / a, (-b + root) / a


def _enter(*spans: Span) -> np.ndarray:
    """How far each ray goes to the region that the spans share; _FAR if it misses."""
    enter, leave = np.max([s[0] for s in spans], axis=0), np.min([s[1] for s in spans], axis=0)
    return np.where((enter < leave) & (leave > 0), enter, _FAR)
