"""One step of any method, and the state that the next step depends on."""

import copy
import logging
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from wherewhat.data.dataset import Dataset
from wherewhat.errors import SettingsError, TrainingError
from wherewhat.methods.draws import Draws
from wherewhat.methods.phase import Batch, Phase, Terms
from wherewhat.methods.pictures import TrainingPictures
from wherewhat.methods.settings import Config
from wherewhat.model.arguments import shape_text
from wherewhat.nets.build import seeded_weights
from wherewhat.registry import method_of
from wherewhat.seeds import derive_seed
from wherewhat.training.distributed import World
from wherewhat.training.feed import Feed
from wherewhat.training.machine import Compiler, without_denormals
from wherewhat.training.optimizer_state import OptimizerState

logger = logging.getLogger(__name__)


class Trainer:
    """Holds a method's networks and optimizers, and an exponential moving average of the model."""

    def __init__(self, config: Config, pictures: Dataset, world: World) -> None:
        self.config, self.world, self.method = config, world, method_of(config)
        self._pictures = TrainingPictures(pictures)
        with seeded_weights(config.seed):
            self.setup = self.method.build(config, self._pictures, world.device)
        self.ema = copy.deepcopy(self.setup.model).requires_grad_(False)
        self.steps = 0
        self._slices = batch_slices(config, world.rank, world.size)
        self._feed = Feed(pictures, config.seed, config.data.mirror, world.device, self.setup.rows)
        self._networks = nn.ModuleDict(
            {"model": self.setup.model, "helpers": self.setup.helpers, "average": self.ema}
        ).requires_grad_(False)
        if self.setup.frozen:
            self._networks["frozen"] = self.setup.frozen.requires_grad_(False)
        if self.setup.schedule:
            self._networks["schedule"] = self.setup.schedule.memory.requires_grad_(False)
        trained = (*self.setup.model.values(), *self.setup.helpers.values())
        self.compiler = Compiler(config.runtime, trained, world.device)
        self._bfloat16 = self.method.uses_bfloat16(config, world.device)
        self._ema_pairs = tuple(self.ema.parameters()), tuple(self.setup.model.parameters())
        stored = self.ema.state_dict()
        self._ema_buffers = [
            (self.ema.get_buffer(name), buffer)
            for name, buffer in self.setup.model.named_buffers()
            if name in stored
        ]
        in_checkpoints = self._networks.state_dict()
        self._changing_buffers = [
            name
            for name, _ in self._networks.named_buffers()
            if name in in_checkpoints and not name.startswith(("average.", "frozen."))
        ]
        # Phases may share an optimizer. It is stored under the first one's name.
        optimizers: dict[torch.optim.Optimizer, str] = {}
        for phase in self.setup.phases:
            optimizers.setdefault(phase.optimizer, f"optimizer.{phase.name}.")
        self._optimizer_states = [OptimizerState(*entry) for entry in optimizers.items()]

    @property
    def images_seen(self) -> int:
        return self.steps * self.config.batch

    @property
    def kimg(self) -> float:
        return self.images_seen / 1000

    @torch.no_grad()
    def prepare(self) -> None:
        """Let the method fit what it holds fixed. Every process starts from process 0's state."""
        if self.setup.prepare:
            self.world.on_main(self.setup.prepare)
            self.ema.load_state_dict(self.setup.model.state_dict())
        # Not the state_dict, in which a network may give rounded copies.
        self.world.broadcast([*self._networks.parameters(), *self._networks.buffers()])

    @without_denormals()
    def step(self) -> Terms:
        """Train on one batch. The terms stay on the device, so nothing here waits for it."""
        batches = self.next_batches()
        if schedule := self.setup.schedule:
            schedule.before_step(self.steps)
        terms: Terms = {}
        for phase in self.setup.phases:
            if self.steps >= phase.first_step and self.steps % phase.interval == 0:
                terms |= self.compute_gradients(phase, batches)
                phase.optimizer.step()
        replaced = bool(schedule and schedule.after_step(self.steps, self._global_means(terms)))
        if self.world.size > 1:
            # Each process computes its own, and no two devices need round alike.
            self.world.broadcast(list(map(self._networks.get_buffer, self._changing_buffers)))
        self.steps += 1
        self._update_ema(reset=replaced)
        return terms

    def _global_means(self, terms: Terms) -> Terms:
        values = torch.stack(list(terms.values()))
        self.world.average_gradients([values])
        return dict(zip(terms, values, strict=True))

    def next_batches(self) -> list[Batch]:
        self.compiler.prepare(self.steps)
        seen = self.images_seen
        # A compiler, and cuDNN, would tune each new shape reset.
        fixed_shapes = self.compiler.active or self.world.device.type != "cpu"
        spans = [(seen + rows.start, seen + rows.stop) for rows in self._slices]
        return [
            Batch(self._feed.images(*span), seen, fixed_shapes, indices=self._feed.indices(*span))
            for span in spans
        ]

    def compute_gradients(self, phase: Phase, batches: Sequence[Batch]) -> Terms:
        """Set the gradients of the phase's parameters to those of the batch of all processes."""
        device, share = self.world.device, 1 / len(batches)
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
        self.world.average_gradients(gradients)
        return means

    def _update_ema(self, reset: bool) -> None:
        training = self.config.training
        half_life = training.average_kimg * 1000
        if training.average_rampup:
            half_life = min(half_life, training.average_rampup * self.images_seen)
        beta = 0.5 ** (self.config.batch / half_life) if half_life and not reset else 0.0
        torch._foreach_lerp_(*self._ema_pairs, 1 - beta)
        for copied, current in self._ema_buffers:
            copied.copy_(current)

    def model_weights(self) -> dict[str, Tensor]:
        """The weights of the model so far, which the method has not finished."""
        return self._model_so_far().state_dict() | self.setup.frozen.state_dict()

    def finished_weights(self) -> dict[str, Tensor]:
        """The final model's weights. The method works on a copy, so training can still go on."""
        networks = copy.deepcopy(self.ema).eval()
        networks.load_state_dict(self._model_so_far().state_dict())
        with seeded_weights(derive_seed(self.config.seed, "finish")):
            self.method.finish(networks, self._pictures, self.config)
        return networks.state_dict() | self.setup.frozen.state_dict()

    def _model_so_far(self) -> nn.Module:
        best = self.setup.schedule.best_so_far(self.steps) if self.setup.schedule else None
        return self.ema if best is None else best

    def state(self) -> dict[str, Tensor]:
        """All weights and the optimizers' state by name. With `steps`, that is the whole state."""
        tensors = dict(self._networks.state_dict())
        for optimizer in self._optimizer_states:
            tensors |= optimizer.tensors()
        return tensors

    def start_from(self, weights: Mapping[str, Tensor], checkpoint: Mapping[str, Tensor]) -> None:
        """Take another model's weights, and the helpers of its checkpoint if they fit."""
        self.method.start_from(self.setup, weights)
        self.ema.load_state_dict(self.setup.model.state_dict())
        wanted = self.setup.helpers.state_dict(prefix="helpers.")
        if _mismatch(wanted, checkpoint):
            names = " and ".join(self.setup.helpers)
            logger.info("No fitting checkpoint lies beside the model: the %s starts afresh.", names)
        else:
            self._networks.load_state_dict({key: checkpoint[key] for key in wanted}, strict=False)

    def load_state(self, tensors: Mapping[str, Tensor], steps: int) -> None:
        wanted = self._networks.state_dict()
        if mismatch := _mismatch(wanted, tensors):
            raise TrainingError(
                f"The run's config.toml gives other networks than its checkpoint: {mismatch}. "
                "Undo the change to config.toml, or train these settings in another --out."
            )
        self.steps = steps
        self._networks.load_state_dict({key: tensors[key] for key in wanted})
        for optimizer in self._optimizer_states:
            optimizer.load(tensors)


def _mismatch(wanted: Mapping[str, Tensor], stored: Mapping[str, Tensor]) -> str | None:
    """The first difference in names or shapes, among the networks that `wanted` has."""
    for name, tensor in wanted.items():
        if name not in stored:
            return f"{name} is not stored"
        if tensor.shape != stored[name].shape:
            return f"{name} is {shape_text(stored[name].shape)}, not {shape_text(tensor.shape)}"
    roles = {name.partition(".")[0] for name in wanted}
    spare = (name for name in stored if name.partition(".")[0] in roles and name not in wanted)
    return next((f"{name} has no place" for name in spare), None)


def batch_slices(config: Config, rank: int, processes: int) -> list[slice]:
    """The rows of the batch that one process takes, in the pieces it takes them."""
    batch, group = config.batch, method_of(config).group(config)
    if group == batch > 1 and (processes > 1 or (config.runtime.micro_batch or batch) < batch):
        raise SettingsError(
            f"The loss of {config.method} needs the whole batch at once. "
            "Use one device, and no runtime.micro_batch."
        )
    if batch % (processes * group):
        raise SettingsError(
            f"{processes} processes cannot share a batch of {batch} in groups of {group}. Make "
            f"{config.batch_setting} a multiple of {processes * group}."
        )
    share, limit = batch // processes, config.runtime.micro_batch or batch
    if limit < group:
        raise SettingsError(f"runtime.micro_batch must be at least {group}, one whole group.")
    size = max(size for size in range(group, min(share, limit) + 1, group) if share % size == 0)
    return [slice(start, start + size) for start in range(rank * share, (rank + 1) * share, size)]
