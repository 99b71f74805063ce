"""The two small networks that read a frozen ResNet-18's features during training."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.nets.photos.layout import centre_weights


def unit(maps: Tensor) -> Tensor:
    """Each position's vector at length 1, in float32."""
    maps = maps.float()
    return maps * (maps.square().sum(1, keepdim=True) + 1e-6).rsqrt()


class FeatureProbe(nn.Module):
    """Predicts deep features linearly from the latents, so that what they see is a direction."""

    mean: Tensor
    spread: Tensor

    def __init__(self, latent_dim: int, examples: Sequence[Tensor]) -> None:
        super().__init__()
        targets = self._targets(examples)
        self.weight = nn.Parameter(torch.zeros(latent_dim, targets.shape[1]))
        self.register_buffer("mean", targets.mean(0))
        self.register_buffer("spread", targets.var(0, correction=0).mean().sqrt() + 1e-3)

    def forward(self, latents: Tensor, features: Sequence[Tensor]) -> Tensor:
        """The share of the features' variance that is not predicted."""
        targets = (self._targets(features) - self.mean) / self.spread
        return (latents @ self.weight - targets).square().mean()

    @staticmethod
    def _targets(features: Sequence[Tensor]) -> Tensor:
        scaled = (unit(f) * (centre_weights(f) / f[0, 0].numel()).sqrt() for f in features)
        return torch.cat([maps.flatten(1) for maps in scaled], dim=1)


class DiscriminatorHead(nn.Module):
    """One logit a place, from one layer of features, as in Projected GAN (Sauer et al. 2021)."""

    mean: Tensor
    scale: Tensor

    def __init__(self, examples: Tensor) -> None:
        super().__init__()
        _, channels, rows, columns = examples.shape
        variance = examples.var((0, 2, 3), keepdim=True, correction=0)
        self.register_buffer("mean", examples.mean((0, 2, 3), keepdim=True))
        self.register_buffer("scale", (variance + 0.05 * variance.mean() + 1e-4).rsqrt())
        stride = 2 if min(rows, columns) >= 6 else 1
        self.first = nn.Conv2d(channels, 96, stride, stride)
        self.position = nn.Parameter(torch.zeros(1, 96, rows // stride, columns // stride))
        self.second, self.last = nn.Conv2d(96, 64, 1), nn.Conv2d(64, 1, 1)

    def forward(self, maps: Tensor) -> Tensor:
        x = functional.leaky_relu(self.first((maps - self.mean) * self.scale) + self.position, 0.2)
        return self.last(functional.leaky_relu(self.second(x), 0.2)).float()
