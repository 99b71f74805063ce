"""Perceptual distances between pictures, and the embeddings behind the image-quality scores."""

import logging

import torch

from wherewhat.errors import MissingDependencyError, require_known
from wherewhat.features import embeddings, lpips_vgg, pixel, resnet
from wherewhat.features.base import Distance, Embedding

logger = logging.getLogger(__name__)

DISTANCES = {"pixel": pixel.distance, "resnet18": resnet.distance, "lpips-vgg": lpips_vgg.distance}
EMBEDDINGS = {
    embeddings.FAST: embeddings.fast,
    "dinov2": embeddings.published,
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
