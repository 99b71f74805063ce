"""A training method in one file. From this folder:

wherewhat train builtin:sprites --out run --method linear_autoencoder:Linear --resolution 32x24
WHEREWHAT_METHODS=linear_autoencoder:Linear wherewhat evaluate run
"""

import torch
from torch import nn

from wherewhat.methods import Architecture, Config, Method, Phase, Section, Setup
from wherewhat.sizes import height_width


class LinearSettings(Section):
    codes: int = 6


class LinearConfig(Config):
    linear: LinearSettings = LinearSettings()  # --set linear.codes=10


class Decoder(nn.Linear):
    def forward(self, codes, noise=()):
        return super().forward(codes).unflatten(1, self.shape)


class LinearNetworks(Architecture):
    kind: str = "linear"
    latent_dim: int

    def build(self):
        shape = torch.Size([self.channels, *height_width(self.resolution)])
        decoder = Decoder(self.latent_dim, shape.numel())
        decoder.shape, decoder.noise_shapes, decoder.has_mask = shape, [], [False] * self.latent_dim
        encoder = nn.Sequential(nn.Flatten(), nn.Linear(shape.numel(), self.latent_dim))
        return nn.ModuleDict({"generator": decoder, "recognizer": encoder})


class Linear(Method):
    name, settings, architecture_type = "linear", LinearConfig, LinearNetworks

    def check_size(self, height, width):
        """Any size will do."""

    def architecture(self, config):
        size, channels = config.data.resolution, config.data.channels or 3
        return LinearNetworks(resolution=size, channels=channels, latent_dim=config.linear.codes)

    def build(self, config, pictures, device):
        model = self.architecture(config).build().to(device)

        def loss(batch, draws):
            error = (model.generator(model.recognizer(batch.real)) - batch.real).square().mean()
            return error, {"reconstruction": error}

        adam = torch.optim.Adam(model.parameters(), config.training.learning_rate)
        return Setup(model, [Phase("autoencoder", list(model.parameters()), adam, loss)])
