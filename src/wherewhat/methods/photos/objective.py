"""The loss, for a picture x with controls c and detail latents z, with the pose taken out:

‖G(z + noise, c) − x‖² + perceptual distance + kl_weight · ‖z‖² + the adversary's loss

The penalty on z keeps out of it what c already says. Some pictures are also drawn with z = 0,
so that the decoder must use the controls.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from wherewhat.methods.draws import Draws
from wherewhat.methods.perception import STAGE_2, STAGE_3, Perception, overshoot
from wherewhat.methods.phase import Batch, Terms
from wherewhat.methods.photos.adversary import PhotoAdversary, pairing
from wherewhat.methods.photos.settings import PhotoSettings
from wherewhat.nets.photos.autoencoder import DetailEncoder, PhotoDecoder

GROUP = 2

_LATENT_NOISE = 0.1
# A normal draw is above this for one picture in eight, which then goes without its detail.
_WITHOUT_DETAIL, _WEIGHT_WITHOUT_DETAIL = 1.15, 0.5
_NEARLY_FULL = 0.98
# Deeper features hold teeth and glasses, so they raise obedience, at a small cost in PSNR.
_DEEP_WEIGHT = 0.75


@dataclass(frozen=True)
class Objective:
    settings: PhotoSettings
    encoder: DetailEncoder
    decoder: PhotoDecoder
    perception: Perception
    values: Tensor
    """For each training picture its controls, then the place of its spot."""
    adversary: PhotoAdversary | None
    adversarial_weight: float

    def __call__(self, batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
        settings, geometry = self.settings, self.decoder.geometry
        controls, place = self.values[batch.indices].tensor_split([-2], dim=1)
        # Warped pictures have their channels first, and arithmetic on mixed layouts is slow.
        real = geometry.unposed(batch.real, controls).contiguous()
        latents = self.encoder.latents_with_spot(real, controls, place)
        has_detail = draws.normal() < _WITHOUT_DETAIL
        noisy = latents + _LATENT_NOISE * draws.normal(latents.shape[1])
        noisy = torch.where(has_detail[:, None], noisy, self._stand_ins(latents, controls, draws))
        drawn = self.decoder.draw(geometry.with_place(noisy, latents[:, -2:]), controls)
        excess = overshoot(drawn)
        # Overshooting white or black is no error: the picture is clamped in the end.
        drawn = torch.where((real.abs() > _NEARLY_FULL) & (drawn * real > 1), real, drawn)
        errors = (drawn - real).square().mean((1, 2, 3))
        terms = {
            "reconstruction": torch.where(
                has_detail, errors, _WEIGHT_WITHOUT_DETAIL * errors
            ).mean(),
            "detail": latents.square().sum(1).mean(),
        }
        loss = terms["reconstruction"] + excess + settings.kl_weight * terms["detail"]
        if batch.images_seen >= settings.perceptual_from_kimg * 1000:
            terms |= self._in_features(real, drawn, controls, latents, batch, draws)
            loss = loss + settings.perceptual * terms["perceptual"]
            loss = loss + self.adversarial_weight * terms.get("generator", 0)
        return loss, terms

    def _in_features(
        self,
        real: Tensor,
        drawn: Tensor,
        controls: Tensor,
        latents: Tensor,
        batch: Batch,
        draws: Draws,
    ) -> Terms:
        """The ResNet costs as much as both networks, so it takes one picture of each pair."""
        first: slice | Tensor = slice(None, None, 2)
        if adversary := self.adversary:
            is_edit, order = pairing(controls, draws)
            first = order[::2]
        theirs = self.perception(real[first], STAGE_3 if adversary else STAGE_2, batch.images_seen)
        ours = self.perception(drawn[first], STAGE_2, batch.images_seen)
        terms = {"perceptual": ours.distance(theirs) + _DEEP_WEIGHT * ours.deep_distance(theirs)}
        if adversary:
            details = self.encoder.codes(latents.detach(), controls)
            codes = torch.cat([controls, details], dim=1)[order]
            terms["generator"] = adversary.generator_loss(codes, is_edit, theirs, batch, draws)
        return terms

    def _stand_ins(self, latents: Tensor, controls: Tensor, draws: Draws) -> Tensor:
        """The latents of a picture that goes without its own.

        A crisp outline lies wholly in the latents, so an edit of it contradicts them. Random
        latents teach the decoder to believe the controls then.
        """
        if self.settings.framing != "backdrop":
            return torch.zeros_like(latents)
        return self.decoder.latents(torch.cat([controls, draws.normal(latents.shape[1])], dim=1))
