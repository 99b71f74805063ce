"""Our addition: a dial that turns the finished picture, and the compass that reads it.

Gradients do not find an object's angle: they stop at the nearest likeness. The compass tries
every angle against a learned template.
"""

import math

import torch
from torch import Tensor, nn

RINGS, SPOKES = 12, 64
_SPOKE_ANGLE = 2 * math.pi / SPOKES
# The template must move slowly at the networks' learning rate, or the angles jitter.
_TEMPLATE_GAIN = 0.05
# A symmetric object fits in several ways. This favours the one that needs the least turn.
_LEAN = 0.2
_PEAK_SPOKES = 3


def turned(x: Tensor, angles: Tensor) -> Tensor:
    """N×C×R×R pictures, turned clockwise about their centres."""
    places = torch.arange(x.shape[2], device=x.device) - (x.shape[2] - 1) / 2
    cos, sin = angles.cos()[:, None, None], angles.sin()[:, None, None]
    return _sampled(x, cos * places[:, None] - sin * places, sin * places[:, None] + cos * places)


def rings_of(x: Tensor) -> Tensor:
    """N×C×RINGS×SPOKES: how each circle about the centre differs from its mean, by its length."""
    radii = (torch.arange(RINGS, device=x.device)[:, None] + 0.5) / RINGS
    spokes = torch.arange(SPOKES, device=x.device) * _SPOKE_ANGLE
    reach = radii[None] * x.shape[2] / 2
    rings = _sampled(x, reach * spokes.sin(), reach * spokes.cos())
    return (rings - rings.mean(3, keepdim=True)) * radii.sqrt()


def best_turns(rings: Tensor, template: Tensor) -> Tensor:
    """N angles: how far the template must be turned to look most like each picture's rings."""
    spokes = torch.arange(SPOKES, device=rings.device)
    shifted = template[..., (spokes[:, None] - spokes + SPOKES) % SPOKES]
    with torch.autocast(rings.device.type, enabled=False):
        fits = rings.flatten(1) @ shifted.flatten(0, 2)

    def around(centres: Tensor, reach: int) -> Tensor:
        steps = torch.arange(SPOKES - reach, SPOKES + reach + 1, device=rings.device)
        return fits.gather(1, (centres[:, None] + steps) % SPOKES)

    leaning = fits + _LEAN * fits.amax(1, keepdim=True) * (spokes * _SPOKE_ANGLE).cos()
    near = leaning.argmax(1)
    peak = near + around(near, _PEAK_SPOKES).argmax(1) - _PEAK_SPOKES
    before, top, after = around(peak, 1).unbind(1)
    vertex = (after - before) / (2 * (2 * top - before - after)).clamp_min(1e-9)
    return (peak + vertex.clamp(-0.5, 0.5)) * _SPOKE_ANGLE


class Compass(nn.Module):
    """Maps N centred pictures to their N angles."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.template = nn.Parameter(torch.randn(channels, RINGS, SPOKES) * 0.1)

    def forward(self, centred: Tensor) -> Tensor:
        return best_turns(rings_of(centred), self.template.detach() * _TEMPLATE_GAIN)

    def misfit(self, upright: Tensor) -> Tensor:
        """Minimising it makes the template the mean of the pictures that were turned back."""
        return (rings_of(upright) - self.template * _TEMPLATE_GAIN).square().sum((1, 2, 3)).mean()


def _sampled(x: Tensor, down: Tensor, right: Tensor) -> Tensor:
    """Bilinear, at N×H×W or 1×H×W places counted from the centre; `grid_sample` fails on MPS."""
    side, pixels = x.shape[2], x.float().flatten(2)
    rows, columns = ((p.flatten(1) + (side - 1) / 2).clamp(0, side - 1) for p in (down, right))
    top, left = (p.detach().floor().clamp_max(side - 2) for p in (rows, columns))
    corner = (top.long() * side + left.long())[:, None].expand(x.shape[0], x.shape[1], -1)
    a, b, c, d = (pixels.gather(2, corner + step) for step in (0, 1, side, side + 1))
    across, along = (columns - left)[:, None], (rows - top)[:, None]
    return a.lerp(b, across).lerp(c.lerp(d, across), along).unflatten(2, down.shape[1:])
