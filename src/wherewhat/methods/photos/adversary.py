"""A discriminator on pictures that have no original to be compared with: samples and edits.

Half of its fakes are samples from the prior. The others join one picture's controls with another's
detail codes, as an edit does. For those it is also told the controls, so a faint pair of glasses
fails where the control asks for a clear one. It does not see reconstructions: they must stay soft,
so it would learn to ask for more and more texture, and samples would get too much.

Left alone, the decoder would answer all unusual codes with the one face that fools the
discriminator best. So the encoder must be able to read a fake's latents back, roughly.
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
from wherewhat.nets.photos.autoencoder import DetailEncoder, PhotoDecoder

# Smaller heads miss flaws that anyone sees, and samples then stop improving.
_WIDTH, _HIDDEN = 160, 128
_SHARP_OFFSET_STD = 0.3
# This share of the latents' variance may be misread. A stricter loss makes all samples worse.
_TOLERANCE, _RECOVERY_WEIGHT = 0.45, 0.25


def pairing(controls: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
    """For each pair of the batch whether its fake is an edit, and an order for the pictures.

    An edit takes the controls of the pair's first picture. That is made the more unusual of the
    two, so that rare things such as glasses are practised about twice as often.
    """
    is_edit = draws.normal(1)[::2] > 0
    rarity = controls.pow(4).sum(1)
    is_swapped = is_edit[:, 0] & (rarity[1::2] > rarity[::2])
    order = torch.arange(len(controls), device=controls.device).view(-1, 2)
    return is_edit, (order ^ is_swapped[:, None]).flatten()


def recovery_loss(
    encoder: DetailEncoder, fake: Tensor, latents: Tensor, controls: Tensor, variance: Tensor
) -> Tensor:
    """The encoder gets no gradient from it, or the two would agree on a hidden signal."""
    trained = [weight for weight in encoder.parameters() if weight.requires_grad]
    encoder.requires_grad_(False)
    read = encoder.latents(fake, controls)
    for weight in trained:
        weight.requires_grad_()
    # The last two may be the place of a spot, which is found in another way.
    errors = (read - latents)[:, :-2].square().sum(1)
    return (errors - _TOLERANCE * variance).relu().mean()


class PhotoAdversary:
    def __init__(
        self,
        encoder: DetailEncoder,
        decoder: PhotoDecoder,
        perception: Perception,
        examples: Features,
    ) -> None:
        self._encoder, self._decoder, self._perception = encoder, decoder, perception
        heads = ProjectedDiscriminator(
            examples.for_discriminator, _WIDTH, _HIDDEN, decoder.control_count, deep=True
        )
        self.heads = place(heads, decoder.mean.device)
        if mapping := decoder.mapping:  # Without a discriminator it stays 0, and does nothing.
            offset = _SHARP_OFFSET_STD * torch.randn(len(mapping.sharp_offset))
            mapping.sharp_offset.data.copy_(offset)

    def generator_loss(
        self, codes: Tensor, is_edit: Tensor, real: Features, batch: Batch, draws: Draws
    ) -> Tensor:
        """One fake for each pair of the batch. `real` holds the first picture of each pair."""
        decoder, count = self._decoder, self._decoder.control_count
        controls = codes[::2, :count]
        edits = torch.cat([controls, codes[1::2, count:]], dim=1)
        codes = torch.where(is_edit, edits, draws.normal(edits.shape[1])[::2])
        latents = decoder.latents(codes)
        drawn = decoder.draw(latents, codes[:, :count], sharp=is_edit)
        fake, variance = drawn.clamp(-1, 1), decoder.to_latents.square().sum()
        features = self._perception(fake, STAGE_3, batch.images_seen).for_discriminator
        condition = controls * is_edit
        detached = [maps.detach() for maps in features]
        batch.cache["discriminator"] = real.for_discriminator, detached, condition
        recovery = recovery_loss(self._encoder, fake, latents, codes[:, :count], variance)
        penalties = OVERSHOOT_WEIGHT * overshoot(drawn) + _RECOVERY_WEIGHT * recovery
        return self.heads.generator_loss(features, condition) + penalties

    def phase(self, config: PhotoConfig) -> Phase:
        """It starts with the perceptual loss, whose features of real pictures it shares."""

        def loss(batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
            mean = self.heads.loss(*batch.cache["discriminator"])
            return mean, {"discriminator": mean}

        opt_d = self.heads.optimizer(config.training.learning_rate)
        first_step = math.ceil(config.photos.perceptual_from_kimg * 1000 / config.batch)
        weights = list(self.heads.parameters())
        return Phase("discriminator", weights, opt_d, loss, first_step=first_step)
