"""The VAEs' loss: reconstruction, plus a regulariser built from the measures at the end."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from wherewhat.methods.draws import Draws
from wherewhat.methods.phase import Batch, Phase, Terms
from wherewhat.methods.vae.settings import VaeSettings
from wherewhat.nets.architecture import gaussian_kl
from wherewhat.nets.vae import Decoder, Encoder


@dataclass(frozen=True)
class Posterior:
    """A diagonal Gaussian for each of N images, and one sample of each; all N×d."""

    mean: Tensor
    log_variance: Tensor
    sample: Tensor

    @cached_property
    def kl(self) -> Tensor:
        """KL(posterior ‖ N(0, I)), summed over the codes and averaged over the images."""
        return gaussian_kl(self.mean, self.log_variance).sum(1).mean()


# From the posterior: what is added to the reconstruction loss, and the terms to log.
Regulariser = Callable[[Posterior, Batch], tuple[Tensor, Terms]]


def autoencoder_phase(model: nn.ModuleDict, vae: VaeSettings, regulariser: Regulariser) -> Phase:
    encoder, decoder = model["recognizer"], model["generator"]
    assert isinstance(encoder, Encoder) and isinstance(decoder, Decoder)

    def loss(batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
        mean, log_variance = encoder.posterior(batch.real)
        sample = mean + (log_variance / 2).exp() * draws.normal(mean.shape[1])
        posterior = Posterior(mean, log_variance, sample)
        reconstruction = binary_cross_entropy_with_logits(
            decoder.logits(sample), batch.real / 2 + 0.5, reduction="sum"
        ) / len(sample)
        penalty, terms = regulariser(posterior, batch)
        terms = {"reconstruction": reconstruction, "kl": posterior.kl, **terms}
        return vae.pixel_weight * reconstruction + penalty, terms

    weights = list(model.parameters())
    adam = torch.optim.Adam(weights, vae.learning_rate, fused=True)
    return Phase("autoencoder", weights, adam, loss)


def total_correlation(posterior: Posterior) -> Tensor:
    """mean_j [log Σ_i q(z_j | x_i) − Σ_l log Σ_i q(z_jl | x_i)]: the estimate up to a constant."""
    offsets = posterior.sample[:, None] - posterior.mean
    # The Gaussians' 2π cancels between the two terms.
    log_density = -(offsets.square() * (-posterior.log_variance).exp() + posterior.log_variance) / 2
    return (log_density.sum(2).logsumexp(1) - log_density.logsumexp(1).sum(1)).mean()


def covariance_of(means: Tensor) -> Tensor:
    centred = means - means.mean(0)
    return (centred[:, :, None] * centred[:, None]).mean(0)


def distance_from_identity(covariance: Tensor, diagonal_weight: float) -> Tensor:
    """Σ off-diagonal² + weight · Σ (diagonal − 1)²."""
    diagonal = covariance.diagonal()
    off_diagonal = (covariance - diagonal.diag()).square().sum()
    return off_diagonal + diagonal_weight * (diagonal - 1).square().sum()
