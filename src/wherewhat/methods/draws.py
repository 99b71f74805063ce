"""Randomness that depends only on (seed, step, phase), however the batch is split."""

from collections.abc import Iterable

import torch
from torch import Tensor

from wherewhat.priors import Prior, sample_prior
from wherewhat.seeds import derive_seed


class Draws:
    """A loss's random numbers. Each call samples the whole batch, and returns this slice's rows."""

    def __init__(self, seed: int, batch: int, rows: slice, device: torch.device) -> None:
        self._batch, self._rows, self._device = batch, rows, device
        self._generator = torch.Generator(device).manual_seed(seed)
        self._host_generator = torch.Generator().manual_seed(derive_seed(seed, "host"))

    def normal(self, *shape: int) -> Tensor:
        """Standard normal numbers: one array of this shape for each picture of the slice."""
        whole = torch.randn(self._batch, *shape, generator=self._generator, device=self._device)
        return whole[self._rows]

    def noise(self, shapes: Iterable[tuple[int, ...]]) -> list[Tensor]:
        """A generator's noise inputs, from its `noise_shapes`."""
        return [self.normal(*shape) for shape in shapes]

    def codes(self, prior: Prior, latent_dim: int) -> Tensor:
        """N×latent_dim codes from the prior."""
        return sample_prior(prior, self._batch, latent_dim, self._generator)[self._rows]

    def ascending_integers(self, below: int) -> Tensor:
        """Uniform integers, sorted over the batch, on the CPU: reading them stalls no GPU."""
        whole = torch.randint(below, (self._batch,), generator=self._host_generator)
        return whole.sort().values[self._rows]
