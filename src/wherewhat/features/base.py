"""The two kinds of feature network, and the steps that they share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

LARGEST_SIDE = 256

# The mean and the deviation of each channel.
IMAGENET_STATISTICS = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


@dataclass(frozen=True)
class Distance:
    """d(a, b) = ‖features(a) − features(b)‖². Differentiable in the images."""

    name: str
    device: torch.device
    network: Callable[[Tensor], Tensor]
    weights: str | None = None
    """The start of the weight file's SHA-256."""

    def features(self, images: Tensor) -> Tensor:
        """N×C×H×W in [0, 1] → N×F, on the device of `images`."""
        clamped = images.to(self.device, torch.float32).clamp(0, 1)
        if (side := max(clamped.shape[-2:])) > LARGEST_SIDE:
            size = [max(length * LARGEST_SIDE // side, 1) for length in clamped.shape[-2:]]
            clamped = box_filtered(clamped, size)
        return self.network(clamped).to(images.device)

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        """N distances, between the rows of two batches."""
        return (self.features(a) - self.features(b)).square().sum(1)


@dataclass(frozen=True)
class Embedding:
    """One vector per picture, for comparing two sets of pictures."""

    name: str
    device: torch.device
    network: Callable[[Tensor], Tensor]
    weights: str
    side: Callable[[int], int]
    """The size, in pixels, at which the network sees a picture of a given size."""
    classifier: Tensor | None = None
    """classes×F, on the CPU: the matrix that turns features into logits, where there is one."""

    def __call__(self, images: Tensor) -> Tensor:
        """N×C×H×W in [0, 1] → N×F, on the device of `images`."""
        return self.network(images.to(self.device, torch.float32).clamp(0, 1)).to(images.device)


def pixel_distance(device: torch.device) -> Distance:
    """The mean squared difference of pixels."""
    return Distance(
        "pixel", device, lambda images: images.flatten(1) / images.shape[1:].numel() ** 0.5
    )


def as_rgb(images: Tensor) -> Tensor:
    return images.expand(-1, 3, -1, -1)


def imagenet_normalized(images: Tensor) -> Tensor:
    mean, std = images.new_tensor(IMAGENET_STATISTICS)[..., None, None]
    return ((as_rgb(images) - mean) / std).contiguous(memory_format=torch.channels_last)


def resized(images: Tensor, side: int) -> Tensor:
    """Antialiased bicubic resizing to side×side, as Pillow does it."""
    if images.shape[-2:] == (side, side):
        return images
    return F.interpolate(images, (side, side), mode="bicubic", antialias=True).clamp(0, 1)


def box_filtered(images: Tensor, size: Sequence[int]) -> Tensor:
    """Means over boxes, at height×width. Apple's GPUs pool only by whole factors."""
    movable = images.cpu() if images.is_mps else images
    return F.adaptive_avg_pool2d(movable, (size[0], size[1])).to(images.device)


def unit_features(layers: Iterable[tuple[Tensor, Tensor | float]]) -> Tensor:
    """Join N×C×H×W maps, each with weights w per channel, into N×F.

    Squared distances between rows are Σ_layers mean_positions Σ_c w_c (â_c − b̂_c)², where â is
    a position's vector at unit length.
    """
    parts = []
    for maps, weight in layers:
        vectors = maps.permute(0, 2, 3, 1)
        length = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True) + 1e-10
        scale = (weight / (maps.shape[2] * maps.shape[3])) ** 0.5
        parts.append((vectors * (scale / length)).flatten(1))
    return torch.cat(parts, dim=1)
