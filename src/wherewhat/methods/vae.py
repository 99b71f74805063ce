"""The six VAEs. Each adds its own regulariser of the posterior to the reconstruction loss."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from wherewhat.methods.base import Method, Remedy, Symptom
from wherewhat.methods.draws import Draws
from wherewhat.methods.halving import check_resolution, halvings, resized_widths
from wherewhat.methods.phase import Batch, Phase, Setup, Terms
from wherewhat.methods.pictures import TrainingPictures
from wherewhat.methods.settings import Config, NotNegative, Positive, Section
from wherewhat.nets.architecture import Widths, gaussian_kl
from wherewhat.nets.build import place
from wherewhat.nets.rows import MAX_WIDTH
from wherewhat.nets.vae import CodeDiscriminator, Decoder, Encoder, VaeArchitecture
from wherewhat.sizes import height_width

Loss = tuple[Tensor, Terms]

_ANNEAL_KIMG_OF_TIMED_RUNS = 100.0
_IGNORED = ("training.batch", "training.learning_rate")
_OPTIONAL = ("vae.anneal_kimg", "vae.capacity_weight", "vae.discriminator_")


class VaeSettings(Section):
    latent_dim: int = Field(default=10, ge=1, le=1024)
    widths: Widths = Field(default=[32, 32, 64, 64])
    hidden: int = Field(default=256, ge=1, le=MAX_WIDTH)
    batch: int = Field(default=64, ge=2, le=65536)
    learning_rate: Positive = 0.001
    strength: NotNegative | None = None
    anneal_kimg: Positive | None = None
    capacity_weight: Positive = 1000.0
    pixel_weight: Positive = 1.0
    discriminator_width: int = Field(default=1000, ge=1, le=MAX_WIDTH)
    discriminator_rate: Positive = 0.0001


class VaeConfig(Config):
    batch_setting: ClassVar[str] = "vae.batch"

    vae: VaeSettings = VaeSettings()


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


class Vae(Method[VaeConfig]):
    architecture_type = VaeArchitecture
    settings = VaeConfig
    preset = "quick-vae"
    may_change = ("vae.learning_rate",)
    rate_setting = "vae.learning_rate"
    description = (
        "A variational autoencoder trades the reconstruction error against the KL term, the "
        "information that the codes carry. The first should fall while the second rises and "
        "levels off; a KL near zero means that no code is used."
    )
    default_strength: float
    """β, γ, λ or C where `vae.strength` gives none: the third of the study's six values."""
    also_uses: tuple[str, ...] = ()

    def strength(self, config: VaeConfig) -> float:
        return self.default_strength if config.vae.strength is None else config.vae.strength

    def ignored(self, config: VaeConfig) -> tuple[str, ...]:
        return _IGNORED + tuple(name for name in _OPTIONAL if name not in self.also_uses)

    def architecture(self, config: VaeConfig) -> VaeArchitecture:
        vae, side = config.vae, height_width(config.data.resolution)[0]
        check_resolution(side, least_doublings=1)
        return VaeArchitecture(
            resolution=side,
            channels=config.data.channels or 3,
            latent_dim=vae.latent_dim,
            widths=resized_widths(vae.widths, halvings(side) - len(vae.widths)),
            hidden=vae.hidden,
        )

    def group(self, config: VaeConfig) -> int:
        return config.batch

    def advice(self, symptom: Symptom, config: VaeConfig) -> Remedy | None:
        if symptom == "dead":
            weight = f"vae.pixel_weight={4 * config.vae.pixel_weight:g}"
            text = "A heavier reconstruction term improves the pictures, but may mix the codes."
            return Remedy(text, ("--set", weight))
        return super().advice(symptom, config)


class OnePhaseVae(Vae):
    @abstractmethod
    def regulariser(self, config: VaeConfig, posterior: Posterior, batch: Batch) -> Loss: ...

    def build(self, config: VaeConfig, pictures: TrainingPictures, device: torch.device) -> Setup:
        model = place(self.architecture(config).build(), device)
        return Setup(
            model, [autoencoder_phase(model, config.vae, partial(self.regulariser, config))]
        )


class BetaVae(OnePhaseVae):
    """β · KL."""

    name = "beta-vae"
    default_strength = 4.0

    def group(self, config: VaeConfig) -> int:
        return 1

    def regulariser(self, config: VaeConfig, posterior: Posterior, batch: Batch) -> Loss:
        return self.strength(config) * posterior.kl, {}


class AnnealedVae(OnePhaseVae):
    """A weight times |KL − C|, with the capacity C rising linearly to its final value."""

    name = "annealed-vae"
    default_strength = 25.0
    also_uses = ("vae.anneal_kimg", "vae.capacity_weight")

    def derived(self, config: VaeConfig) -> dict[str, Any]:
        return {"vae.anneal_kimg": _anneal_kimg(config)}

    def regulariser(self, config: VaeConfig, posterior: Posterior, batch: Batch) -> Loss:
        capacity = self.strength(config) * min(batch.images_seen / (_anneal_kimg(config) * 1000), 1)
        return config.vae.capacity_weight * (posterior.kl - capacity).abs(), {}


def _anneal_kimg(config: VaeConfig) -> float:
    kimg = config.training.kimg
    return config.vae.anneal_kimg or (kimg / 3 if kimg else _ANNEAL_KIMG_OF_TIMED_RUNS)


class BetaTcVae(OnePhaseVae):
    """KL + (β − 1) · the codes' total correlation, estimated within the batch."""

    name = "beta-tcvae"
    default_strength = 4.0

    def regulariser(self, config: VaeConfig, posterior: Posterior, batch: Batch) -> Loss:
        correlation = total_correlation(posterior)
        loss = posterior.kl + (self.strength(config) - 1) * correlation
        return loss, {"total_correlation": correlation}


class DipVaeI(OnePhaseVae):
    """KL + λ · (Σ off-diagonal² + 10 · Σ (diagonal − 1)²) of the covariance of the means."""

    name = "dip-vae-i"
    default_strength = 5.0

    def regulariser(self, config: VaeConfig, posterior: Posterior, batch: Batch) -> Loss:
        penalty = distance_from_identity(covariance_of(posterior.mean), diagonal_weight=10)
        return posterior.kl + self.strength(config) * penalty, {"covariance": penalty}


class DipVaeII(OnePhaseVae):
    """The same for the covariance of the samples, with both sums weighted alike."""

    name = "dip-vae-ii"
    default_strength = 5.0

    def regulariser(self, config: VaeConfig, posterior: Posterior, batch: Batch) -> Loss:
        covariance = covariance_of(posterior.mean) + posterior.log_variance.exp().mean(0).diag()
        penalty = distance_from_identity(covariance, diagonal_weight=1)
        return posterior.kl + self.strength(config) * penalty, {"covariance": penalty}


class FactorVae(Vae):
    """KL + γ · the codes' total correlation, as a discriminator estimates it."""

    name = "factor-vae"
    default_strength = 30.0
    also_uses = ("vae.discriminator_",)

    def networks(self, config: VaeConfig) -> Mapping[str, nn.Module]:
        return {**super().networks(config), "discriminator": _discriminator(config)}

    def build(self, config: VaeConfig, pictures: TrainingPictures, device: torch.device) -> Setup:
        discriminator = _discriminator(config).to(device)
        model = place(self.architecture(config).build(), device)

        def regulariser(posterior: Posterior, batch: Batch) -> Loss:
            batch.cache["codes"] = posterior.sample.detach()
            correlation = discriminator(posterior.sample).mean()
            loss = posterior.kl + self.strength(config) * correlation
            return loss, {"total_correlation": correlation}

        def discriminator_loss(batch: Batch, draws: Draws) -> Loss:
            joint = batch.cache["codes"]
            shuffled = joint.gather(0, draws.normal(joint.shape[1]).argsort(0))
            on_joint, on_shuffled = discriminator(torch.cat([joint, shuffled])).chunk(2)
            loss = (softplus(-on_joint) + softplus(on_shuffled)).mean() / 2
            return loss, {"discriminator": loss}

        weights = list(discriminator.parameters())
        adam = torch.optim.Adam(weights, config.vae.discriminator_rate, (0.5, 0.9), fused=True)
        phases = [
            autoencoder_phase(model, config.vae, regulariser),
            Phase("discriminator", weights, adam, discriminator_loss),
        ]
        return Setup(model, phases, nn.ModuleDict({"discriminator": discriminator}))


def _discriminator(config: VaeConfig) -> CodeDiscriminator:
    return CodeDiscriminator(config.vae.latent_dim, config.vae.discriminator_width)


VAES = (BetaVae(), FactorVae(), BetaTcVae(), DipVaeI(), DipVaeII(), AnnealedVae())
