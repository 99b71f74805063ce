"""Which way the edges and strands of a picture run, from its structure tensor."""

import torch
from torch import Tensor

from wherewhat.editing.filters import blurred, slopes


def orientation(image: Tensor, sigma: float) -> Tensor:
    """2×H×W: the slope around each pixel, at twice its angle so that it can be averaged.

    Its length is the coherence: 1 where all slopes are parallel, and 0 where none prevails.
    """
    across, down = slopes(image)
    products = [across.square() - down.square(), 2 * across * down, across.square() + down.square()]
    tensor = blurred(torch.stack(products).mean(1), sigma)
    return tensor[:2] / (tensor[2] + 1e-9)


def tangents(orientations: Tensor) -> Tensor:
    """Unit vectors along the edges, with either sign."""
    angle = torch.atan2(orientations[1], orientations[0]) / 2
    return torch.stack([-angle.sin(), angle.cos()])
