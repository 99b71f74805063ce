"""What a method hands to the training loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from wherewhat.methods.draws import Draws

Terms = dict[str, Tensor]

_WARM_UP_STEPS = 30


@dataclass
class Batch:
    """One slice of a step's batch. `real` is in [−1, 1]; `cache` passes tensors to later phases.

    With `fixed_shapes`, the networks must see the same shapes at every step. `indices` says which
    pictures these are, among the setup's `rows`; their mirror images are counted after them.
    """

    real: Tensor
    images_seen: int
    fixed_shapes: bool = False
    cache: dict[str, Any] = field(default_factory=dict)
    indices: Tensor = field(default_factory=lambda: torch.zeros(0, dtype=torch.long))


@dataclass(frozen=True)
class Phase:
    """One optimizer step, taken every `interval` steps with its loss weighted by `interval`.

    `loss` returns the mean loss over a slice of the batch, and the terms to log.
    """

    name: str
    parameters: Sequence[nn.Parameter]
    optimizer: torch.optim.Optimizer
    loss: Callable[[Batch, Draws], tuple[Tensor, Terms]]
    interval: int = 1
    differentiates_twice: bool = False
    first_step: int = 0


class Schedule(Protocol):
    """Acts between the steps, as on a learning rate. Its state lies in `memory`, which is saved."""

    @property
    def memory(self) -> nn.Module:
        """Holds the buffers that a checkpoint stores."""

    def before_step(self, step: int) -> None:
        """Called before each step, which counts from 0."""

    def after_step(self, step: int, terms: Terms) -> bool:
        """Gets the terms' means over all processes. True if it replaced the model's weights."""

    def best_so_far(self, step: int) -> nn.Module | None:
        """The networks that a run ending here should give, if not those in training."""


@dataclass(frozen=True)
class Setup:
    """`model` holds the networks whose EMA is saved as the model; `helpers` only serve training."""

    model: nn.ModuleDict
    phases: Sequence[Phase]
    helpers: nn.ModuleDict = field(default_factory=nn.ModuleDict)
    schedule: Schedule | None = None
    remark: str = ""
    """Joins the line that announces the run."""
    frozen: nn.ModuleDict = field(default_factory=nn.ModuleDict)
    """The rest of the model, which no step changes."""
    prepare: Callable[[], None] | None = None
    """Fits the frozen part before a new run's first step. The model can be used from then on."""
    rows: np.ndarray | None = None
    """The pictures to train on, if not all."""


class DecayingRates:
    """A schedule: each rate warms up, and after t kimg is divided by 1 + t / `decay_kimg`."""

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
