"""The two objectives that only reweigh the KL term."""

from torch import Tensor

from wherewhat.config.schema import Config
from wherewhat.methods.phase import Batch, Terms
from wherewhat.methods.vae import Posterior


def beta_vae(posterior: Posterior, config: Config, batch: Batch) -> tuple[Tensor, Terms]:
    """β · KL."""
    return config.vae_strength * posterior.kl, {}


def annealed_vae(posterior: Posterior, config: Config, batch: Batch) -> tuple[Tensor, Terms]:
    """A weight times |KL − C|, with the capacity C rising linearly to its final value."""
    capacity = config.vae_strength * min(batch.images_seen / (config.anneal_kimg * 1000), 1)
    return config.vae.capacity_weight * (posterior.kl - capacity).abs(), {}
