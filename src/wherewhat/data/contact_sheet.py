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
    side = max(dataset.preprocessing.size)
    cell = side * math.ceil(_CELL / side) if side <= 2 * _CELL else 2 * _CELL
    resampling = Image.Resampling.NEAREST if cell >= side else Image.Resampling.BICUBIC
    width, height = (max(length * cell // side, 1) for length in dataset.preprocessing.size)
    columns, across, down = min(count, _COLUMNS), width + _GAP, height + _GAP
    size = (columns * across + _GAP, math.ceil(count / columns) * down + _GAP)
    sheet = Image.new("RGB", size, _GAP_COLOUR)
    for place, pixels in enumerate(dataset.pixels(chosen)):
        row, column = divmod(place, columns)
        corner = (_GAP + column * across, _GAP + row * down)
        sheet.paste(as_picture(pixels).resize((width, height), resampling), corner)
    return sheet
