"""DIP-VAE: KL + a pull of the codes' covariance toward the identity."""

from torch import Tensor

from wherewhat.config.schema import Config
from wherewhat.methods.phase import Batch, Terms
from wherewhat.methods.vae import Posterior


def dip_vae_i(posterior: Posterior, config: Config, batch: Batch) -> tuple[Tensor, Terms]:
    """KL + λ · (Σ off-diagonal² + 10 · Σ (diagonal − 1)²) of the covariance of the means."""
    return _penalised(posterior, config, _covariance(posterior.mean), diagonal_weight=10)


def dip_vae_ii(posterior: Posterior, config: Config, batch: Batch) -> tuple[Tensor, Terms]:
    """The same for the covariance of the samples, with both sums weighted alike."""
    covariance = _covariance(posterior.mean) + posterior.log_variance.exp().mean(0).diag()
    return _penalised(posterior, config, covariance, diagonal_weight=1)


def _covariance(means: Tensor) -> Tensor:
    centred = means - means.mean(0)
    return (centred[:, :, None] * centred[:, None]).mean(0)


def _penalised(
    posterior: Posterior, config: Config, covariance: Tensor, diagonal_weight: float
) -> tuple[Tensor, Terms]:
    diagonal = covariance.diagonal()
    off_diagonal = (covariance - diagonal.diag()).square().sum()
    penalty = off_diagonal + diagonal_weight * (diagonal - 1).square().sum()
    return posterior.kl + config.vae_strength * penalty, {"covariance": penalty}
