"""Running a model over many inputs in bounded memory."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from wherewhat.devices import cuda_precision
from wherewhat.errors import ModelError
from wherewhat.priors import sample_prior
from wherewhat.protocols import CodeModel
from wherewhat.sizes import height_width, pixel_count

_PIXELS_PER_BATCH = {"cpu": 2**17, "accelerator": 2**21}
_LARGEST_BATCH = 512


def batch_for(resolution: int | str, device: torch.device) -> int:
    """How many pictures of this size to process at once."""
    pixels = _PIXELS_PER_BATCH["cpu" if device.type == "cpu" else "accelerator"]
    return max(2, min(pixels // pixel_count(resolution), _LARGEST_BATCH))


def generated_resolution(model: CodeModel) -> int | str:
    assert model.resolution is not None, "a model with a generator has a size"
    return model.resolution


def generated_side(model: CodeModel) -> int:
    """The longer side of the model's pictures."""
    return max(height_width(generated_resolution(model)))


def slices(count: int, batch_size: int) -> Iterator[slice]:
    """Batches of at most `batch_size`, evened out, since a small last one wastes time."""
    batches = math.ceil(count / batch_size)
    for batch in range(batches):
        yield slice(batch * count // batches, (batch + 1) * count // batches)


@contextmanager
def measuring() -> Iterator[None]:
    """No gradients, and full float32 on CUDA, whose default TF32 would drown small steps."""
    with cuda_precision("ieee"), torch.no_grad():
        yield


def require_finite(values: torch.Tensor) -> torch.Tensor:
    """Pass on values computed from generated pictures, unless those held NaN."""
    if not values.isfinite().all():
        raise ModelError("The model generates pictures with NaN pixels, so it cannot be measured.")
    return values


def random_codes(model: CodeModel, count: int, seed: int) -> Tensor:
    """count×d codes from the prior. They are drawn singly, so a larger count only adds rows."""
    generator = torch.Generator().manual_seed(seed)
    draws = [sample_prior(model.prior, 1, model.latent_dim, generator) for _ in range(count)]
    return torch.cat(draws)


@torch.no_grad()
def encoded(model: CodeModel, images: Tensor) -> Tensor:
    size = batch_for(max(images.shape[-2:]), model.device)
    return torch.cat([model.encode(batch) for batch in images.split(size)])


@torch.no_grad()
def decoded(model: CodeModel, codes: Tensor) -> Tensor:
    """...×C×H×W for ...×d codes."""
    batches = codes.flatten(0, -2).split(batch_size_of(model))
    return torch.cat([model.generate(batch) for batch in batches]).unflatten(0, codes.shape[:-1])


def batch_size_of(model: CodeModel) -> int:
    return batch_for(generated_resolution(model), model.device)
