"""A discriminator on pictures that have no original to be compared with: samples and edits.

Half of its fakes are samples from the prior. The others join one picture's controls with another's
detail codes, as an edit does. For those it is also told the controls, so a faint pair of glasses
fails where the control asks for a clear one.
"""

import math

import torch
from torch import Tensor

from wherewhat.methods.adversarial.projected import OVERSHOOT_WEIGHT, ProjectedDiscriminator
from wherewhat.methods.draws import Draws
from wherewhat.methods.perception import STAGE_3, Features, Perception, overshoot
from wherewhat.methods.phase import Batch, Phase, Terms
from wherewhat.methods.photos.settings import PhotoConfig
from wherewhat.nets.build import place
from wherewhat.nets.photos.autoencoder import PhotoDecoder


class PhotoAdversary:
    def __init__(self, decoder: PhotoDecoder, perception: Perception, examples: Features) -> None:
        self._decoder, self._perception = decoder, perception
        heads = ProjectedDiscriminator(examples.for_discriminator, conditions=decoder.control_count)
        self.heads = place(heads, decoder.mean.device)

    def generator_loss(
        self, controls: Tensor, details: Tensor, real: Features, batch: Batch, draws: Draws
    ) -> Tensor:
        """One fake for each pair of the batch. `real` holds the first picture of each pair."""
        decoder = self._decoder
        is_edit = draws.normal(1)[::2] > 0
        edits = torch.cat([controls[::2], details[1::2]], dim=1)
        codes = torch.where(is_edit, edits, draws.normal(edits.shape[1])[::2])
        fake = decoder.draw(decoder.latents(codes), codes[:, : decoder.control_count])
        features = self._perception(fake.clamp(-1, 1), STAGE_3, batch.images_seen).for_discriminator
        condition = controls[::2] * is_edit
        detached = [maps.detach() for maps in features]
        batch.cache["discriminator"] = real.for_discriminator, detached, condition
        return self.heads.generator_loss(features, condition) + OVERSHOOT_WEIGHT * overshoot(fake)

    def phase(self, config: PhotoConfig) -> Phase:
        """It starts with the perceptual loss, whose features of real pictures it shares."""

        def loss(batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
            mean = self.heads.loss(*batch.cache["discriminator"])
            return mean, {"discriminator": mean}

        opt_d = self.heads.optimizer(config.training.learning_rate)
        first_step = math.ceil(config.photos.perceptual_from_kimg * 1000 / config.batch)
        weights = list(self.heads.parameters())
        return Phase("discriminator", weights, opt_d, loss, first_step=first_step)
