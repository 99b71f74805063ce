"""Keeping a real picture's detail: only the generated change is applied to it, at its own size."""

import numpy as np
from PIL import Image

from wherewhat.data import Preprocessing
from wherewhat.data.fitting import Box, Size, central_box, padded_box, recipe_boxes

# Where the picture goes on beyond what the model saw, the change fades over this share of a side.
_FADE = 1 / 16
_PIXELS_AT_ONCE = 2**22


def apply_change(original: Image.Image, change: np.ndarray, to: Preprocessing) -> Image.Image:
    """original + change, for a C×H×W change in [−1, 1] that is enlarged onto the part it is of.

    A grey change moves all the channels of a colour picture alike.
    """
    left, top, right, bottom = seen_box(original.size, to)
    width, height = right - left, bottom - top
    if to.fit == "pad":
        change = _without_padding(change, width, height)
    pixels = np.atleast_3d(np.array(original.convert("RGB") if len(change) == 3 else original))
    planes = [Image.fromarray(plane * np.float32(255)) for plane in change]
    across = _fade(width, left > 0, right < original.width)
    down = _fade(height, top > 0, bottom < original.height)
    scale = change.shape[1] / height
    strip = max(_PIXELS_AT_ONCE // width, 1)
    for start in range(0, height, strip):
        end = min(start + strip, height)
        part = (0, start * scale, change.shape[2], min(end * scale, change.shape[1]))
        enlarged = [p.resize((width, end - start), Image.Resampling.BICUBIC, part) for p in planes]
        faded = (
            np.dstack([np.asarray(e) for e in enlarged])
            * np.outer(down[start:end], across)[..., None]
        )
        region = pixels[top + start : top + end, left:right]
        region[...] = (region + faded).round().clip(0, 255)
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def seen_box(size: Size, to: Preprocessing) -> Box:
    """The part of a picture of this size that reaches the model."""
    box = recipe_boxes(size, to.recipe)[-1]
    return central_box(box, to.size) if to.fit == "crop" else box


def _without_padding(change: np.ndarray, width: int, height: int) -> np.ndarray:
    left, top, right, bottom = padded_box((width, height), (change.shape[2], change.shape[1]))
    return change[:, top:bottom, left:right]


def _fade(length: int, at_start: bool, at_end: bool) -> np.ndarray:
    ramp = np.minimum((np.arange(length, dtype=np.float32) + 0.5) / (length * _FADE), 1)
    ones = np.ones_like(ramp)
    return np.minimum(ramp if at_start else ones, ramp[::-1] if at_end else ones)
