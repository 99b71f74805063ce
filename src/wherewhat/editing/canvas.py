"""The model's frame with some of the photograph around it, at the scale of the model's pixels.

A change is worked out here, so that it can follow hair or a car beyond the edge of the frame.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from wherewhat.editing.filters import pair, pixel_centres, smoothstep
from wherewhat.editing.frames import Edges, Frame, turned, view
from wherewhat.editing.motion import sampled

# Shares of the frame's side: how far the canvas extends, and how far a change fades inside it.
_MARGIN, _FADE = 0.6, 1 / 6

Margins = tuple[int, int, int, int]  # left, top, right, bottom


@dataclass(frozen=True)
class Canvas:
    frame: Frame
    image: Tensor
    """C×H×W. It is tilted with the frame."""
    margins: Margins = (0, 0, 0, 0)

    @classmethod
    def around(cls, frame: Frame, picture: Image.Image) -> Self:
        channels, height, width = frame.seen.shape
        most = round(_MARGIN * (height * width) ** 0.5)
        left, top, right, bottom = (
            most if frame.tilt else min(max(math.ceil(room), 0), most) for room in _room(frame)
        )
        points = pixel_centres(top + height + bottom, left + width + right)
        image = view(picture, frame.to_photograph(points - pair(left, top)), channels)
        image[:, top : top + height, left : left + width] = frame.seen
        return cls(frame, image, (left, top, right, bottom))

    @property
    def side(self) -> float:
        """Of the frame, in pixels."""
        return self.frame.seen[0].numel() ** 0.5

    @cached_property
    def points(self) -> Tensor:
        """2×H×W: each pixel's place in the frame, across and down."""
        return pixel_centres(*self.image.shape[1:]) - pair(*self.margins[:2])

    @cached_property
    def is_shown(self) -> Tensor:
        """1×H×W: 1 where the photograph has pixels, and 0 beyond it."""
        points = self.frame.to_photograph(self.points)
        return ((points >= 0) & (points <= pair(*self.frame.size))).all(0, keepdim=True).float()

    @cached_property
    def reach(self) -> Tensor:
        """H×W: falls to 0 over the outer half of each margin that ends inside the photograph."""
        return self._window(self.image.shape[1:], self.margins, [m / 2 for m in self.margins])

    def frame_window(self, share: float = _FADE) -> Tensor:
        """At the frame's size: falls to 0 at each of its edges that lies inside the photograph."""
        return self._window(self.frame.seen.shape[1:], (0, 0, 0, 0), [share * self.side] * 4)

    def padded(self, maps: Tensor, mode: str = "constant") -> Tensor:
        left, top, right, bottom = self.margins
        return functional.pad(maps, (left, right, top, bottom), mode)

    def cropped(self, maps: Tensor) -> Tensor:
        left, top, *_ = self.margins
        _, height, width = self.frame.seen.shape
        return maps[..., top : top + height, left : left + width]

    def upright(self, maps: Tensor) -> tuple[Tensor, Edges]:
        """The maps on a grid that is parallel to the photograph, and the edges of that grid there.

        The first two maps are a flow, which comes back in the photograph's pixels.
        """
        frame, (height, width) = self.frame, maps.shape[1:]
        corners = torch.tensor([[[0, width]] * 2, [[0, 0], [height, height]]])
        corners = frame.to_photograph(corners - pair(*self.margins[:2])).flatten(1)
        first, last = corners.amin(1), corners.amax(1)
        flow = turned(maps[:2] * frame.scale, frame.tilt)
        maps = torch.cat([flow, maps[2:]])
        if frame.tilt:
            columns, rows = (1.5 * (last - first) / frame.scale.flatten()).int().tolist()
            shares = pixel_centres(rows, columns) / pair(columns, rows)
            points = first[:, None, None] + shares * (last - first)[:, None, None]
            points = frame.from_photograph(points) + pair(*self.margins[:2])
            maps = sampled(maps, points, "zeros")
        left, top, right, bottom = torch.cat([first, last]).tolist()
        return maps, (left, top, right, bottom)

    def _window(self, size: torch.Size, margins: Margins, fades: list[float]) -> Tensor:
        x, y = pixel_centres(*size)
        window = torch.ones(size)
        distances = (x, y, size[1] - x, size[0] - y)
        for distance, room, margin, fade in zip(
            distances, _room(self.frame), margins, fades, strict=True
        ):
            if self.frame.tilt or room > margin + 0.25:
                window *= smoothstep(distance, 0.5, 0.5 + (fade or _FADE * self.side))
        return window


def _room(frame: Frame) -> list[float]:
    """How much of the photograph lies beyond each edge of an upright frame, in its pixels."""
    left, top, right, bottom = frame.edges
    width, height = frame.size
    room = torch.tensor([left, top, width - right, height - bottom])
    return (room / frame.scale.flatten().repeat(2)).tolist()
