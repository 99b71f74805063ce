"""The VAE baselines' networks, with plain weights and ReLU as in disentanglement_lib."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from wherewhat.nets.architecture import (
    MAX_RESOLUTION,
    Architecture,
    LayerSummary,
    Widths,
    summarize,
)


class VaeArchitecture(Architecture):
    kind: Literal["vae"] = "vae"
    resolution: int = Field(ge=4, le=MAX_RESOLUTION)
    prior: Literal["normal"] = "normal"
    latent_dim: int = Field(ge=1)
    widths: Widths
    hidden: int = Field(ge=1)

    def build(self) -> nn.ModuleDict:
        return nn.ModuleDict({"generator": Decoder(self), "recognizer": Encoder(self)})


class _Stack(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        self.summary: list[LayerSummary] = []

    def add(self, layer: nn.Linear | nn.Conv2d | nn.ConvTranspose2d, *shape: int) -> None:
        nn.init.xavier_uniform_(layer.weight)
        assert layer.bias is not None
        nn.init.zeros_(layer.bias)
        self.layers.append(layer)
        self.summary.append(summarize(type(layer).__name__, shape, layer))

    def add_hidden(self, layer: nn.Linear | nn.Conv2d | nn.ConvTranspose2d, *shape: int) -> None:
        self.add(layer, *shape)
        self.layers.append(nn.ReLU(inplace=True))


class Encoder(_Stack):
    """Maps images in [−1, 1] to the posterior's N×d means."""

    compiled_calls = ("posterior",)

    def __init__(self, shape: VaeArchitecture) -> None:
        super().__init__()
        size = shape.resolution
        for before, after in pairwise([shape.channels, *shape.widths]):
            size //= 2
            self.add_hidden(nn.Conv2d(before, after, 4, 2, 1), after, size, size)
        self.layers.append(nn.Flatten())
        self.add_hidden(nn.Linear(shape.widths[-1] * size * size, shape.hidden), shape.hidden)
        self.add(nn.Linear(shape.hidden, 2 * shape.latent_dim), 2 * shape.latent_dim)

    def posterior(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The means and the log-variances."""
        unit = (images / 2 + 0.5).to(memory_format=torch.channels_last)
        mean, log_variance = self.layers(unit).float().chunk(2, dim=1)
        return mean, log_variance

    def forward(self, images: Tensor) -> Tensor:
        return self.posterior(images)[0]


class Decoder(_Stack):
    """The encoder's mirror. It is called like a generator that has no masks and takes no noise."""

    compiled_calls = ("logits",)

    def __init__(self, shape: VaeArchitecture) -> None:
        super().__init__()
        self.has_mask = [False] * shape.latent_dim
        self.noise_shapes = ()
        size, width = shape.resolution >> len(shape.widths), shape.widths[-1]
        self.add_hidden(nn.Linear(shape.latent_dim, shape.hidden), shape.hidden)
        self.add_hidden(nn.Linear(shape.hidden, width * size * size), width, size, size)
        self.layers.append(nn.Unflatten(1, (width, size, size)))
        for before, after in pairwise(reversed(shape.widths)):
            size *= 2
            self.add_hidden(nn.ConvTranspose2d(before, after, 4, 2, 1), after, size, size)
        last = nn.ConvTranspose2d(shape.widths[0], shape.channels, 4, 2, 1)
        self.add(last, shape.channels, 2 * size, 2 * size)

    def logits(self, codes: Tensor) -> Tensor:
        return self.layers(codes).float()

    def forward(self, codes: Tensor, noise: Sequence[Tensor] = ()) -> Tensor:
        """Each pixel's Bernoulli mean, scaled to [−1, 1]."""
        return self.logits(codes).sigmoid() * 2 - 1


class CodeDiscriminator(_Stack):
    """FactorVAE's six layers: two logits, for "joint" and for "shuffled" codes."""

    def __init__(self, latent_dim: int, width: int) -> None:
        super().__init__()
        for before, after in pairwise([latent_dim] + [width] * 6):
            self.add(nn.Linear(before, after), after)
            self.layers.append(nn.LeakyReLU(0.2, inplace=True))
        self.add(nn.Linear(width, 2), 2)

    def forward(self, codes: Tensor) -> Tensor:
        """The log-odds that each row was drawn jointly."""
        joint, shuffled = self.layers(codes).float().unbind(1)
        return joint - shuffled
