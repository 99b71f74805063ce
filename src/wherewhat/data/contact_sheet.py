"""A grid of pictures to look a data set over."""

import math

import numpy as np
from PIL import Image

from wherewhat.data.dataset import Dataset
from wherewhat.data.fitting import as_picture

_COLUMNS, _ROWS = 12, 8
_CELL, _GAP = 96, 4
_GAP_COLOUR = (70, 90, 130)  # shows the edges of black, white and grey pictures


def contact_sheet(dataset: Dataset) -> Image.Image:
    """Up to 96 pictures in their order: a fixed random choice, as a stride would follow a grid."""
    count = min(len(dataset), _COLUMNS * _ROWS)
    chosen = np.sort(np.random.default_rng(0).choice(len(dataset), count, replace=False))
    side = dataset.resolution
    cell = side * math.ceil(_CELL / side) if side <= 2 * _CELL else 2 * _CELL
    resampling = Image.Resampling.NEAREST if cell >= side else Image.Resampling.BICUBIC
    columns, step = min(count, _COLUMNS), cell + _GAP
    size = (columns * step + _GAP, math.ceil(count / columns) * step + _GAP)
    sheet = Image.new("RGB", size, _GAP_COLOUR)
    for place, pixels in enumerate(dataset.pixels(chosen)):
        row, column = divmod(place, columns)
        corner = (_GAP + column * step, _GAP + row * step)
        sheet.paste(as_picture(pixels).resize((cell, cell), resampling), corner)
    return sheet
