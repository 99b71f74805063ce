"""The losses.

Every step, on real pictures x with latents z:

    ‖G(z + noise) − x‖² + perceptual distance + unexplained deep features + a small ‖z‖²

Every second step, also on pictures drawn from the prior and on edited ones:

    the discriminator's verdict + how far their descriptors are from those asked for
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import huber_loss, mse_loss

from wherewhat.methods.critics import FeatureProbe, ProjectedDiscriminator, overshoot
from wherewhat.methods.draws import Draws
from wherewhat.methods.perception import FIRST_BLOCK, STAGE_3, Perception
from wherewhat.methods.phase import Batch, Terms
from wherewhat.methods.photos.settings import PhotoSettings
from wherewhat.nets.photos.autoencoder import PhotoDecoder, PhotoEncoder

GROUP = 4
SAMPLE_INTERVAL = 2
_LATENT_NOISE = 0.1
_LATENT_WEIGHT = 1e-5
_NEARLY_FULL = 0.98


@dataclass(frozen=True)
class Objective:
    """The ResNet costs more than both networks, so its terms take every second row."""

    settings: PhotoSettings
    batch_size: int
    encoder: PhotoEncoder
    decoder: PhotoDecoder
    probe: FeatureProbe
    discriminator: ProjectedDiscriminator
    perception: Perception

    @property
    def first_sample_step(self) -> int:
        return int(self.settings.samples_from_kimg * 1000 / self.batch_size)

    def autoencoder_loss(self, batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
        settings, real, seen = self.settings, batch.real, batch.images_seen
        latents = self.encoder.latents(real)
        noisy = latents + _LATENT_NOISE * draws.normal(latents.shape[1])
        drawn = self.decoder.draw(noisy, draws.normal(*self.decoder.noise_shapes[0]))
        excess = overshoot(drawn)
        # Overshooting white or black is no error: the picture is clamped in the end.
        drawn = torch.where((real.abs() > _NEARLY_FULL) & (drawn * real > 1), real, drawn)
        features = self.perception(real[::2], STAGE_3, seen)
        terms = {
            "reconstruction": mse_loss(drawn, real) + excess,
            "features": self.probe(noisy[::2], features.deep),
        }
        loss = terms["reconstruction"] + settings.value("feature_weight") * terms["features"]
        loss = loss + _LATENT_WEIGHT * latents.square().sum(1).mean()
        if seen >= settings.perceptual_from_kimg * 1000:
            terms["perceptual"] = self.perception(drawn[::2], FIRST_BLOCK, seen).distance(features)
            loss = loss + settings.value("perceptual_weight") * terms["perceptual"]
        step = seen // self.batch_size
        if step >= self.first_sample_step and step % SAMPLE_INTERVAL == 0:
            batch.kept["real"] = features.judged
            sample_loss, sample_terms = self._sample_loss(latents.detach(), batch, draws)
            loss, terms = loss + SAMPLE_INTERVAL * sample_loss, terms | sample_terms
        return loss, terms

    def discriminator_loss(self, batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
        loss = self.discriminator.loss(batch.kept["real"], batch.kept["fake"])
        return loss, {"discriminator": loss}

    def _sample_loss(self, latents: Tensor, batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
        """Half are drawn from the prior. The rest are real, with some descriptors drawn anew."""
        count, size = self.encoder.descriptors.count, latents.shape[1]
        with torch.autocast(latents.device.type, enabled=False):
            codes = (latents - self.encoder.mean) @ self.encoder.to_codes
            anew = draws.normal(size) > 0
            anew[:, count:], anew[::GROUP] = False, True
            codes = torch.where(anew, draws.normal(size), codes)[::2]
            wanted = self.decoder.mean + codes @ self.decoder.to_latents
        drawn = self.decoder.draw(wanted, draws.normal(*self.decoder.noise_shapes[0])[::2])
        excess, drawn = overshoot(drawn), drawn.clamp(-1, 1)
        judged = self.perception(drawn, STAGE_3, batch.images_seen).judged
        batch.kept["fake"] = [maps.detach() for maps in judged]
        misfit = self.encoder.descriptors.misfit(drawn, wanted[:, :count])
        terms = {
            "generator": self.discriminator.fooling_loss(judged),
            "descriptors": 2 * huber_loss(misfit, torch.zeros_like(misfit)),
        }
        loss = self.settings.adversarial_weight * terms["generator"] + excess
        return loss + self.settings.descriptor_weight * terms["descriptors"], terms
