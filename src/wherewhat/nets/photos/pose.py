"""The position, size and angle of a subject on a plain backdrop, and the warps that undo them.

They are adaptive moments (Bernstein and Jarvis 2002): a Gaussian window is fitted to the subject
again and again, so that other things in the frame hardly count.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

# The window's variance over that of what it holds. A wider one grows to take in a neighbour.
_WINDOW, _ITERATIONS = 1.5, 10
_LEAST_VARIANCE = 4e-4
_LARGEST_LOG_ZOOM = 1.0
_CONTRAST = 1.0


class Moments(NamedTuple):
    """Each has N values. Lengths are in halves of the picture's longer side."""

    x: Tensor
    y: Tensor
    log_size: Tensor
    angle: Tensor
    """Of the long axis, from −π/2 to π/2."""
    elongation: Tensor
    """The logarithm of the ratio of the axes."""
    skew: Tensor
    """Along the long axis: its sign tells the two ends apart."""


def coordinates(like: Tensor) -> tuple[Tensor, Tensor]:
    """x as 1×W and y as H×1, for maps …×H×W. Both are 0 in the middle."""
    height, width = like.shape[-2:]
    x, y = (
        (2 * torch.arange(count, device=like.device) + 1 - count) / max(height, width)
        for count in (width, height)
    )
    return x[None], y[:, None]


def corner_pixels(images: Tensor) -> Tensor:
    """N×4×C. Even a subject that was cut out closely leaves the corners to the backdrop."""
    return images[..., [0, 0, -1, -1], [0, -1, 0, -1]].mT


def sampled_at(images: Tensor, x: Tensor, y: Tensor, padding: str = "border") -> Tensor:
    """The images' values at N×H×W coordinates."""
    height, width = images.shape[-2:]
    longer = max(height, width)
    grid = torch.stack([x * (longer / width), y * (longer / height)], dim=-1)
    return functional.grid_sample(images, grid, padding_mode=padding, align_corners=False)


class PoseFinder(nn.Module):
    """Images in [−1, 1] to their subject's moments."""

    backdrop: Tensor
    noise: Tensor
    prior: Tensor

    def __init__(self, channels: int, height: int, width: int) -> None:
        super().__init__()
        self.register_buffer("backdrop", torch.zeros(channels))
        self.register_buffer("noise", torch.zeros(()))
        # Where subjects usually lie, so that a bright speck at the border is not taken for one.
        self.register_buffer("prior", torch.ones(height, width))

    def fit(self, images: Tensor) -> None:
        pixels = corner_pixels(images).flatten(0, 1)
        self.backdrop.copy_(pixels.median(0).values)
        self.noise.copy_(2 * (pixels - self.backdrop).square().mean(1).sqrt().median())
        usual = functional.avg_pool2d(self.mass(images).mean(0, True), 5, 1, 2)[0]
        self.prior.copy_((usual / usual.max().clamp_min(1e-6)).square() + 1e-4)

    def mass(self, images: Tensor) -> Tensor:
        """N×H×W, from 0 on the backdrop to 1 where the subject stands out clearly."""
        contrast = (images - self.backdrop[:, None, None]).square().mean(1).sqrt()
        return ((contrast - self.noise).clamp_min(0) / _CONTRAST).tanh()

    def forward(self, images: Tensor) -> Moments:
        mass, (x, y) = self.mass(images) + 1e-6, coordinates(images)
        window = self.prior

        def mean(values: Tensor) -> Tensor:
            return (weights * values).sum((1, 2), keepdim=True)

        for _ in range(_ITERATIONS):
            weights = mass * window
            weights = weights / weights.sum((1, 2), keepdim=True)
            centre_x, centre_y = mean(x), mean(y)
            dx, dy = x - centre_x, y - centre_y
            xx, yy = mean(dx * dx) + _LEAST_VARIANCE, mean(dy * dy) + _LEAST_VARIANCE
            xy = mean(dx * dy)
            distance = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (xx * yy - xy * xy)
            window = (-distance / (2 * _WINDOW)).exp()
        half_sum, half_gap = (xx + yy) / 2, (((xx - yy) / 2).square() + xy.square()).sqrt()
        angle = torch.atan2(2 * xy, xx - yy + 1e-12) / 2
        along = dx * angle.cos() + dy * angle.sin()
        elongation = ((half_sum + half_gap) / (half_sum - half_gap)).log() / 2
        found = (centre_x, centre_y, half_sum.log() / 2, angle, elongation, mean(along**3))
        return Moments(*(values[:, 0, 0] for values in found))


class Pose(NamedTuple):
    """The similarity that takes the canonical frame to the picture. Each has N values."""

    x: Tensor
    y: Tensor
    log_zoom: Tensor
    angle: Tensor

    def to_picture(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        shift_x, shift_y, zoom, cos, sin = self._terms()
        return shift_x + zoom * (cos * x - sin * y), shift_y + zoom * (sin * x + cos * y)

    def to_canonical(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        shift_x, shift_y, zoom, cos, sin = self._terms()
        x, y = (x - shift_x) / zoom, (y - shift_y) / zoom
        return cos * x + sin * y, cos * y - sin * x

    def undo(self, images: Tensor, backdrop: Tensor) -> Tensor:
        """The images in the canonical frame. What lies outside them has the backdrop's colour."""
        return _warped(images, self.to_picture(*coordinates(images)), backdrop)

    def apply(self, images: Tensor, backdrop: Tensor) -> Tensor:
        return _warped(images, self.to_canonical(*coordinates(images)), backdrop)

    def _terms(self) -> list[Tensor]:
        zoom = self.log_zoom.clamp(-_LARGEST_LOG_ZOOM, _LARGEST_LOG_ZOOM).exp()
        terms = (self.x, self.y, zoom, self.angle.cos(), self.angle.sin())
        return [term[:, None, None] for term in terms]


def _warped(images: Tensor, points: tuple[Tensor, Tensor], backdrop: Tensor) -> Tensor:
    colour = backdrop[:, None, None]
    return sampled_at(images - colour, *points, padding="zeros") + colour
