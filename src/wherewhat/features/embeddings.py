"""DINOv2's class token as an embedding. No built-in method takes a gradient through it."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from wherewhat.features import dinov2
from wherewhat.features.base import Embedding, resized

FAST = "dinov2-fast"

_PUBLISHED_SIDE = 224


def published(device: torch.device) -> Embedding:
    """The class token's 384 values, for the whole picture at 224 px (no crop)."""
    return _class_token("dinov2", device, lambda _: _PUBLISHED_SIDE)


def fast(device: torch.device) -> Embedding:
    """The same at 56 to 112 px, which takes a fourth to a fifteenth of the work."""
    return _class_token(FAST, device, _fast_side)


def _fast_side(picture_side: int) -> int:
    if picture_side <= 32:
        return 56
    return 70 if picture_side <= 70 else 112


def _class_token(name: str, device: torch.device, side_for: Callable[[int], int]) -> Embedding:
    _, digest = dinov2.WEIGHTS.fetch()

    @cache
    def network(side: int) -> dinov2.Dinov2:
        return (
            dinov2.Dinov2((side // dinov2.PATCH, side // dinov2.PATCH)).load_published().to(device)
        )

    def embed(images: Tensor) -> Tensor:
        side = side_for(max(images.shape[-2:]))
        return network(side).tokens(resized(images, side))[:, 0]

    return Embedding(name, device, embed, digest, side_for)
