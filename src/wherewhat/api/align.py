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
    """Rotate the codes towards axes that change the picture simply, without labels or training.

    model: a model with a normal prior, or its path. It is left as it is. Of a `photos` model, only
        the controls are rotated.
    distance: the features in which a change is measured.
    out: a .safetensors file for a trained model, or a .npy file for a wrapped model's rotation.
    codes: keep only this many directions of a large latent space, each acting in one place.
    rotation: a saved .npy file to apply, instead of finding one.
    draws: the number of random codes at which changes are measured.
    force: replace `out`.

    Returns a new model, G(R·c) and Rᵀ·Q(x), with R as its `.rotation`.

    >>> aligned = wherewhat.align("runs/demo", out="aligned.safetensors")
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
