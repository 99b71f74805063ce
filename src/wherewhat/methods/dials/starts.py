"""Our addition: train from several random starts in turn, and go on with the best."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn

_SCORED_SHARE = 0.1


class Starts(nn.Module):
    """`fresh(i)` builds the networks of start i. The best is the one whose loss ends lowest."""

    score: Tensor
    best_score: Tensor

    def __init__(
        self, model: nn.Module, fresh: Callable[[int], nn.Module], count: int, steps: int
    ) -> None:
        super().__init__()
        self._fresh, self._steps, self.last_step = fresh, steps, count * steps
        # In a tuple, so that it is not stored a second time.
        self._live = (model,)
        self.best = copy.deepcopy(model)
        device = next(model.parameters()).device
        self.register_buffer("score", torch.zeros((), device=device))
        self.register_buffer("best_score", torch.full((), torch.finfo().max, device=device))

    def age(self, step: int) -> int:
        """How many steps the weights in training have had."""
        return step % self._steps if step < self.last_step else step - self.last_step + self._steps

    def best_so_far(self, step: int) -> nn.Module | None:
        """While a later start is in training, the best of those that have ended."""
        return self.best if self._steps <= step < self.last_step else None

    def after_step(self, step: int, loss: Tensor) -> bool:
        """True if the model's weights were replaced."""
        steps_left = self._steps - 1 - step % self._steps
        if step >= self.last_step or steps_left >= _SCORED_SHARE * self._steps:
            return False
        self.score += loss
        if steps_left:
            return False
        (model,) = self._live
        if self.score < self.best_score:
            self.best_score.copy_(self.score)
            self.best.load_state_dict(model.state_dict())
        self.score.zero_()
        done = step + 1 == self.last_step
        following = self.best if done else self._fresh((step + 1) // self._steps)
        model.load_state_dict(following.state_dict())
        return True
