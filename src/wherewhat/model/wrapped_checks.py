"""Checks of what a user's functions return. Each message names the likely cure."""

import logging

import numpy as np
import torch
from torch import Tensor

from wherewhat.errors import ModelError
from wherewhat.model.arguments import shape_text

logger = logging.getLogger(__name__)


def as_finite_tensor(name: str, result: object) -> Tensor:
    if isinstance(result, np.ndarray) and result.dtype.kind in "biuf":
        result = torch.from_numpy(result.astype(np.float32, order="C"))
    if not isinstance(result, Tensor):
        raise ModelError(
            f"{name} returned a {type(result).__name__}; it must return one tensor or array"
            + (" (of a VAE, the means)." if name == "encode" else ".")
        )
    if not result.isfinite().all():
        raise ModelError(f"{name} returned NaN or infinite values. They must be finite.")
    return result.float()


def check_layout(images: Tensor, count: int) -> None:
    if images.ndim != 4 or len(images) != count or images.shape[1] not in (1, 3):
        hint = ""
        if images.ndim == 3:
            hint = " Add the channel axis: images[:, None]."
        elif images.ndim == 4 and images.shape[3] in (1, 3):
            hint = " Put the channels first: images.permute(0, 3, 1, 2)."
        raise ModelError(
            f"generate returned shape {shape_text(images.shape)} for {count} codes; "
            f"it must be N×C×H×W with 1 or 3 channels.{hint}"
        )


def check_range(images: Tensor) -> None:
    """Refuse another convention, but let an unbounded generator overshoot a little."""
    low, high = float(images.min()), float(images.max())
    outside = float(((images < -0.1) | (images > 1.1)).float().mean())
    if low >= -0.5 and high <= 1.5 and outside <= 0.1:
        return
    if low >= 0 and high > 16:
        cure = "Divide by 255."
    elif low >= -1.5 and high <= 1.5:
        cure = "For [-1, 1], return (images + 1) / 2."
    else:
        cure = "For logits, return images.sigmoid(); for overshoot, images.clamp(0, 1)."
    raise ModelError(
        f"generate returned values from {low:.3g} to {high:.3g}; "
        f"images must be in the range [0, 1]. {cure}"
    )


def warn_if_unsteady(name: str, in_batch: Tensor, alone: Tensor) -> None:
    if in_batch.shape == alone.shape and not torch.allclose(in_batch, alone, rtol=0.01, atol=0.005):
        logger.warning(
            "%s gave two results for one input, which distorts the scores. "
            "Fix its noise, and put its networks in eval() mode.",
            name,
        )
