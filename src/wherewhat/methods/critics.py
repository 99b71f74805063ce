"""The two small networks that read a frozen ResNet-18's features during training."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.methods.muon import Muon, is_matrix
from wherewhat.methods.perception import unit
from wherewhat.nets.layout import centre_weights

_LARGEST_VALUE = 1.1


class FeatureProbe(nn.Module):
    """Predicts deep features linearly from the latents, so that what they see is a direction."""

    mean: Tensor
    spread: Tensor

    def __init__(self, latent_dim: int, examples: Sequence[Tensor], gain: float = 1.0) -> None:
        super().__init__()
        self._gain, targets = gain, self._targets(examples)
        self.weight = nn.Parameter(torch.zeros(latent_dim, targets.shape[1]))
        self.register_buffer("mean", targets.mean(0))
        self.register_buffer("spread", targets.var(0, correction=0).mean().sqrt() + 1e-3)

    def forward(self, latents: Tensor, features: Sequence[Tensor]) -> Tensor:
        """The share of the features' variance that is not predicted."""
        targets = (self._targets(features) - self.mean) / self.spread
        # Converting so large a weight to bfloat16 and back would cost more than the product.
        with torch.autocast(latents.device.type, enabled=False):
            return (self._gain * latents @ self.weight - targets).square().mean()

    @staticmethod
    def _targets(features: Sequence[Tensor]) -> Tensor:
        scaled = (unit(f) * (centre_weights(f) / f[0, 0].numel()).sqrt() for f in features)
        return torch.cat([maps.flatten(1) for maps in scaled], dim=1)


class DiscriminatorHead(nn.Module):
    """One logit a place, from one layer of features, as in Projected GAN (Sauer et al. 2021)."""

    mean: Tensor
    scale: Tensor

    def __init__(self, examples: Tensor, width: int, hidden: int) -> None:
        super().__init__()
        _, channels, rows, columns = examples.shape
        variance = examples.var((0, 2, 3), keepdim=True, correction=0)
        self.register_buffer("mean", examples.mean((0, 2, 3), keepdim=True))
        self.register_buffer("scale", (variance + 0.05 * variance.mean() + 1e-4).rsqrt())
        stride = 2 if min(rows, columns) >= 6 else 1
        self.first = nn.Conv2d(channels, width, stride, stride)
        self.position = nn.Parameter(torch.zeros(1, width, rows // stride, columns // stride))
        self.second, self.last = nn.Conv2d(width, hidden, 1), nn.Conv2d(hidden, 1, 1)

    def forward(self, maps: Tensor) -> Tensor:
        x = functional.leaky_relu(self.first((maps - self.mean) * self.scale) + self.position, 0.2)
        return self.last(functional.leaky_relu(self.second(x), 0.2)).float()


class ProjectedDiscriminator(nn.ModuleList):
    """A head for each layer of features."""

    def __init__(self, examples: Sequence[Tensor], width: int = 96, hidden: int = 64) -> None:
        super().__init__(DiscriminatorHead(maps, width, hidden) for maps in examples)

    def fooling_loss(self, fake: Sequence[Tensor]) -> Tensor:
        return self._error(fake, -1)

    def loss(self, real: Sequence[Tensor], fake: Sequence[Tensor]) -> Tensor:
        return self._error(real, -1) + self._error(fake, 1)

    def optimizer(self, rate: float) -> Muon:
        weights = list(self.parameters())
        muon = Muon(weights, list(filter(is_matrix, weights)), rate)
        muon.param_groups[0]["betas"] = (0.5, 0.99)
        return muon

    def _error(self, features: Sequence[Tensor], sign: int) -> Tensor:
        logits = (head(maps) for head, maps in zip(self, features, strict=True))
        return torch.stack([functional.softplus(sign * each).mean() for each in logits]).mean()


def overshoot(drawn: Tensor) -> Tensor:
    """No other gradient reaches a clamped pixel, which could then drift without bound."""
    return functional.mse_loss(drawn, drawn.detach().clamp(-_LARGEST_VALUE, _LARGEST_VALUE))
