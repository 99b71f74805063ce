"""Perceptual distances between pictures, and the embeddings behind the image-quality scores."""

import importlib
import logging

import torch

from wherewhat.errors import MissingDependencyError, unknown_name
from wherewhat.features.base import Distance, Embedding

__all__ = [
    "DISTANCES",
    "EMBEDDINGS",
    "Distance",
    "Embedding",
    "load_distance",
    "load_embedding",
    "preferred_distance",
]

logger = logging.getLogger(__name__)

_DISTANCE_MODULES = {"pixel": "pixel", "resnet18": "resnet", "lpips-vgg": "lpips_vgg"}
_EMBEDDING_MODULES = {"resnet18": "resnet", "dinov2": "dinov2"}

DISTANCES = tuple(_DISTANCE_MODULES)
EMBEDDINGS = tuple(_EMBEDDING_MODULES)


def load_distance(name: str, device: str | torch.device = "cpu") -> Distance:
    """The named distance. Raises MissingDependencyError when its weights cannot be had."""
    if name not in DISTANCES:
        raise unknown_name("distance", str(name), DISTANCES)
    module = importlib.import_module(f"{__name__}.{_DISTANCE_MODULES[name]}")
    return module.distance(torch.device(device))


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
    if name not in EMBEDDINGS:
        raise unknown_name("embedding", str(name), EMBEDDINGS)
    module = importlib.import_module(f"{__name__}.{_EMBEDDING_MODULES[name]}")
    return module.embedding(torch.device(device))
