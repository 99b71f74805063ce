"""A few directions in a large latent space, each of which changes one place in the picture.

The directions that change the picture most span a small subspace. In it, with Aₚ the mean Gram
matrix of the Jacobian's rows in cell p of the picture, R minimises Σᵢ Σₚ √(rᵢᵀ·Aₚ·rᵢ). That is
least where each direction acts in few cells. Those with the strongest peaks are kept.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from wherewhat.controls.alignment import MOST_CODES, simplest_rotation
from wherewhat.editing.filters import averaged
from wherewhat.editing.passes import decoded
from wherewhat.metrics.batches import measuring, require_finite
from wherewhat.priors import sample_prior
from wherewhat.progress import tracked
from wherewhat.protocols import CodeModel

MOST_LATENTS = 4096

# In deviations. A true derivative would mostly measure the ripples of the texture.
_STEP = 0.5
_CELLS, _CELL_SIDE = 16, 3
_SPARE_DIRECTIONS = 3
# A draw costs a picture for each direction, so fewer are spent where there are more directions.
_DRAWS_A_WIDE_DRAW, _DRAWS_A_NARROW_DRAW = 24, 8
_DIRECTIONS_AT_ONCE = 16


def local_axes(model: CodeModel, count: int, draws: int, seed: int) -> Tensor:
    """d×count orthonormal columns, the clearest first."""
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
    generator = torch.Generator().manual_seed(seed)
    centres = sample_prior("normal", max(draws, 1), model.latent_dim, generator)

    def small(codes: Tensor) -> Tensor:
        with measuring():
            return averaged(require_finite(decoded(model, codes)), *[_CELLS * _CELL_SIDE] * 2)

    for centre in tracked("aligning", centres.unbind()):
        moved = (centre + _STEP * axes.T).split(_DIRECTIONS_AT_ONCE)
        yield torch.cat(list(map(small, moved))) - small(centre[None])
