"""Perceptual distances between pictures, and the embeddings behind the image-quality scores."""

import logging
from collections.abc import Callable

import torch

from wherewhat.errors import MissingDependencyError, require_known
from wherewhat.features import dinov2, lpips_vgg, resnet
from wherewhat.features.backbone import Backbone
from wherewhat.features.base import Distance, Embedding, pixel_distance

logger = logging.getLogger(__name__)

# Each is built for the rows and columns that its deepest map is to have.
BACKBONES: dict[str, Callable[[tuple[int, int]], Backbone]] = {
    "dinov2": dinov2.Dinov2,
    "resnet18": lambda _: resnet.ResNet18(stages=3),
}
BACKBONE_WEIGHTS = {"dinov2": dinov2.WEIGHTS, "resnet18": resnet.WEIGHTS}
DISTANCES = {"pixel": pixel_distance, "resnet18": resnet.distance, "lpips-vgg": lpips_vgg.distance}
EMBEDDINGS = {
    dinov2.FAST: dinov2.fast_embedding,
    "dinov2": dinov2.embedding,
    "resnet18": resnet.embedding,
}


def load_distance(name: str, device: str | torch.device = "cpu") -> Distance:
    """The named distance. Raises MissingDependencyError when its weights cannot be had."""
    require_known("distance", name, DISTANCES)
    return DISTANCES[name](torch.device(device))


def preferred_distance(name: str | None, device: str | torch.device = "cpu") -> Distance:
    """The named distance. Without a name resnet18, or pixel with a warning if it cannot be had."""
    try:
        return load_distance(name or "resnet18", device)
    except MissingDependencyError as error:
        if name:
            raise
        logger.warning("Using the pixel distance in place of resnet18. %s", error)
        return load_distance("pixel", device)


def load_embedding(name: str, device: str | torch.device = "cpu") -> Embedding:
    """The named embedding. Raises MissingDependencyError when its weights cannot be had."""
    require_known("embedding", name, EMBEDDINGS)
    return EMBEDDINGS[name](torch.device(device))
