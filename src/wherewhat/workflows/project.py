"""`project`: the codes of real pictures."""

import logging
import math
import os
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wherewhat.data import Preprocessing, load_pictures
from wherewhat.editing.projection import Projection, Projector
from wherewhat.errors import MissingDependencyError, ModelError, SettingsError
from wherewhat.features import Distance, load_distance
from wherewhat.files import PathLike
from wherewhat.metrics.batches import batch_for, generated_side, require_count
from wherewhat.model.arguments import checked_images
from wherewhat.protocols import CodeModel
from wherewhat.workflows.pictures import as_generator

logger = logging.getLogger(__name__)

STEPS = 100
PULL = 0.01


def project(
    model: CodeModel | PathLike,
    images: Any,
    *,
    steps: int = STEPS,
    distance: str | None = None,
    pull: float = PULL,
    device: str = "auto",
) -> Projection:
    """Find the codes of each picture: `.codes`, the model's `.images` for them, and `.error`.

    images: N×C×H×W in [0, 1] at the model's size, or picture files (paths or open files).
    steps: of gradient descent; 0 gives the encoder's codes as they are.
    distance: the perceptual distance; by default resnet18, or pixel without its weights.
    pull: how strongly the codes are drawn towards the middle of the prior.
    """
    check_settings(steps, pull)
    model = as_generator(model, device)
    pictures = _as_images(model, images)
    batch_size = batch_for(generated_side(model), model.device)
    measure = _chosen_distance(distance or (None if steps else "pixel"), model)
    return Projector(model, measure, float(pull), batch_size)(pictures, int(steps))


def check_settings(steps: int, pull: float) -> None:
    require_count("steps", steps, 0, 100_000)
    if not (isinstance(pull, Real) and 0 <= pull < math.inf):
        raise SettingsError(f"pull must be a number, 0 or more, not {pull!r}.")


def preprocessing_of(model: CodeModel) -> Preprocessing:
    """How the model's pictures are read: as in training, or cropped to a wrapped model's size."""
    if own := getattr(model, "preprocessing", None):
        return own
    with torch.no_grad():
        channels, height, width = model.generate(torch.zeros(1, model.latent_dim)).shape[1:]
    if height != width:
        raise ModelError(
            f"Pictures are read as squares, and this model draws {width}×{height}. "
            "Give wherewhat.project a tensor of that size."
        )
    return Preprocessing(resolution=height, channels=channels)


def _as_images(model: CodeModel, images: Any) -> Tensor:
    if not isinstance(images, Tensor | np.ndarray):
        one = isinstance(images, str | os.PathLike) or hasattr(images, "read")
        files = [images] if one or not isinstance(images, Iterable) else list(images)
        return load_pictures(files, preprocessing_of(model))
    to = preprocessing_of(model)
    return checked_images(images, to.channels, to.resolution).detach()


def _chosen_distance(name: str | None, model: CodeModel) -> Distance:
    try:
        return load_distance(name or "resnet18", model.device)
    except MissingDependencyError as error:
        if name:
            raise
        logger.warning("Projecting with the pixel distance alone. %s", error)
        return load_distance("pixel", model.device)
