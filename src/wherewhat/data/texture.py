"""Telling photographs from drawings: nothing in a photographed subject is exactly flat."""

import numpy as np

from wherewhat.data.settings import Preprocessing

SAMPLE_COUNT = 48
# Below this size, the smoothed edges of a drawing are most of it, and pass for texture.
SMALLEST_PHOTOGRAPH = 32
_SAMPLE_SIDE = 64
# In levels of 255: what differs from the backdrop, and the second difference at an edge.
_SUBJECT_CONTRAST, _EDGE = 8, 32
# Up to 4% of a photographed subject is flat (the most in blood cells, made grey), and from 11% of a
# cartoon or a rendering.
_MOST_FLAT = 0.06
# Line drawings and noise are not flat either, but nearly all edge.
_MOST_EDGES = 0.85


def sample_preprocessing(own_side: int, own_channels: int) -> Preprocessing:
    """How pictures are read to be judged: one way for a source, whatever a model takes."""
    return Preprocessing(resolution=min(own_side, _SAMPLE_SIDE), channels=own_channels)


def looks_photographic(sample: np.ndarray) -> bool:
    """For N×H×W×C uint8 pictures, prepared by `sample_preprocessing`."""
    if min(sample.shape[1:3]) < SMALLEST_PHOTOGRAPH:
        return False
    flat, edges = flat_and_edges(sample)
    return flat < _MOST_FLAT and edges < _MOST_EDGES


def flat_and_edges(sample: np.ndarray) -> tuple[float, float]:
    """The shares of a typical picture's subject whose second differences are zero, and large."""
    shares = []
    for picture in sample.astype(np.int32):
        packed = picture @ 256 ** np.arange(picture.shape[2])
        _, first, counts = np.unique(packed, return_index=True, return_counts=True)
        backdrop = picture.reshape(-1, picture.shape[2])[first[counts.argmax()]]
        subject = np.abs(picture - backdrop).max(2)[1:-1, 1:-1] > _SUBJECT_CONTRAST
        down = np.diff(picture, 2, axis=0)[:, 1:-1]
        across = np.diff(picture, 2, axis=1)[1:-1]
        bends = np.maximum(np.abs(down), np.abs(across)).max(2)[subject]
        shares.append(((bends == 0).mean(), (bends > _EDGE).mean()) if len(bends) else (1, 0))
    flat, edges = np.median(shares, axis=0)
    return float(flat), float(edges)
