"""One step of any method, and the state that the next step depends on."""

import copy
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from wherewhat.config.schema import Config
from wherewhat.errors import SettingsError
from wherewhat.methods import build_method
from wherewhat.methods.draws import Draws, derive_seed
from wherewhat.methods.phase import Batch, Phase, Terms
from wherewhat.protocols import Pictures
from wherewhat.training.compiling import Compiler
from wherewhat.training.feed import Feed
from wherewhat.training.machine import uses_bfloat16, without_denormals
from wherewhat.training.team import Team


class Trainer:
    def __init__(self, config: Config, pictures: Pictures, team: Team) -> None:
        self.config, self.team = config, team
        self.method = build_method(config, team.device)
        self.average = copy.deepcopy(self.method.model).requires_grad_(False)
        self.steps = 0
        self.augmented = not config.is_vae and config.loss.augments(len(pictures))
        self._slices = batch_slices(config, team.rank, team.size)
        self._feed = Feed(pictures, config.seed, config.data.mirror, team.device)
        self._networks = nn.ModuleDict(
            {"model": self.method.model, "helpers": self.method.helpers, "average": self.average}
        ).requires_grad_(False)
        if self.method.coach:
            self._networks["coach"] = self.method.coach.memory.requires_grad_(False)
        trained = (*self.method.model.values(), *self.method.helpers.values())
        self.compiler = Compiler(config.runtime, trained, team.device)
        self._bfloat16 = uses_bfloat16(config.runtime, team.device)
        self._averaged = tuple(self.average.parameters()), tuple(self.method.model.parameters())
        stored = self.average.state_dict()
        self._copied = [
            (self.average.get_buffer(name), buffer)
            for name, buffer in self.method.model.named_buffers()
            if name in stored
        ]
        self._optimizers: dict[str, torch.optim.Optimizer] = {}
        for phase in self.method.phases:
            if phase.optimizer not in self._optimizers.values():
                self._optimizers[phase.name] = phase.optimizer

    @property
    def images_seen(self) -> int:
        return self.steps * self.config.batch

    @property
    def kimg(self) -> float:
        return self.images_seen / 1000

    @without_denormals()
    def step(self) -> Terms:
        """Train on one batch. The terms stay on the device, so nothing here waits for it."""
        batches = self.next_batches()
        if coach := self.method.coach:
            coach.before_step(self.steps)
        terms: Terms = {}
        for phase in self.method.phases:
            if self.steps >= phase.first_step and self.steps % phase.interval == 0:
                terms |= self.compute_gradients(phase, batches)
                phase.optimizer.step()
        replaced = coach is not None and coach.after_step(self.steps, self._team_means(terms))
        self.steps += 1
        self._update_average(afresh=replaced)
        return terms

    def _team_means(self, terms: Terms) -> Terms:
        values = torch.stack(list(terms.values()))
        self.team.average_gradients([values])
        return dict(zip(terms, values, strict=True))

    def next_batches(self) -> list[Batch]:
        self.compiler.prepare(self.steps)
        seen = self.images_seen
        # A compiler, and cuDNN, would tune each new shape afresh.
        fixed_shapes = self.compiler.active or self.team.device.type != "cpu"
        pieces = (self._feed.images(seen + rows.start, seen + rows.stop) for rows in self._slices)
        return [Batch(real, seen, fixed_shapes, self.augmented) for real in pieces]

    def compute_gradients(self, phase: Phase, batches: Sequence[Batch]) -> Terms:
        """Set the gradients of the phase's parameters to those of the whole team's batch."""
        device, share = self.team.device, 1 / len(batches)
        seed = derive_seed(self.config.seed, self.steps, phase.name)
        reduced = self._bfloat16 and not phase.differentiates_twice
        for parameter in phase.parameters:
            parameter.grad, parameter.requires_grad = None, True
        means: Terms = {}
        for batch, rows in zip(batches, self._slices, strict=True):
            draws = Draws(seed, self.config.batch, rows, device)
            with torch.autocast(device.type, torch.bfloat16, enabled=reduced):
                loss, terms = phase.loss(batch, draws)
            (loss * (phase.interval * share)).backward()
            for name, term in terms.items():
                means[name] = means.get(name, 0.0) + term.detach() * share
        gradients = []
        for parameter in phase.parameters:
            parameter.requires_grad = False
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
            gradients.append(parameter.grad)
        self.team.average_gradients(gradients)
        return means

    def _update_average(self, afresh: bool) -> None:
        training = self.config.training
        half_life = training.average_kimg * 1000
        if training.average_rampup:
            half_life = min(half_life, training.average_rampup * self.images_seen)
        kept = 0.5 ** (self.config.batch / half_life) if half_life and not afresh else 0.0
        torch._foreach_lerp_(*self._averaged, 1 - kept)
        for averaged, current in self._copied:
            averaged.copy_(current)

    def model_weights(self) -> dict[str, Tensor]:
        """The weights of the model that the run gives if it ends now."""
        best = self.method.coach.best_so_far(self.steps) if self.method.coach else None
        return (self.average if best is None else best).state_dict()

    def state(self) -> dict[str, Tensor]:
        """All weights and optimizer moments by name. With `steps`, that is the whole state."""
        tensors = dict(self._networks.state_dict())
        for name, optimizer in self._optimizers.items():
            for index, moments in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer.{name}.{index}.{key}": moments[key] for key in moments}
        return tensors

    def load_weights(self, tensors: Mapping[str, Tensor]) -> None:
        """Replace the weights that `tensors` names; the rest stay."""
        self._networks.load_state_dict(tensors, strict=False)

    def load_state(self, tensors: Mapping[str, Tensor], steps: int) -> None:
        self.steps = steps
        self.load_weights({key: tensors[key] for key in self._networks.state_dict()})
        for name, optimizer in self._optimizers.items():
            state = optimizer.state_dict()
            for index, parameter in enumerate(optimizer.param_groups[0]["params"]):
                prefix = f"optimizer.{name}.{index}."
                if prefix + "step" not in tensors:
                    continue  # Its phase has not begun.
                # A fused optimizer walks a weight and its moments in memory order.
                state["state"][index] = {
                    key: torch.empty_like(parameter).copy_(tensors[prefix + key])
                    for key in ("exp_avg", "exp_avg_sq")
                    if prefix + key in tensors
                } | {"step": tensors[prefix + "step"].clone()}
            optimizer.load_state_dict(state)


def batch_slices(config: Config, rank: int, processes: int) -> list[slice]:
    """The rows of the batch that one process takes, in the pieces it takes them."""
    batch, group = config.batch, config.group
    if (
        config.is_vae
        and group > 1
        and (processes > 1 or (config.runtime.micro_batch or batch) < batch)
    ):
        raise SettingsError(
            f"The loss of {config.method} needs the whole batch at once. "
            "Use one device, and no runtime.micro_batch."
        )
    if batch % (processes * group):
        raise SettingsError(
            f"{processes} processes cannot share a batch of {batch} in groups of {group}. Make "
            f"{'vae' if config.is_vae else 'training'}.batch a multiple of {processes * group}."
        )
    share, limit = batch // processes, config.runtime.micro_batch or batch
    if limit < group:
        raise SettingsError(f"runtime.micro_batch must be at least {group}, one whole group.")
    size = max(size for size in range(group, min(share, limit) + 1, group) if share % size == 0)
    return [slice(start, start + size) for start in range(rank * share, (rank + 1) * share, size)]
