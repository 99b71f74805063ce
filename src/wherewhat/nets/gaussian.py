"""The divergence of a diagonal Gaussian posterior from the normal prior."""

from torch import Tensor


def gaussian_kl(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL(N(mean, variance) ‖ N(0, 1)), entry by entry."""
    return (mean.square() + log_variance.exp() - log_variance - 1) / 2
