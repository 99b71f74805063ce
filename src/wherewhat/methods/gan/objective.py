"""The terms that G and Q minimise beside the adversarial one.

The paper's is Perceptual Simplicity: a change in one code must be readable as that code alone.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.devices import upload
from wherewhat.methods.draws import Draws
from wherewhat.methods.gan.settings import GanConfig
from wherewhat.methods.perception import FIRST_BLOCK, Perception, unit
from wherewhat.methods.phase import Batch, Terms
from wherewhat.nets.gan import Generator
from wherewhat.nets.layout import centre_weights

IMAGES_PER_CYCLE_STEP = 1000

GROUP = 16
_CODE_NOISE = 0.2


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


def perceptual_simplicity_loss(
    codes: Tensor, perturbed: Tensor, k: Tensor, predicted: Tensor, predicted_perturbed: Tensor
) -> Tensor:
    """½ Σ_i loss_i for each of N samples, from N×d codes and the N perturbed indices k.

    loss_k = (q_k − c_k)² + (q′_k − c′_k)², and loss_i = 2 · ((q_i + q′_i)/2 − c_i)² for i ≠ k.
    """
    error, error_perturbed = predicted - codes, predicted_perturbed - perturbed
    apart = error.square() + error_perturbed.square()
    together = (error + error_perturbed).square() / 2
    return torch.where(_is_k(k, codes), apart, together).sum(1) / 2


def change_size(images: Tensor, perturbed_images: Tensor) -> Tensor:
    """Our addition: the root mean square of what one code changed, for each of N pairs.

    The root makes it cheaper to give a factor to one code than to spread it over several.
    """
    return ((images - perturbed_images).float().square().mean((1, 2, 3)) + 1e-6).sqrt()


def perceptual_simplicity_term(
    nets: GanNetworks, batch: Batch, draws: Draws
) -> tuple[Tensor, Terms]:
    """The unperturbed images, and the mean of each term."""
    settings = nets.config.loss
    codes, noise = nets.sample_inputs(draws)
    if settings.choose_k == "cycle":
        turn = batch.images_seen // IMAGES_PER_CYCLE_STEP
        changed = torch.full((len(codes),), turn % nets.latent_dim)
    else:
        # The codes are independent of k, so sorting k over the batch changes no distribution.
        changed = draws.ascending_integers(nets.latent_dim)
    k = upload(changed, codes.device)
    perturbed = codes + _is_k(k, codes) * draws.normal(1) * math.sqrt(settings.p_var)
    images = nets.generate_pairs(
        codes, perturbed, noise, () if batch.fixed_shapes else changed.tolist()
    )
    predicted = nets.recognize(images, draws, copies=2).chunk(2)
    terms = {"codes": perceptual_simplicity_loss(codes, perturbed, k, *predicted).mean()}
    first, second = images.chunk(2)
    if settings.change_weight:
        terms["change"] = change_size(first, second).mean()
    return first, terms


def _is_k(k: Tensor, codes: Tensor) -> Tensor:
    return k[:, None] == torch.arange(codes.shape[1], device=codes.device)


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
    """Our addition for photographs: G and Q also learn as an autoencoder. With c = Q(x), it is

    ‖G(c + noise) − x‖² + perceptual distance + unexplained deep features + c's misfit to N(0, I).

    The picture's centre counts most. The last term keeps real pictures' codes where G is trained.
    """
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
