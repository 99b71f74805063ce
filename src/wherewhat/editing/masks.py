"""Masks, which limit an edit to where they are white."""

from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from wherewhat.data.fitting import Size
from wherewhat.data.settings import Preprocessing
from wherewhat.editing.inputs import read_inputs
from wherewhat.errors import DataError, SettingsError
from wherewhat.protocols import CodeModel

_SAME_SHAPE = 0.02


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
