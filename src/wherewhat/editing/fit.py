"""How well a model draws a picture, from 0 to 1.

The pixel error would favour whatever is flat. The fit is the cosine between the two pictures'
edges, each in units of the contrast around it, and it counts the middle more than the border.
Many codes can draw almost anything, so it falls too where the codes are unusually large.
"""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor

from wherewhat.editing.filters import blurred, slopes, within

logger = logging.getLogger(__name__)

SIDE = 32
POOR_FIT = 0.55

_SMOOTHING_SIGMA = 0.6
_CONTRAST_SIGMA = 2.0
# Squared slopes below this are noise.
_FLAT = 2e-4
# The root mean square of a picture's codes, up to which it is taken as one of the training kind.
_USUAL_CODES = 1.5
_MOST_NAMED = 3


def edges(images: Tensor) -> Tensor:
    """N×2×C×H×W: the slopes across and down, in units of those nearby."""
    both = torch.stack(slopes(blurred(images, _SMOOTHING_SIGMA)), dim=1)
    return both * (blurred(both.square().mean((1, 2), True), _CONTRAST_SIGMA) + _FLAT).rsqrt()


def fit_of(pictures: Tensor, drawings: Tensor, codes: Tensor) -> Tensor:
    """N, for two batches of N×C×H×W, and the N×d codes of the drawings."""
    seen, drawn = (edges(within(images, SIDE)) for images in (pictures, drawings))
    weights = middle_weights(*seen.shape[-2:]).to(seen)

    def product(a: Tensor, b: Tensor) -> Tensor:
        return (a * b * weights).mean((1, 2, 3, 4)) + 1e-4  # Two blank pictures agree.

    cosine = product(seen, drawn) * (product(seen, seen) * product(drawn, drawn)).rsqrt()
    return cosine.clamp(0, 1) * (_USUAL_CODES / codes.square().mean(1).sqrt()).clamp_max(1)


def fit_warning(label: str, fit: float) -> str | None:
    if fit >= POOR_FIT:
        return None
    return (
        f"{label} looks unlike the training pictures: its fit is {fit:.2f}, and an edit below "
        f"{POOR_FIT} is often wrong. If its subject is small or off centre, edit it with --box."
    )


def warn_of_poor_fits(labels: Sequence[str], fits: Sequence[float]) -> None:
    poor = sorted((fit, label) for label, fit in zip(labels, fits, strict=True) if fit < POOR_FIT)
    for fit, label in poor[:_MOST_NAMED]:
        logger.warning("%s", fit_warning(label, fit))
    if len(poor) > _MOST_NAMED:
        logger.warning("%d more pictures have a fit below %g.", len(poor) - _MOST_NAMED, POOR_FIT)


def middle_weights(height: int, width: int) -> Tensor:
    rows, columns = (((torch.arange(n) + 0.5) * torch.pi / n).sin() for n in (height, width))
    return rows[:, None] * columns
