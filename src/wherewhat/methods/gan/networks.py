"""The generator and the recognizer, as the adversarial objectives use them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.methods.draws import Draws
from wherewhat.methods.gan.settings import GanConfig
from wherewhat.nets.gan import Generator


class GanNetworks:
    def __init__(self, model: nn.ModuleDict, config: GanConfig) -> None:
        generator = model["generator"]
        assert isinstance(generator, Generator)
        self.generator = generator
        self.config = config
        self.latent_dim = len(generator.has_mask)
        self._model = model

    def sample_inputs(self, draws: Draws) -> tuple[Tensor, list[Tensor]]:
        """Codes c and noise planes z."""
        codes = draws.codes(self.config.generator.prior, self.latent_dim)
        return codes, self.sample_noise(draws)

    def sample_noise(self, draws: Draws) -> list[Tensor]:
        return draws.noise(self.generator.noise_shapes)

    def generate_pairs(
        self, codes: Tensor, perturbed: Tensor, noise: Sequence[Tensor], changed: Sequence[int]
    ) -> Tensor:
        """G(c, z), then G(c′, z), as one batch. With `changed`, they share the earlier layers."""
        doubled = [torch.cat([plane, plane]) for plane in noise]
        return self.generator(torch.cat([codes, perturbed]), doubled, changed)

    def reconstruction_error(self, real: Tensor, draws: Draws) -> Tensor:
        """Our addition: the mean of (G(Q(x)) − x)², which ties the codes to real variation."""
        noise = self.sample_noise(draws)
        return (self.generator(self.recognize(real, draws), noise) - real).square().mean()

    def recognize(self, images: Tensor, draws: Draws, copies: int = 1) -> Tensor:
        """Q's codes for `copies` batches of images.

        Clipping and noise keep G from hiding codes in patterns too faint to see.
        """
        if limit := self.config.loss.q_clip:
            images = functional.hardtanh(images, -limit, limit)
        if deviation := self.config.loss.q_noise:
            noise = torch.cat([draws.normal(*images.shape[1:]) for _ in range(copies)])
            images = images.add(noise, alpha=deviation)
        return self._model["recognizer"](images).float()
