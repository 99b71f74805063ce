"""Telling photographs from drawings: nothing in a photographed subject is quite flat."""

import numpy as np

from wherewhat.data.dataset import Dataset
from wherewhat.sizes import height_width

LOOKED_AT = 48
# Below this size, the smoothed edges of a drawing are most of it, and pass for texture.
SMALLEST_PHOTOGRAPH = 32
# In levels of 255: what differs from the backdrop, and the bends of a flat place and of an edge.
_SUBJECT_CONTRAST, _FLAT, _EDGE = 8, 1, 32
# At 64 px, up to 3% of a photographed subject is flat, and from 15% of a cartoon or a rendering.
_MOST_FLAT = 0.08
# Line drawings and noise are not flat either, but nearly all edge.
_MOST_EDGES = 0.85


def looks_photographic(pictures: Dataset) -> bool:
    """Surest at 64 px. At 32 px the smoothed edges of a small drawing may pass for shading."""
    flat, edges = flat_and_edges(pictures)
    side = min(pictures.manifest.own_resolution, *height_width(pictures.resolution))
    return side >= SMALLEST_PHOTOGRAPH and flat < _MOST_FLAT and edges < _MOST_EDGES


def flat_and_edges(pictures: Dataset) -> tuple[float, float]:
    """The shares of a typical picture's subject, by the second differences of its pixels."""
    shares = []
    for picture in pictures.pixels(
        np.arange(0, len(pictures), -(-len(pictures) // LOOKED_AT))
    ).astype(np.int16):
        rows = picture.reshape(-1, picture.shape[2])
        colours, counts = np.unique(rows, return_counts=True, axis=0)
        subject = np.abs(picture - colours[counts.argmax()]).max(2)[1:-1, 1:-1] > _SUBJECT_CONTRAST
        down, across = np.diff(picture, 2, axis=0)[:, 1:-1], np.diff(picture, 2, axis=1)[1:-1]
        bends = np.maximum(np.abs(down), np.abs(across)).max(2)[subject]
        shares.append(((bends <= _FLAT).mean(), (bends > _EDGE).mean()) if len(bends) else (1, 0))
    flat, edges = np.median(shares, axis=0)
    return float(flat), float(edges)
