"""Tiles: a model's pictures as uint8 arrays, ...×H×W×C, ready to be laid out."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.metrics.batches import batch_size_of, random_codes
from wherewhat.metrics.many_codes import has_many_codes
from wherewhat.protocols import CodeModel

# All of a uniform prior and 95% of a normal one: beyond that, pictures stop being typical.
SHOWN_LIMIT = 2.0
# One code among many carries little of the picture, and has to go further to be seen.
_SHOWN_LIMIT_OF_MANY = 2.5


def shown_limit(model: CodeModel) -> float:
    """How far a page moves a code to either side."""
    wide = has_many_codes(model) and model.prior == "normal"
    return _SHOWN_LIMIT_OF_MANY if wide else SHOWN_LIMIT


def has_trained_generator(model: CodeModel) -> bool:
    """A `photos` run writes its first model before the decoder has taken a step."""
    return model.can_generate and model.provenance.kimg != 0


def as_tiles(images: Tensor, largest: int | None = None) -> np.ndarray:
    """N×C×H×W in [0, 1] to uint8 N×H×W×C, shrunk until no side exceeds `largest`."""
    height, width = images.shape[-2:]
    if largest and (longest := max(height, width)) > largest:
        size = [max(side * largest // longest, 1) for side in (height, width)]
        images = functional.interpolate(images, size, mode="area")
    return (images.nan_to_num().clamp(0, 1) * 255).round().byte().movedim(1, -1).cpu().numpy()


@torch.no_grad()
def generate_tiles(
    model: CodeModel, codes: Tensor, largest: int | None = None, noise_seeds: Tensor | None = None
) -> np.ndarray:
    """The tiles of ...×d codes, keeping the leading axes."""
    flat = codes.reshape(-1, model.latent_dim)
    parts = []
    for rows in torch.arange(len(flat)).split(batch_size_of(model)):
        seeds = None if noise_seeds is None else noise_seeds[rows]
        parts.append(as_tiles(model.generate(flat[rows], seeds), largest))
    tiles = np.concatenate(parts)
    return tiles.reshape(*codes.shape[:-1], *tiles.shape[1:])


def typical_codes(model: CodeModel, count: int, seed: int) -> Tensor:
    """Random codes pulled towards the middle, where pictures have room to change both ways."""
    return 0.6 * random_codes(model, count, seed)


def sample_tiles(model: CodeModel, count: int, seed: int, largest: int | None = None) -> np.ndarray:
    """count×H×W×C: random codes, each with its own noise."""
    noise_seeds = torch.randint(2**31, (count,), generator=torch.Generator().manual_seed(seed))
    return generate_tiles(model, random_codes(model, count, seed), largest, noise_seeds)


def walk_codes(model: CodeModel, count: int, frames: int, seed: int) -> Tensor:
    """frames×count×d: closed loops a·cos t + b·sin t, along which a normal prior stays normal."""
    first, second = random_codes(model, 2 * count, seed).split(count)
    turn = torch.arange(frames).reshape(-1, 1, 1) * (2 * torch.pi / frames)
    codes = first * turn.cos() + second * turn.sin()
    return codes.clamp(-SHOWN_LIMIT, SHOWN_LIMIT) if model.prior == "uniform" else codes


def traversal_codes(
    starts: Tensor, codes: Sequence[int], steps: int, limit: float = SHOWN_LIMIT
) -> Tensor:
    """len(codes)×len(starts)×steps×d: each start with one code moved over [−limit, limit]."""
    paths = starts[None, :, None].repeat(len(codes), 1, steps, 1)
    for row, code in enumerate(codes):
        paths[row, :, :, code] = torch.linspace(-limit, limit, steps)
    return paths


def names_of(model: CodeModel, code: int) -> list[str]:
    return [name for name, codes in model.code_names.items() if code in codes]


def code_title(model: CodeModel, code: int) -> str:
    """A code's names, or "". In a group it has its place too, as in "hair 2/3"."""
    groups = {name: list(model.code_names[name]) for name in names_of(model, code)}
    return ", ".join(
        f"{name} {codes.index(code) + 1}/{len(codes)}" if len(codes) > 1 else name
        for name, codes in groups.items()
    )


def model_labelled_ends(model: CodeModel, code: int) -> tuple[str, str] | None:
    """What a low and a high value show, if the code has a model-labelled name."""
    labelled = [name for name in names_of(model, code) if name in model.code_ends]
    return model.code_ends[labelled[0]] if labelled else None


def description_of(model: CodeModel, code: int) -> str | None:
    return model.descriptions[code] if code < len(model.descriptions) else None


def code_label(model: CodeModel, code: int) -> str:
    """Such as "code 3", or "3 smile" once the user has named it."""
    title = code_title(model, code)
    return f"{code} {title}" if title else f"code {code}"
