"""InfoGAN and PS-SC with switches for the places where the authors' code differs from ours.

`differences.py` trains them. They are methods of a user's own, in the sense of docs/extend.md.
"""

import math
from typing import Literal

import torch
from torch import nn
from torch.nn import functional

from wherewhat.methods.gan.method import InfoGan, PsSc
from wherewhat.methods.gan.settings import GanConfig
from wherewhat.methods.settings import Section
from wherewhat.nets.code_layers import AdaIN, CodeLayer
from wherewhat.nets.critic import DEVIATION_GROUP, Critic
from wherewhat.nets.gan import GanArchitecture
from wherewhat.nets.layers import ACTIVATION_GAIN, LEAK


class Switches(Section):
    modulated: bool = False
    deviation: bool = False
    unsquared: bool = False


class AuthorsConfig(GanConfig):
    authors: Switches = Switches()


class ModulatedConv(CodeLayer):
    """StyleGAN2's layer: codes scale a convolution's inputs, and its outputs are demodulated."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__(width, count)
        self.style_weight = nn.Parameter(torch.randn(width, count))
        self.style_bias = nn.Parameter(torch.zeros(width))
        self.weight = nn.Parameter(torch.randn(width, width, 3, 3))
        self.bias = nn.Parameter(torch.zeros(width, 1, 1))

    def forward(self, x, codes):
        style = 1 + codes @ self.style_weight.T / math.sqrt(self.count) + self.style_bias
        norms = (style.square() @ self.weight.square().sum((2, 3)).T + 1e-8).sqrt()
        y = functional.conv2d(x * style[..., None, None], self.weight, padding=1)
        return ACTIVATION_GAIN * functional.leaky_relu(y / norms[..., None, None] + self.bias, LEAK)


class GroupedRecognizer(Critic):
    def forward(self, images):
        """Scoring may leave a last group incomplete, which the batch's first pictures then fill."""
        count = len(images)
        rows = torch.arange(count + -count % DEVIATION_GROUP) % count
        return super().forward(images[rows])[:count]


class AuthorsArchitecture(GanArchitecture):
    kind: Literal["authors"] = "authors"
    modulated: bool
    deviation: bool

    def build(self) -> nn.ModuleDict:
        networks = super().build()
        layers = networks["generator"].layers
        for index, layer in enumerate(layers):
            if self.modulated and isinstance(layer, AdaIN):
                layers[index] = ModulatedConv(layer.style_bias.shape[1], layer.count)
        if self.deviation:
            shape = (self.recognizer, self.channels, self.resolution, self.latent_dim)
            networks["recognizer"] = GroupedRecognizer(*shape, DEVIATION_GROUP)
        return networks


class WithSwitches:
    settings = AuthorsConfig
    architecture_type = AuthorsArchitecture

    def architecture(self, config):
        ours = super().architecture(config).model_dump(exclude={"kind"})
        return AuthorsArchitecture(**ours, **config.authors.model_dump(exclude={"unsquared"}))


class AuthorsPsSc(WithSwitches, PsSc):
    name = "authors-ps-sc"


class AuthorsInfoGan(WithSwitches, InfoGan):
    name = "authors-infogan"

    def code_term(self, nets, batch, draws):
        if not nets.config.authors.unsquared:
            return super().code_term(nets, batch, draws)
        codes, noise = nets.sample_inputs(draws)
        images = nets.generator(codes, noise)
        return images, {"codes": (nets.recognize(images, draws) - codes).norm(dim=1).mean()}
