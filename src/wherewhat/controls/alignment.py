"""Turning the codes towards the axes along which the picture changes most simply.

A rotation R leaves a normal prior, and so the generated distribution, as it is. With J the
Jacobian of the picture's features, R minimises E_c Σ_i ‖J(c)·r_i‖. The sum of the squared norms
would not depend on R; that of the norms is least where each change is carried by few codes.
"""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from wherewhat.editing.passes import batch_size_of
from wherewhat.errors import ModelError
from wherewhat.features import Distance, load_distance
from wherewhat.files import PathLike
from wherewhat.metrics.batches import measuring, require_finite
from wherewhat.model.header import is_rotation
from wherewhat.priors import sample_prior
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


@measuring()
def _change_products(model: CodeModel, distance: Distance, draws: int, seed: int) -> Tensor:
    """draws×k×k for k controls: JᵀJ at random codes, by central differences without gradients."""
    dim = model.control_count
    axes = torch.eye(model.control_count, model.latent_dim)
    centres = sample_prior("normal", draws, model.latent_dim, torch.Generator().manual_seed(seed))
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


def rotated(model: CodeModel, rotation: Tensor, record: dict[str, Any]) -> CodeModel:
    """A new model, G(R·c) and Rᵀ·Q(x), without names. Its `.rotation` counts earlier ones in.

    With fewer columns than rows, R gives a model with that many codes.
    """
    if names := [*model.code_names, *model.controls]:
        logger.warning(
            "The aligned codes are new ones, so these names do not carry over: %s.",
            ", ".join(names),
        )
    if model.has_mask.any():
        logger.info("Aligned codes have no masks. Reports show their measured maps instead.")
    return model.rotated(rotation, record)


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


def require_rotatable(model: CodeModel, most: int = MOST_CODES) -> None:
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


def aligned_model(model: CodeModel, distance: str, draws: int, seed: int) -> Any:
    """The model with its controls turned to the simplest axes. Detail codes stay."""
    products = _change_products(model, load_distance(distance, model.device), draws, seed)
    rotation = simplest_rotation(require_finite(products), seed)
    rotation = torch.block_diag(rotation, torch.eye(model.latent_dim - model.control_count))
    return rotated(model, rotation, {"distance": distance, "draws": draws, "seed": seed})


def saved_rotation(model: CodeModel, path: PathLike) -> Tensor:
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
