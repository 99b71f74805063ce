"""Finding the subject of a picture that has a plain backdrop."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

SIDE = 128
"""Pictures are stretched to a square of this side first."""

_CORNER = 8
# In levels of 255: the most that a plain backdrop varies, and the least that a subject stands out.
PLAIN_WITHIN, _LEAST_CONTRAST = 12, 10
_NOISE_DEVIATIONS = 5
_SOFT_SLOPE = 0.5  # the share of its contrast that an outline loses in a pixel
_FADED = 0.2  # of the peak


@dataclass(frozen=True)
class Subject:
    edges: tuple[float, float, float, float]
    """Left, top, right and bottom, in shares of the picture."""
    share: float
    """Its part of all that stands out from the backdrop."""


def backdrop_colour(pixels: np.ndarray) -> np.ndarray | None:
    """The colour that three corners of SIDE×SIDE×C pixels share. A subject may touch the edges."""
    corners = _corners(pixels)
    colour = np.median(corners, axis=(0, 1))
    differences = np.median(np.abs(corners - colour), axis=1).max(-1)
    return colour if np.count_nonzero(differences <= PLAIN_WITHIN) >= 3 else None


def find_subject(pixels: np.ndarray) -> Subject | None:
    """The main connected component of what differs from the corners, in SIDE×SIDE×C pixels."""
    from scipy import ndimage  # slow to import

    smooth = ndimage.gaussian_filter(pixels.astype(np.float32), (1, 1, 0))
    contrast = np.abs(smooth - np.median(_corners(smooth), axis=(0, 1))).max(-1)
    noise = 1.48 * np.median(_corners(contrast[..., None]))
    level = max(_NOISE_DEVIATIONS * noise, _LEAST_CONTRAST)
    if contrast.max() <= level:
        return None
    inside, share = _main_component(contrast, level)
    outline = inside & ~ndimage.binary_erosion(inside)
    slopes = np.hypot(*np.gradient(contrast))[outline] / contrast[outline]
    if np.median(slopes) < _SOFT_SLOPE:  # A glow has no edge, so it ends where it has faded.
        inside, share = _main_component(contrast, max(level, _FADED * contrast[inside].max()))
    rows, columns = ndimage.find_objects(inside.astype(np.uint8))[0]
    edges = (columns.start / SIDE, rows.start / SIDE, columns.stop / SIDE, rows.stop / SIDE)
    return Subject(edges, share)


def _main_component(contrast: np.ndarray, level: float) -> tuple[np.ndarray, float]:
    from scipy import ndimage

    components, _ = ndimage.label(contrast > level)
    # The root keeps a small bright speck from outweighing a large faint subject.
    weights = np.bincount(components.ravel(), np.sqrt(contrast).ravel())[1:]
    return components == weights.argmax() + 1, float(weights.max() / weights.sum())


def subject_centre(picture: Image.Image) -> tuple[float, float]:
    """In shares of the picture. It is the middle if nothing stands out."""
    small = picture.resize((SIDE, SIDE), Image.Resampling.BICUBIC, reducing_gap=4)
    subject = find_subject(np.atleast_3d(np.asarray(small)))
    left, top, right, bottom = subject.edges if subject else (0, 0, 1, 1)
    return (left + right) / 2, (top + bottom) / 2


def _corners(pixels: np.ndarray) -> np.ndarray:
    ends = (slice(_CORNER), slice(-_CORNER, None))
    return np.stack([pixels[y, x].reshape(_CORNER**2, -1) for y in ends for x in ends])
