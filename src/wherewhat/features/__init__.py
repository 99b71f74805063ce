"""Perceptual distances between pictures, and the embeddings behind the image-quality scores."""

import importlib

import torch

from wherewhat.errors import unknown_name
from wherewhat.features.base import Distance, Embedding

__all__ = ["DISTANCES", "EMBEDDINGS", "Distance", "Embedding", "load_distance", "load_embedding"]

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


def load_embedding(name: str, device: str | torch.device = "cpu") -> Embedding:
    """The named embedding. Raises MissingDependencyError when its weights cannot be had."""
    if name not in EMBEDDINGS:
        raise unknown_name("embedding", str(name), EMBEDDINGS)
    module = importlib.import_module(f"{__name__}.{_EMBEDDING_MODULES[name]}")
    return module.embedding(torch.device(device))
