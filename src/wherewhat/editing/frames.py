"""Where in a photograph the model's picture lies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wherewhat.data.cropping import UNCROPPED
from wherewhat.data.dataset import to_images
from wherewhat.data.fitting import (
    Box,
    Size,
    central_box,
    fit_picture,
    kept_boxes,
    padded_box,
    with_channels,
)
from wherewhat.data.settings import Preprocessing
from wherewhat.editing.filters import pair, pixel_centres, size_of
from wherewhat.editing.motion import sampled
from wherewhat.editing.samples import as_tensor
from wherewhat.errors import DataError, SettingsError

Edges = tuple[float, float, float, float]
WHOLE = "whole"


class Placement(NamedTuple):
    box: Box
    tilt: float = 0
    """Degrees by which the box is turned clockwise about its middle."""

    def __str__(self) -> str:
        return ",".join(f"{n:.10g}" for n in (*self.box, *[self.tilt] * bool(self.tilt)))


# A box, WHOLE for the picture as training would cut it, or None to look for the subject.
GivenBox = Placement | str | None


@dataclass(frozen=True)
class Frame:
    box: Box
    """The part of the photograph that holds the subject."""
    edges: Edges
    """Of the model's picture. With padding, they lie beyond the photograph's."""
    seen: Tensor
    """C×H×W: what the model sees."""
    size: Size
    """Of the photograph."""
    tilt: float = 0
    codes: Tensor | None = None
    fit: float = 0
    """The encoder's codes and their fit, if they were read on the way."""

    @property
    def scale(self) -> Tensor:
        """2×1×1: the photograph's pixels in one of the model's, across and down."""
        left, top, right, bottom = self.edges
        return pair(right - left, bottom - top) / size_of(self.seen)

    def to_photograph(self, points: Tensor) -> Tensor:
        """From 2×h×w points in the model's picture."""
        return self._centre + turned((points - size_of(self.seen) / 2) * self.scale, self.tilt)

    def from_photograph(self, points: Tensor) -> Tensor:
        return size_of(self.seen) / 2 + turned(points - self._centre, -self.tilt) / self.scale

    @property
    def _centre(self) -> Tensor:
        return torch.tensor(self.edges).view(2, 2, 1, 1).sum(0) / 2


def turned(offsets: Tensor, degrees: float) -> Tensor:
    """2×h×w offsets, turned clockwise."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return torch.tensordot(torch.tensor([[cos, -sin], [sin, cos]]), offsets, 1)


def view(picture: Image.Image, points: Tensor, channels: int) -> Tensor:
    """C×h×w: the picture at an even grid of 2×h×w points. Beyond it, its border is repeated."""
    steps = (points[:, 0, -1] - points[:, 0, 0], points[:, -1, 0] - points[:, 0, 0])
    spacing = max(sum(map(torch.norm, steps)) / max(sum(points.shape[1:]) - 2, 1), 1)
    limit = torch.tensor(picture.size)
    first = (points.amin((1, 2)) - spacing).floor().clamp_min(0).minimum(limit - 1)
    last = (points.amax((1, 2)) + spacing).ceil().minimum(limit).maximum(first + 1)
    size = ((last - first) / spacing).ceil()
    columns, rows = size.int().tolist()
    box = rounded([*first.tolist(), *last.tolist()])
    part = picture.resize((columns, rows), box=box, reducing_gap=3)
    points = (points - first[:, None, None]) * (size / (last - first))[:, None, None]
    return sampled(as_tensor(part, channels), points).clamp(0, 1)


def frame_of(picture: Image.Image, to: Preprocessing, part: Box | None = None) -> Frame:
    """The picture, or a part of it, cut and scaled as a training picture was."""
    size, (x, y) = picture.size, part[:2] if part else (0, 0)
    if part:  # It says where the subject is, as the crop would have.
        picture = picture.crop(part)
        to = to.model_copy(update={"crop": UNCROPPED})
    box = kept_boxes(picture, to)[-1]
    left, top, right, bottom = central_box(box, to.size) if to.fit == "crop" else box
    box = (left + x, top + y, right + x, bottom + y)
    seen = to_images(with_channels(fit_picture(picture, to)[-1:], to.channels))[0]
    return Frame(box, _padded_edges(box, to.size) if to.fit == "pad" else box, seen, size)


def exact_frame(picture: Image.Image, to: Preprocessing, box: Box, tilt: float = 0) -> Frame:
    """The box itself as the model's picture."""
    if not tilt:
        return frame_of(picture, to.model_copy(update={"fit": "stretch", "recipe": "none"}), box)
    frame = Frame(box, box, torch.empty(to.channels, *to.size[::-1]), picture.size, tilt)
    points = frame.to_photograph(pixel_centres(*to.size[::-1]))
    return replace(frame, seen=view(picture, points, to.channels))


def frames_in(picture: Image.Image, to: Preprocessing, box: Box, tilt: float) -> list[Frame]:
    """Two ways to see a box of another shape: as a training picture, and widened to hold it all."""
    width, height = picture.size
    left, top, right, bottom = wider = _padded_edges(box, to.size)
    if tilt:
        return [exact_frame(picture, to, rounded(wider), tilt)]
    around = (max(left, 0), max(top, 0), min(right, width), min(bottom, height))
    padding = to.model_copy(update={"fit": "pad", "recipe": "none"})
    wide = frame_of(picture, padding, rounded(around))
    return [frame_of(picture, to, box), replace(wide, box=box)]


def parse_box(box: str | Sequence[float] | None) -> GivenBox:
    """From what --box takes: four edges and perhaps a tilt, or WHOLE."""
    if box is None or (isinstance(box, str) and box == WHOLE):
        return box
    try:
        edges = np.array(box.split(",") if isinstance(box, str) else box, dtype=float)
        left, top, right, bottom = rounded(edges[:4].tolist())
        [tilt] = edges[4:].tolist() or [0]
    except (TypeError, ValueError, OverflowError, IndexError):
        left = top = right = bottom = tilt = 0
    if not (right - left > 1 and bottom - top > 1 and abs(tilt) <= 360):
        raise SettingsError(
            f"The box {box!r} is not LEFT,TOP,RIGHT,BOTTOM. "
            "Give its edges in pixels from the top left corner, such as 40,20,168,148. "
            "A fifth number tilts it clockwise, in degrees."
        )
    return Placement((left, top, right, bottom), tilt)


def box_inside(box: Box, size: Size, label: str) -> Box:
    """The part of the box that lies in a picture of this size, which must be most of it."""
    left, top = max(box[0], 0), max(box[1], 0)
    right, bottom = min(box[2], size[0]), min(box[3], size[1])
    if 2 * max(right - left, 0) * max(bottom - top, 0) < (box[2] - box[0]) * (box[3] - box[1]):
        raise DataError(
            f"Most of the box {Placement(box)} lies outside {label}, which has {size[0]}×{size[1]} "
            "pixels. Give its left, top, right and bottom edges, not a width and a height."
        )
    return left, top, right, bottom


def rounded(edges: Sequence[float]) -> Box:
    left, top, right, bottom = map(round, edges)
    return left, top, right, bottom


def _padded_edges(box: Box, size: Size) -> Edges:
    width, height = box[2] - box[0], box[3] - box[1]
    left, top, right, bottom = padded_box((width, height), size)
    across, down = width / (right - left), height / (bottom - top)
    x, y = box[0] - left * across, box[1] - top * down
    return x, y, x + size[0] * across, y + size[1] * down
