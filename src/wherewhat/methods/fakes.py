"""The generator and the recognizer, as the adversarial objectives use them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from wherewhat.config.schema import Config
from wherewhat.methods.draws import Draws
from wherewhat.nets.generator import Generator


class Fakes:
    def __init__(self, model: nn.ModuleDict, config: Config) -> None:
        generator = model["generator"]
        assert isinstance(generator, Generator)
        self.generator = generator
        self.config = config
        self.latent_dim = len(generator.has_mask)
        self._model = model

    def draw_inputs(self, draws: Draws) -> tuple[Tensor, list[Tensor]]:
        """Codes c and noise planes z."""
        codes = draws.codes(self.config.generator.prior, self.latent_dim)
        return codes, [draws.normal(1, size, size) for size in self.generator.noise_sizes]

    def generate_pairs(
        self, codes: Tensor, perturbed: Tensor, changed: Tensor, noise: Sequence[Tensor]
    ) -> Tensor:
        """G(c, z), then G(c′, z), as one batch."""
        # Sharing layers varies their batch sizes, which a compiler or cuDNN would tune anew.
        share = codes.device.type == "cpu" and self.config.runtime.compile is not True
        return self.generator(
            torch.cat([codes, perturbed]),
            [torch.cat([plane, plane]) for plane in noise],
            changed.tolist() if share else (),
        )

    def recognize(self, images: Tensor, draws: Draws, copies: int = 1) -> Tensor:
        """Q's codes for `copies` batches of images.

        Noise on Q's input keeps G from hiding codes in patterns too faint to see.
        """
        if deviation := self.config.loss.q_noise:
            noise = torch.cat([draws.normal(*images.shape[1:]) for _ in range(copies)])
            images = images.add(noise, alpha=deviation)
        return self._model["recognizer"](images).float()
