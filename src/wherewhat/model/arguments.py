"""Checks on the codes, images and seeds that a caller hands to a trained model."""

from typing import Any

import torch
from torch import Tensor

from wherewhat.errors import ModelError
from wherewhat.sizes import height_width


def checked_codes(codes: Any, latent_dim: int) -> Tensor:
    tensor = torch.as_tensor(codes).float()
    if tensor.ndim != 2 or tensor.shape[1] != latent_dim:
        raise ModelError(f"Codes must be N×{latent_dim}, not {shape_text(tensor.shape)}.")
    return tensor


def checked_images(images: Any, channels: int, resolution: int | str) -> Tensor:
    tensor = torch.as_tensor(images)
    expected = (channels, *height_width(resolution))
    if tensor.shape[1:] != expected:
        raise ModelError(
            f"Images must be N×{shape_text(expected)}, not {shape_text(tensor.shape)}. "
            f"open_dataset(source, {resolution!r}, channels={channels}) prepares them."
        )
    if not tensor.is_floating_point():
        raise ModelError(f"Images must be floats in [0, 1], not {tensor.dtype}. Divide by 255.")
    # The margin lets noisy or overshooting pictures through, but not another convention.
    if len(tensor) and not (tensor.min() > -0.9 and tensor.max() < 2):
        low, high = (float(end) for end in tensor.detach().aminmax())
        raise ModelError(f"Images must be in [0, 1]; these run from {low:.3g} to {high:.3g}.")
    return tensor.float()


def checked_seeds(noise_seeds: Any, count: int) -> list[int]:
    seeds = torch.as_tensor(noise_seeds)
    if seeds.shape != (count,) or (count and seeds.is_floating_point()):
        raise ModelError(f"noise_seeds must be {count} integers, one for each row of codes.")
    return seeds.tolist()


def shape_text(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape)) or "()"
