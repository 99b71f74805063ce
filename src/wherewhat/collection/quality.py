"""Blank, blurred and placeholder pictures. A model reconstructs these best, so pixels decide."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from wherewhat.data.dataset import Dataset
from wherewhat.metrics.batches import slices
from wherewhat.sizes import pixel_count
from wherewhat.visualization import tiles

# Pixel values are in levels of 255. A "share" is of the collection's median.
_BLANK_CONTRAST, _BLANK_SHARE = 1.5, 0.1
_BLURRED_SHARE = 0.6
_FLAT_STEP, _FLAT_ENERGY = 2, 0.01
_MOST_PLACEHOLDER_DETAIL, _PLACEHOLDER_DETAIL_SHARE = 0.35, 0.27
_TWO_COLOURS, _MANY_COLOURS = 0.1, 2.0
_TEXT_SHARPNESS_SHARE = 1.7
_PLACEHOLDER_COPIES = 5

_SHARPNESS_SIDE, _DETAIL_SIDE = 128, 64
_PIXELS_PER_BATCH = 2**20


def unusable_pictures(
    pictures: Dataset, duplicates: Sequence[Sequence[int]]
) -> dict[str, list[int]]:
    """The rows that are "blank", "placeholders" and "blurred", the clearest cases first.

    A placeholder, such as "no image available", is mostly flat. It also has far less detail than
    the others, or only two colours where they have many, or, among photographs, the sharp strokes
    of text or many copies.
    """
    batch = max(_PIXELS_PER_BATCH // pixel_count(pictures.resolution), 1)
    parts = [_measure(pictures, part) for part in slices(len(pictures), batch)]
    contrast, sharpness, detail, colours = np.concatenate(parts, axis=1)

    blank = contrast < max(_BLANK_CONTRAST, _BLANK_SHARE * np.median(contrast))
    # Hundreds of copies of one placeholder must not become the norm.
    usual, repeated = ~blank, np.zeros(len(pictures), bool)
    for group in duplicates:
        usual[list(group[1:])] = False
        repeated[list(group)] = len(group) >= _PLACEHOLDER_COPIES
    placeholder = blurred = np.zeros(len(pictures), bool)
    if usual.any():
        blurred = ~blank & (sharpness < _BLURRED_SHARE * np.median(sharpness[usual]))
        placeholder = detail < _PLACEHOLDER_DETAIL_SHARE * np.median(detail[usual])
        if np.median(colours[usual]) > _MANY_COLOURS:
            placeholder |= colours < _TWO_COLOURS
        if pictures.photographic:
            placeholder |= sharpness > _TEXT_SHARPNESS_SHARE * np.median(sharpness[usual])
            placeholder |= repeated
        placeholder &= (detail < _MOST_PLACEHOLDER_DETAIL) & ~blank & ~blurred

    def ranked(found: np.ndarray, measure: np.ndarray) -> list[int]:
        rows = np.flatnonzero(found)
        return rows[np.argsort(measure[rows], kind="stable")].tolist()

    return {
        "blank": ranked(blank, contrast),
        "placeholders": ranked(placeholder, detail),
        "blurred": ranked(blurred, sharpness),
    }


def _measure(pictures: Dataset, rows: slice) -> np.ndarray:
    """4×N: contrast, sharpness, the share of pixels on an edge, and the spread of colours."""
    images = pictures.images(np.arange(rows.start, rows.stop))
    grey = tiles.as_tiles(images, _SHARPNESS_SIDE).mean(-1, dtype=np.float32)
    # The blurrier direction counts: padding leaves sharp edges in the other, and so does motion.
    sharpness = np.minimum(_sharpness(grey, axis=1), _sharpness(grey, axis=2))

    small = tiles.as_tiles(images, _DETAIL_SIDE).astype(np.float32)
    grey = small.mean(-1)
    down = np.abs(np.diff(grey, axis=1, append=grey[:, -1:]))
    across = np.abs(np.diff(grey, axis=2, append=grey[:, :, -1:]))
    detail = (np.maximum(down, across) > _FLAT_STEP).mean((1, 2))

    # Mixtures of two colours lie on a line, which leaves no variance off the principal axis.
    points = small.reshape(len(small), -1, small.shape[-1]).astype(float)
    points -= points.mean(1, keepdims=True)
    variances = np.linalg.eigvalsh(points.transpose(0, 2, 1) @ points / points.shape[1]).clip(0)
    return np.stack([variances.mean(1) ** 0.5, sharpness, detail, variances[:, :-1].sum(1) ** 0.5])


def _sharpness(grey: np.ndarray, axis: int) -> np.ndarray:
    """The finest band against the next, so that neither contrast nor a plain background counts."""
    soft, softer = (gaussian_filter1d(grey, sigma, axis) for sigma in (1, 2))
    fine, coarse = (np.square(band).mean((1, 2)) for band in (grey - soft, soft - softer))
    # A picture that does not vary in this direction at all is not blurred.
    return np.sqrt((fine + _FLAT_ENERGY) / (coarse + _FLAT_ENERGY))
