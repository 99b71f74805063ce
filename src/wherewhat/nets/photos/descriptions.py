"""Saying in words where a control acts and what kind of change it is."""

import math

import torch
from torch import Tensor, nn

from wherewhat.nets.layout import Layout
from wherewhat.nets.photos.controls import MEASUREMENTS

APPEARANCES = ("colour", "shape", "texture")
SPOT, FACING, SIDES = "spot", "facing", "sides"
KINDS = (*MEASUREMENTS, *APPEARANCES, SPOT, FACING, SIDES)
"""A model file holds each control's index in this."""

_WHOLE_PHRASES = {
    "x": "Position of the subject, from left to right",
    "y": "Position of the subject, from top to bottom",
    "size": "Size of the subject, from small to large",
    "angle": "Angle of the subject, turning clockwise",
    "elongation": "Shape of the subject, from wide to tall",
    "warmth": "Colour of the subject, from blue to red or yellow",
    "lightness": "Colour of the subject, from dark to light",
    "tint": "Colour of the subject, from purple to green",
    "light across": "Light, from the left side to the right",
    "light down": "Light, from the top to the bottom",
    SPOT: "A small spot that can be anywhere, from absent to strong",
    FACING: "Shape, left against right: usually the way the subject faces",
}
_CHANGES = {
    "colour": "Colour or light",
    "shape": "Shape",
    "texture": "Texture",
    SIDES: "A difference between left and right",
}
_REGIONS = (
    ("at the top left", "at the top", "at the top right"),
    ("on the left", "in the middle", "on the right"),
    ("at the bottom left", "at the bottom", "at the bottom right"),
)
# Below, lengths are shares of the picture's side.
_OFF_CENTRE, _AT_THE_SIDES, _WIDESPREAD = 0.12, 0.24, 0.25
_BAND = 1.7
# A mouth or a forehead. To redraw more would make the subject another one.
_LOCAL_AREA = 0.15


def place_size(layout: Layout) -> tuple[int, int]:
    """The rows and columns of a control's map: about 32 × 32."""
    merged = max(layout.patch // 2, 1)
    return -(-layout.height // merged), -(-layout.width // merged)


class Descriptions(nn.Module):
    """What was measured of each control when it was found."""

    kinds: Tensor
    places: Tensor

    def __init__(self, layout: Layout, count: int) -> None:
        super().__init__()
        self.register_buffer("kinds", torch.zeros(count, dtype=torch.long))
        self.register_buffer("places", torch.ones(count, *place_size(layout)))

    def local_controls(self) -> list[int]:
        """Those that change the shape or texture of a small part."""
        rows = zip(self.kinds.tolist(), self.places.square().mean((1, 2)).tolist(), strict=True)
        return [
            control
            for control, (kind, area) in enumerate(rows)
            if KINDS[kind] in ("shape", "texture") and area < _LOCAL_AREA
        ]

    def in_words(self, has_upright: bool) -> list[str]:
        rows = zip(self.kinds.tolist(), self.places.cpu(), strict=True)
        return [describe(KINDS[kind], place, has_upright) for kind, place in rows]


def describe(kind: str, place: Tensor, has_upright: bool) -> str:
    """`place` is an H×W map of the size of the change."""
    if kind == "elongation" and not has_upright:
        return "Shape of the subject, from round to elongated"
    if kind in _WHOLE_PHRASES:
        return _WHOLE_PHRASES[kind]
    return f"{_CHANGES[kind]}, {_where(place, has_upright)}"


def _where(place: Tensor, has_upright: bool) -> str:
    weights = place.pow(4) / place.pow(4).sum()
    y, x = torch.meshgrid(*((torch.arange(n) + 0.5) / n - 0.5 for n in place.shape), indexing="ij")

    def mean(values: Tensor) -> float:
        return float((weights * values).sum())

    if not has_upright:
        radius = mean(x.hypot(y))
        if radius < _OFF_CENTRE:
            return "at the centre"
        return (
            "towards the outline" if radius > _AT_THE_SIDES + _OFF_CENTRE else "across the subject"
        )
    row, column = (1 + (mean(at) > _OFF_CENTRE) - (mean(at) < -_OFF_CENTRE) for at in (y, x))
    if column == 1 and mean(x.abs()) > _AT_THE_SIDES:
        return ("at the top and the sides", "at both sides", "low at both sides")[row]
    width, height = (mean((at - mean(at)).square()) ** 0.5 for at in (x, y))
    if row == column == 1 and math.hypot(width, height) > _WIDESPREAD:
        return "across the subject"
    return ("in a band " if width > _BAND * height else "") + _REGIONS[row][column]
