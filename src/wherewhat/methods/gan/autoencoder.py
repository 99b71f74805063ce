"""Our addition for photographs: G and Q also learn as an autoencoder. With c = Q(x):

    ‖G(c + noise) − x‖² + perceptual distance + unexplained deep features + c's misfit to N(0, I)

The centre of the picture counts most. The last term keeps real pictures' codes where G is trained.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from wherewhat.methods.draws import Draws
from wherewhat.methods.gan.networks import GanNetworks
from wherewhat.methods.perception import FIRST_BLOCK, Perception, unit
from wherewhat.methods.phase import Batch, Terms
from wherewhat.nets.layout import centre_weights

GROUP = 16
_CODE_NOISE = 0.2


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


def autoencoder_loss(
    nets: GanNetworks, probe: FeatureProbe, perception: Perception, batch: Batch, draws: Draws
) -> tuple[Tensor, Terms]:
    settings, real = nets.config.autoencoder, batch.real
    codes = nets.recognize(real, draws)
    noisy = codes + _CODE_NOISE * draws.normal(nets.latent_dim)
    decoded = nets.generator(noisy, nets.sample_noise(draws))
    features = perception.of_real(batch)
    terms = {
        "reconstruction": ((decoded - real).square() * centre_weights(real)).mean(),
        "perceptual": perception(decoded, FIRST_BLOCK, batch.images_seen).distance(features),
        "features": probe(noisy, features.deep),
        "prior": distance_from_normal(codes.unflatten(0, (-1, GROUP))),
    }
    loss = (
        terms["reconstruction"]
        + settings.perceptual_weight * terms["perceptual"]
        + settings.feature_weight * terms["features"]
        + settings.prior_weight * terms["prior"]
    )
    return settings.weight * loss, terms


def distance_from_normal(groups: Tensor) -> Tensor:
    """(‖E ccᵀ − I‖² + 2 ‖E c‖²) / d, from …×N×d codes.

    It takes pairs of different rows. The covariance of a group would be biased, and shrink codes.
    """
    count, size = groups.shape[-2:]
    with torch.autocast(groups.device.type, enabled=False):
        products = groups @ groups.mT
    others = products * (1 - torch.eye(count, device=groups.device))
    pairs = (others.square() + 2 * others).sum((-2, -1)) / (count * (count - 1))
    return (pairs.mean() - 2 * groups.square().sum(-1).mean()) / size + 1
