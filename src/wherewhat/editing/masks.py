"""Masks, which limit an edit to where they are white: from a file, or from brush strokes."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from torch import Tensor

from wherewhat.data import Preprocessing
from wherewhat.data.fitting import Size
from wherewhat.editing.inputs import read_inputs
from wherewhat.errors import DataError, SettingsError
from wherewhat.protocols import CodeModel

_SAME_SHAPE = 0.02
_BRUSH_SIDE, _FEATHER = 512, 0.2


class Stroke(NamedTuple):
    """Places are shares of the photograph's sides, and the radius is a share of the longer."""

    points: Sequence[tuple[float, float]]
    radius: float
    erases: bool = False


def read_mask(model: CodeModel, mask: Any) -> Image.Image:
    """Of mode L, from a file, a Pillow image, or H×W values in [0, 1]. Transparent is black."""
    if isinstance(mask, Tensor | np.ndarray):
        values = np.asarray(mask.numpy(force=True) if isinstance(mask, Tensor) else mask, float)
        if values.ndim != 2 or not values.size or not ((values >= 0) & (values <= 1)).all():
            raise SettingsError("A mask in memory must be H×W, with values from 0 to 1.")
        picture = Image.fromarray(np.rint(values * 255).astype(np.uint8))
    else:
        files = read_inputs(model, mask)
        if len(files) != 1 or not files[0].is_file or files[0].folder:
            raise SettingsError("--mask takes one picture file, which is white where to edit.")
        plain = Preprocessing(resolution=16, channels=3, background="black")
        picture = files[0].picture(plain).convert("L")
    if not picture.getbbox():
        raise DataError("The mask is all black. Make it white where the picture may change.")
    return picture


def mask_for(mask: Image.Image, size: Size, label: str) -> Image.Image:
    """At the size of a picture, whose proportions it must have."""
    scale = max(size) / max(mask.size)
    gaps = np.abs(np.multiply(mask.size, scale) - size)
    if gaps.max() > _SAME_SHAPE * min(size) + max(scale, 1) / 2:
        raise DataError(
            f"The mask has {mask.width}×{mask.height} pixels and {label} has {size[0]}×{size[1]}. "
            "Give a mask with the picture's proportions."
        )
    return mask.resize(size, Image.Resampling.BILINEAR)


def brushed(strokes: Iterable[Stroke], size: Size) -> Image.Image:
    """A mask with the proportions of `size`, and soft edges.

    If the first stroke erases, it erases from a mask that is all white.
    """
    strokes = list(strokes)
    width, height = (max(round(side * _BRUSH_SIDE / max(size)), 1) for side in size)
    mask = Image.new("L", (width, height), 255 * strokes[0].erases)
    pen = ImageDraw.Draw(mask)
    for points, share, erases in strokes:
        path, radius = [(x * width, y * height) for x, y in points], share * _BRUSH_SIDE
        pen.line(path, 255 * (not erases), round(2 * radius))
        for point in path:
            pen.circle(point, radius, 255 * (not erases))
    finest = min(stroke.radius for stroke in strokes)
    return mask.filter(ImageFilter.GaussianBlur(_FEATHER * finest * _BRUSH_SIDE))
