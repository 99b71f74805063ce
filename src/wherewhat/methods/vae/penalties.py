"""Measures of how far the codes of a batch are from independent."""

from torch import Tensor

from wherewhat.methods.vae.objective import Posterior


def total_correlation(posterior: Posterior) -> Tensor:
    """mean_j [log Σ_i q(z_j | x_i) − Σ_l log Σ_i q(z_jl | x_i)]: the estimate up to a constant."""
    offsets = posterior.sample[:, None] - posterior.mean
    # The Gaussians' 2π cancels between the two terms.
    log_density = -(offsets.square() * (-posterior.log_variance).exp() + posterior.log_variance) / 2
    return (log_density.sum(2).logsumexp(1) - log_density.logsumexp(1).sum(1)).mean()


def covariance_of(means: Tensor) -> Tensor:
    centred = means - means.mean(0)
    return (centred[:, :, None] * centred[:, None]).mean(0)


def distance_from_identity(covariance: Tensor, diagonal_weight: float) -> Tensor:
    """Σ off-diagonal² + weight · Σ (diagonal − 1)²."""
    diagonal = covariance.diagonal()
    off_diagonal = (covariance - diagonal.diag()).square().sum()
    return off_diagonal + diagonal_weight * (diagonal - 1).square().sum()
