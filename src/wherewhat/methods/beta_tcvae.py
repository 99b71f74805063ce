"""β-TCVAE: KL + (β − 1) · the codes' total correlation, estimated within the batch."""

from torch import Tensor

from wherewhat.config.schema import Config
from wherewhat.methods.phase import Batch, Terms
from wherewhat.methods.vae import Posterior


def total_correlation(posterior: Posterior) -> Tensor:
    """mean_j [log Σ_i q(z_j | x_i) − Σ_l log Σ_i q(z_jl | x_i)]: the estimate up to a constant."""
    offsets = posterior.sample[:, None] - posterior.mean
    # The Gaussians' 2π cancels between the two terms.
    log_density = -(offsets.square() * (-posterior.log_variance).exp() + posterior.log_variance) / 2
    return (log_density.sum(2).logsumexp(1) - log_density.logsumexp(1).sum(1)).mean()


def beta_tcvae(posterior: Posterior, config: Config, batch: Batch) -> tuple[Tensor, Terms]:
    correlation = total_correlation(posterior)
    loss = posterior.kl + (config.vae_strength - 1) * correlation
    return loss, {"total_correlation": correlation}
