"""`align`: a new model whose codes follow perceptually simple axes."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from wherewhat.api.pictures import as_generator, output_path
from wherewhat.editing.alignment import change_products, rotated, simplest_rotation
from wherewhat.errors import ModelError, SettingsError
from wherewhat.features import load_distance
from wherewhat.files import PathLike, atomic_path
from wherewhat.metrics.batches import (
    batch_for,
    generated_side,
    measuring,
    require_count,
    require_finite,
    require_seed,
)
from wherewhat.model.trained import Model
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)

MOST_CODES = 128


def align(
    model: CodeModel | PathLike,
    distance: str = "resnet18",
    *,
    out: PathLike | None = None,
    draws: int = 192,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
) -> Any:
    """Rotate the codes, with no labels and no training. The pictures it can draw stay the same.

    The new model is G(R·c) and Rᵀ·Q(x), with R as its `.rotation`; the given one is left alone.
    `out` saves a trained model as .safetensors, and a wrapped model's R as .npy.
    `draws` is the number of random codes at which the picture's changes are measured.
    """
    require_count("draws", draws, 1, 10_000)
    require_seed(seed)
    model = as_generator(model, device)
    _require_rotatable(model)
    path = None if out is None else _checked_path(model, out, force)
    measure = load_distance(distance, model.device)
    batch_size = batch_for(generated_side(model), model.device)
    with measuring():
        products = change_products(model, measure, int(draws), int(seed), batch_size)
    rotation = simplest_rotation(require_finite(products), int(seed))
    record = {"distance": distance, "draws": int(draws), "seed": int(seed)}
    aligned: Any = rotated(model, rotation, record)
    if model.code_names:
        logger.warning(
            "The aligned codes are new ones, so these names do not carry over: %s.",
            ", ".join(model.code_names),
        )
    if model.has_mask.any():
        logger.info("Aligned codes have no masks. Reports show their measured maps instead.")
    if path and isinstance(aligned, Model):
        aligned.save(path, force=True)
        aligned.path = path.resolve()
    elif path:
        with atomic_path(path) as partial, partial.open("wb") as file:
            np.save(file, aligned.rotation.numpy())
    return aligned


def _require_rotatable(model: CodeModel) -> None:
    if model.prior != "normal":
        raise ModelError(
            f"Rotating would change this model's {model.prior} prior, and so its pictures. "
            "Only a model with a normal prior can be aligned."
        )
    if not 2 <= model.latent_dim <= MOST_CODES:
        raise ModelError(
            f"align takes 2 to {MOST_CODES} codes, and this model has {model.latent_dim:,}."
        )


def _checked_path(model: CodeModel, out: PathLike, force: bool) -> Path:
    if isinstance(model, Model):
        return output_path(model, out, "aligned.safetensors", (".safetensors",), force)
    if Path(out).suffix.lower() != ".npy":
        raise SettingsError(
            f"Of a wrapped model only the rotation can be saved. Give a .npy file, not {out}."
        )
    return output_path(model, out, "rotation.npy", (".npy",), force)
