"""Between the steps: the learning rate, and the basis in which the latents are N(0, I).

Nothing here depends on the length of the run, so a run can be extended, or stopped by the clock.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from wherewhat.methods.draws import derive_seed
from wherewhat.methods.photos.settings import PhotoConfig
from wherewhat.methods.pictures import TrainingPictures, sampled
from wherewhat.methods.rates import DecayingRates
from wherewhat.nets.photos.autoencoder import parts, set_basis

_WHITENING_INTERVAL = 16
_WHITENING_PICTURES = 192
_KEPT = 0.85


def whitening_basis(covariance: Tensor) -> Tensor:
    """Upper triangular, so that the descriptors, which come first, keep their meaning."""
    covariance = covariance.cpu().double()
    ridge = 1e-4 * covariance.diagonal().mean() + 1e-6
    return torch.linalg.cholesky(covariance + ridge * torch.eye(len(covariance)), upper=True)


class Moments(nn.Module):
    """A decaying sum of [1, z]ᵀ[1, z]."""

    products: Tensor

    def __init__(self, latent_dim: int) -> None:
        super().__init__()
        self.register_buffer("products", torch.zeros(latent_dim + 1, latent_dim + 1).double())

    def add(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the mean and the covariance so far."""
        rows = nn.functional.pad(latents.cpu().double(), (1, 0), value=1.0)
        self.products.mul_(_KEPT).add_(rows.T @ rows)
        means = self.products / self.products[0, 0]
        return means[0, 1:], means[1:, 1:] - means[0, 1:, None] * means[0, 1:]


class PhotoSchedule(DecayingRates):
    memory: Moments

    def __init__(
        self,
        config: PhotoConfig,
        pictures: TrainingPictures,
        model: nn.ModuleDict,
        optimizers: Sequence[torch.optim.Optimizer],
    ) -> None:
        super().__init__(optimizers, config.batch, config.photos.decay_kimg)
        self._seed, self._pictures = config.seed, pictures
        self._encoder, self._decoder = parts(model)
        self.memory = Moments(len(self._encoder.mean))

    def before_step(self, step: int) -> None:
        super().before_step(step)
        if step % _WHITENING_INTERVAL == 0:
            self._whiten(derive_seed(self._seed, step, "whitening"))

    @torch.no_grad()
    def _whiten(self, seed: int) -> None:
        """Every process reads the same pictures, so all get the same basis."""
        device = self._encoder.mean.device
        chunks = sampled(self._pictures, _WHITENING_PICTURES, seed)
        latents = torch.cat([self._encoder.latents(images.to(device)) for images in chunks])
        if latents.isfinite().all():  # Otherwise the loop reports that training diverged.
            mean, covariance = self.memory.add(latents)
            set_basis(self._encoder, self._decoder, mean, whitening_basis(covariance))
