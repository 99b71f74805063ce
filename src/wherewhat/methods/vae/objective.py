"""What the six VAE baselines share: reconstruction, plus a regulariser of the posterior."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from wherewhat.methods.draws import Draws
from wherewhat.methods.phase import Batch, Phase, Terms
from wherewhat.methods.vae.settings import VaeSettings
from wherewhat.nets.gaussian import gaussian_kl
from wherewhat.nets.vae.networks import Decoder, Encoder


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
