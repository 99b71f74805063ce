"""`align`: turning the codes towards the axes along which the picture changes most simply.

A rotation R leaves a normal prior, and so the generated distribution, as it is. With J the
Jacobian of the picture's features, R minimises E_c Σ_i ‖J(c)·r_i‖. The sum of the squared norms
would not depend on R; that of the norms is least where each change is carried by few codes.
"""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from wherewhat.editing.filters import averaged
from wherewhat.errors import ModelError, SettingsError, require_count, require_seed
from wherewhat.features import Distance, load_distance
from wherewhat.files import PathLike, write_array
from wherewhat.metrics.batches import batch_size_of, decoded, measuring, require_finite
from wherewhat.model.header import is_rotation
from wherewhat.model.loading import as_generator
from wherewhat.model.outputs import output_path
from wherewhat.progress import tracked
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)

MOST_CODES = 128

# Larger steps favour the axes that they are taken along; smaller ones drown in 8-bit pictures.
_STEP = 0.05
_RANDOM_STARTS = 3
_ITERATIONS = 200
# Keeps the norm smooth where a code does nothing; a share of the mean squared norm.
_SMOOTHING = 1e-6

MOST_LATENTS = 4096

# For --codes, in deviations. A true derivative would mostly measure the ripples of the texture.
_LOCAL_STEP = 0.5
_CELLS, _CELL_SIDE = 16, 3
_SPARE_DIRECTIONS = 3
# A draw costs a picture for each direction, so fewer are spent where there are more directions.
_DRAWS_A_WIDE_DRAW, _DRAWS_A_NARROW_DRAW = 24, 8
_DIRECTIONS_AT_ONCE = 16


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
    _require_rotatable(model, MOST_CODES if codes is None and rotation is None else MOST_LATENTS)
    if codes is not None:
        require_count("codes", codes, 1, min(model.latent_dim, MOST_CODES))
    path = None if out is None else _checked_path(model, out, force, rotation)
    draws, seed = int(draws), int(seed)
    record: dict[str, str | int] = {"draws": draws, "seed": seed}
    if rotation is not None:
        matrix, record = _saved_rotation(model, rotation)[:, :codes], {}
    elif codes is not None:
        matrix = _local_axes(model, int(codes), draws, seed)
        record["codes"] = int(codes)
    else:
        matrix = _control_rotation(model, distance, draws, seed)
        record["distance"] = distance
    if names := [*model.code_names, *model.controls]:
        logger.warning(
            "The aligned codes are new ones, so these names do not carry over: %s.",
            ", ".join(names),
        )
    if model.has_mask.any():
        logger.info("Aligned codes have no masks. Reports show their measured maps instead.")
    aligned: Any = model.rotated(matrix, record)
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


def _control_rotation(model: CodeModel, distance: str, draws: int, seed: int) -> Tensor:
    """d×d: it turns the controls to the simplest axes, and leaves the detail codes."""
    products = _change_products(model, load_distance(distance, model.device), draws, seed)
    rotation = simplest_rotation(require_finite(products), seed)
    return torch.block_diag(rotation, torch.eye(model.latent_dim - model.control_count))


@measuring()
def _change_products(model: CodeModel, distance: Distance, draws: int, seed: int) -> Tensor:
    """draws×k×k for k controls: JᵀJ at random codes, by central differences without gradients."""
    dim = model.control_count
    axes = torch.eye(model.control_count, model.latent_dim)
    centres = model.prior_codes(draws, seed)
    offsets = _STEP * torch.stack([axes, -axes], dim=1)
    pairs_at_once = batch_size_of(model) // 2
    products = []
    for group in tracked("aligning", centres.split(max(pairs_at_once // dim, 1))):
        changes = []
        for pairs in (group[:, None, None] + offsets).flatten(0, 1).split(pairs_at_once):
            features = distance.features(model.generate(pairs.flatten(0, 1).to(model.device)))
            changes.append(features[::2] - features[1::2])
        rows = torch.cat(changes).unflatten(0, (-1, dim))
        products.append((rows @ rows.mT).cpu().double() / (2 * _STEP) ** 2)
    return torch.cat(products)


def simplest_rotation(products: Tensor, seed: int, random_starts: int = _RANDOM_STARTS) -> Tensor:
    """The d×d orthogonal R with the least mean Σ_i √(r_iᵀ·JᵀJ·r_i), from several starts."""
    size = products.diagonal(dim1=1, dim2=2).mean()
    if not 0 < size < torch.inf:
        raise ModelError(
            "No code changes the picture by a measurable amount, so there are no axes."
        )
    products = products / size
    dim = products.shape[-1]
    generator = torch.Generator().manual_seed(seed)
    random = torch.randn(random_starts, dim, dim, generator=generator, dtype=torch.float64)
    starts = [torch.eye(dim, dtype=torch.float64), *torch.linalg.qr(random).Q]
    found = [_descend(products, start) for start in starts]
    return _nearest_to_identity(min(found, key=lambda r: float(_length(products, r)))).float()


def _length(products: Tensor, rotation: Tensor) -> Tensor:
    squared = (products @ rotation * rotation).sum(1)
    return (squared.clamp_min(0) + _SMOOTHING).sqrt().sum(1).mean()


def _descend(products: Tensor, start: Tensor) -> Tensor:
    """L-BFGS over start·exp(A − Aᵀ), which is orthogonal for every A."""
    angles = start.new_zeros(start.shape, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [angles], max_iter=_ITERATIONS, history_size=20, line_search_fn="strong_wolfe"
    )

    def current() -> Tensor:
        return start @ torch.linalg.matrix_exp(angles - angles.T)

    def loss() -> Tensor:
        optimizer.zero_grad()
        length = _length(products, current())
        length.backward()
        return length

    optimizer.step(loss)
    return current().detach()


def _nearest_to_identity(rotation: Tensor) -> Tensor:
    """Order and signs are free: give each axis those of the old code that it is most like."""
    _, order = linear_sum_assignment(rotation.abs().numpy(), maximize=True)
    ordered = rotation[:, order]
    return ordered * torch.where(ordered.diagonal() < 0, -1.0, 1.0)


def _require_rotatable(model: CodeModel, most: int) -> None:
    if model.prior != "normal":
        raise ModelError(
            f"Rotating would change this model's {model.prior} prior, and so its pictures. "
            "Only a model with a normal prior can be aligned."
        )
    if not 2 <= model.control_count <= most:
        is_large = most == MOST_CODES < model.control_count
        cure = " Ask for a few controls, as in --codes 12." if is_large else ""
        raise ModelError(
            f"align takes 2 to {most:,} codes, and this model has {model.control_count:,}.{cure}"
        )


def _saved_rotation(model: CodeModel, path: PathLike) -> Tensor:
    try:
        matrix = np.load(Path(path).expanduser())
    except (ValueError, EOFError):
        matrix = None
    if not (isinstance(matrix, np.ndarray) and is_rotation(matrix, model.latent_dim)):
        raise ModelError(
            f"{path} is not a rotation of {model.latent_dim} codes. "
            "Give the .npy file that align wrote for this model."
        )
    return torch.from_numpy(matrix).float()


def _local_axes(model: CodeModel, count: int, draws: int, seed: int) -> Tensor:
    """d×count orthonormal directions in a large latent space, the clearest first.

    The directions that change the picture most span a small subspace. In it, with Aₚ the mean Gram
    matrix of the Jacobian's rows in cell p of the picture, R minimises Σᵢ Σₚ √(rᵢᵀ·Aₚ·rᵢ). That is
    least where each direction acts in few cells. Those with the strongest peaks are kept.
    """
    # The principal components of the picture's changes.
    gram = torch.zeros(model.latent_dim, model.latent_dim)
    for changes in _changes(model, torch.eye(len(gram)), draws // _DRAWS_A_WIDE_DRAW, seed):
        gram += changes.flatten(1) @ changes.flatten(1).T
    kept = min(_SPARE_DIRECTIONS * count, MOST_CODES)
    strongest = torch.linalg.eigh(gram).eigenvectors.flip(1)[:, :kept]

    grams = torch.zeros(_CELLS**2, *strongest.shape[1:] * 2)
    for changes in _changes(model, strongest, draws // _DRAWS_A_NARROW_DRAW, seed + 1):
        cells = changes.unflatten(3, (_CELLS, -1)).unflatten(2, (_CELLS, -1))
        rows = cells.permute(2, 4, 0, 1, 3, 5).flatten(3).flatten(0, 1)
        grams += rows @ rows.mT
    rotation = simplest_rotation(grams.double(), seed, random_starts=0)
    peaks = (grams @ rotation * rotation).sum(1).amax(0)
    return strongest @ rotation[:, peaks.argsort(descending=True)[:count]]


def _changes(model: CodeModel, axes: Tensor, draws: int, seed: int) -> Iterator[Tensor]:
    """For each of some random codes: axes×C×h×w, what a step along each axis does."""
    centres = model.prior_codes(max(draws, 1), seed)

    def small(codes: Tensor) -> Tensor:
        with measuring():
            return averaged(require_finite(decoded(model, codes)), *[_CELLS * _CELL_SIDE] * 2)

    for centre in tracked("aligning", centres.unbind()):
        moved = (centre + _LOCAL_STEP * axes.T).split(_DIRECTIONS_AT_ONCE)
        yield torch.cat(list(map(small, moved))) - small(centre[None])
