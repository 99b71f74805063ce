"""Learning rates that rise for a few steps and then fall, whatever the length of the run."""

from collections.abc import Sequence

import torch
from torch import nn

from wherewhat.methods.phase import Terms

_WARM_UP_STEPS = 30


class DecayingRates:
    """After t kimg, each optimizer has its first rate divided by 1 + t / `decay_kimg`."""

    def __init__(
        self, optimizers: Sequence[torch.optim.Optimizer], batch: int, decay_kimg: float
    ) -> None:
        self._rates = {optimizer: optimizer.param_groups[0]["lr"] for optimizer in optimizers}
        self._batch, self._decay_kimg = batch, decay_kimg
        self.memory = nn.Module()

    def before_step(self, step: int) -> None:
        decay = 1 + step * self._batch / (self._decay_kimg * 1000)
        for optimizer, rate in self._rates.items():
            optimizer.param_groups[0]["lr"] = rate * min((step + 1) / _WARM_UP_STEPS, 1) / decay

    def after_step(self, step: int, terms: Terms) -> bool:
        return False

    def best_so_far(self, step: int) -> None:
        return None
