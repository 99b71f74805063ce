"""`align`: a new model whose codes follow perceptually simple axes."""

from pathlib import Path
from typing import Any

from wherewhat.api.outputs import output_path
from wherewhat.controls.alignment import (
    MOST_CODES,
    aligned_model,
    require_rotatable,
    rotated,
    saved_rotation,
)
from wherewhat.controls.local_axes import MOST_LATENTS, local_axes
from wherewhat.errors import SettingsError
from wherewhat.files import PathLike, write_array
from wherewhat.metrics.batches import require_count, require_seed
from wherewhat.model.loading import as_generator
from wherewhat.protocols import CodeModel


def align(
    model: CodeModel | PathLike,
    distance: str = "resnet18",
    *,
    out: PathLike | None = None,
    codes: int | None = None,
    rotation: PathLike | None = None,
    draws: int = 192,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
) -> Any:
    """Rotate the codes, with no labels and no training. The pictures it can draw stay the same.

    The new model is G(R·c) and Rᵀ·Q(x), with R as its `.rotation`; the given one is left alone.
    `out` saves a trained model as .safetensors, and a wrapped model's R as .npy.
    `draws` is the number of random codes at which the picture's changes are measured.
    `codes` keeps only that many directions of a large latent space, each acting in one place.
    `rotation` applies an R that was saved, instead of finding one.
    """
    require_count("draws", draws, 1, 10_000)
    require_seed(seed)
    model = as_generator(model, device)
    require_rotatable(model, MOST_CODES if codes is None and rotation is None else MOST_LATENTS)
    if codes is not None:
        require_count("codes", codes, 1, min(model.latent_dim, MOST_CODES))
    path = None if out is None else _checked_path(model, out, force, rotation)
    aligned: Any
    if rotation is not None:
        aligned = rotated(model, saved_rotation(model, rotation)[:, :codes], {})
    elif codes is not None:
        axes = local_axes(model, int(codes), int(draws), int(seed))
        aligned = rotated(
            model, axes, {"codes": int(codes), "draws": int(draws), "seed": int(seed)}
        )
    else:
        aligned = aligned_model(model, distance, int(draws), int(seed))
    if path and aligned.can_save:
        aligned.save(path, force=True)
        aligned.path = path.resolve()
    elif path:
        write_array(path, aligned.rotation.numpy())
    return aligned


def _checked_path(model: CodeModel, out: PathLike, force: bool, rotation: PathLike | None) -> Path:
    inputs = [] if rotation is None else [Path(rotation).expanduser()]
    if model.can_save:
        return output_path(model, out, "aligned.safetensors", (".safetensors",), force, inputs)
    if Path(out).suffix.lower() != ".npy":
        raise SettingsError(
            f"Of a wrapped model only the rotation can be saved. Give a .npy file, not {out}."
        )
    return output_path(model, out, "rotation.npy", (".npy",), force, inputs)
