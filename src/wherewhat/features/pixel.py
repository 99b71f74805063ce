"""The mean squared difference of pixels."""

import torch
from torch import Tensor

from wherewhat.features.base import Distance


def distance(device: torch.device) -> Distance:
    return Distance("pixel", device, _scaled_pixels)


def _scaled_pixels(images: Tensor) -> Tensor:
    pixels = images.flatten(1)
    return pixels / pixels.shape[1] ** 0.5
