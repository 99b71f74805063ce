"""The six VAEs. Each adds its own regulariser of the posterior to the reconstruction loss."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from wherewhat.methods.base import Method, Remedy, Symptom
from wherewhat.methods.draws import Draws
from wherewhat.methods.halving import check_resolution, halvings, resized_widths
from wherewhat.methods.phase import Batch, Phase, Setup, Terms
from wherewhat.methods.pictures import TrainingPictures
from wherewhat.methods.vae.objective import (
    Posterior,
    autoencoder_phase,
    covariance_of,
    distance_from_identity,
    total_correlation,
)
from wherewhat.methods.vae.settings import VaeConfig
from wherewhat.nets.build import place
from wherewhat.nets.vae import CodeDiscriminator, VaeArchitecture
from wherewhat.sizes import height_width

Loss = tuple[Tensor, Terms]

_ANNEAL_KIMG_OF_TIMED_RUNS = 100.0
_IGNORED = ("training.batch", "training.learning_rate")
_OPTIONAL = ("vae.anneal_kimg", "vae.capacity_weight", "vae.discriminator_")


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
