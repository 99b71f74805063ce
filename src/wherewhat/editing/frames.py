"""Where in a photograph the model's picture lies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image
from torch import Tensor

from wherewhat.data import Preprocessing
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
from wherewhat.errors import DataError, SettingsError

Edges = tuple[float, float, float, float]
# A box, WHOLE for the picture as training would cut it, or None to look for the subject.
GivenBox = Box | str | None

WHOLE = "whole"


@dataclass(frozen=True)
class Frame:
    box: Box
    """The part of the photograph that may change."""
    edges: Edges
    """Of the model's picture. With padding, they lie beyond the photograph's."""
    seen: Tensor
    """C×H×W: what the model sees."""
    size: Size
    """Of the photograph."""


def frame_of(picture: Image.Image, to: Preprocessing, part: Box | None = None) -> Frame:
    """The picture, or a part of it, cut and scaled as a training picture was."""
    size, (x, y) = picture.size, part[:2] if part else (0, 0)
    if part:  # It says where the subject is, as the crop would have.
        picture, to = picture.crop(part), to.model_copy(update={"crop": UNCROPPED})
    box = kept_boxes(picture, to)[-1]
    left, top, right, bottom = central_box(box, to.size) if to.fit == "crop" else box
    box = (left + x, top + y, right + x, bottom + y)
    seen = to_images(with_channels(fit_picture(picture, to)[-1:], to.channels))[0]
    return Frame(box, _padded_edges(box, to.size) if to.fit == "pad" else box, seen, size)


def exact_frame(picture: Image.Image, to: Preprocessing, box: Box) -> Frame:
    return frame_of(picture, to.model_copy(update={"fit": "stretch", "recipe": "none"}), box)


def frames_in(picture: Image.Image, to: Preprocessing, box: Box) -> list[Frame]:
    """Two ways to see a box of another shape: as a training picture, and widened to hold it all."""
    width, height = picture.size
    left, top, right, bottom = _padded_edges(box, to.size)
    around = (max(left, 0), max(top, 0), min(right, width), min(bottom, height))
    padding = to.model_copy(update={"fit": "pad", "recipe": "none"})
    wide = frame_of(picture, padding, rounded(around))
    return [frame_of(picture, to, box), replace(wide, box=box)]


def parse_box(box: str | Sequence[float] | None) -> GivenBox:
    if box is None or (isinstance(box, str) and box == WHOLE):
        return box
    try:
        edges = np.array(box.split(",") if isinstance(box, str) else box, dtype=float)
        left, top, right, bottom = rounded(edges.tolist())
    except (TypeError, ValueError, OverflowError):
        left = top = right = bottom = 0
    if not (right - left > 1 and bottom - top > 1):
        raise SettingsError(
            f"The box {box!r} is not LEFT,TOP,RIGHT,BOTTOM. "
            "Give its edges in pixels from the top left corner, such as 40,20,168,148."
        )
    return left, top, right, bottom


def box_inside(box: Box, size: Size, label: str) -> Box:
    """The part of the box that lies in a picture of this size, which must be most of it."""
    left, top = max(box[0], 0), max(box[1], 0)
    right, bottom = min(box[2], size[0]), min(box[3], size[1])
    if 2 * max(right - left, 0) * max(bottom - top, 0) < (box[2] - box[0]) * (box[3] - box[1]):
        raise DataError(
            f"Most of the box {box_text(box)} lies outside {label}, which has {size[0]}×{size[1]} "
            "pixels. Give its left, top, right and bottom edges, not a width and a height."
        )
    return left, top, right, bottom


def box_text(box: Box) -> str:
    return ",".join(map(str, box))


def rounded(edges: Sequence[float]) -> Box:
    left, top, right, bottom = map(round, edges)
    return left, top, right, bottom


def _padded_edges(box: Box, size: Size) -> Edges:
    width, height = box[2] - box[0], box[3] - box[1]
    left, top, right, bottom = padded_box((width, height), size)
    across, down = width / (right - left), height / (bottom - top)
    x, y = box[0] - left * across, box[1] - top * down
    return x, y, x + size[0] * across, y + size[1] * down
