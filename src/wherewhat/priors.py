"""The distributions that codes are drawn from."""

from typing import Literal

import torch
from torch import Tensor

Prior = Literal["normal", "uniform"]

UNIFORM_LIMIT = 2.0
NORMAL_TRAVERSAL_LIMIT = 4.0


def sample_prior(prior: Prior, count: int, latent_dim: int, generator: torch.Generator) -> Tensor:
    """Draw count×latent_dim codes from N(0, I) or U[−2, 2], on the generator's device."""
    shape, device = (count, latent_dim), generator.device
    if prior == "uniform":
        return (torch.rand(shape, generator=generator, device=device) * 2 - 1) * UNIFORM_LIMIT
    return torch.randn(shape, generator=generator, device=device)


def traversal_limit(prior: Prior) -> float:
    """TPL walks each code over [−limit, limit]."""
    return UNIFORM_LIMIT if prior == "uniform" else NORMAL_TRAVERSAL_LIMIT
