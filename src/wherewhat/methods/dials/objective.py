"""Our method: G and Q reconstruct real pictures through angles, each under a KL penalty.

G and Q minimise  log(mean (G(Q(x)) − x)² + floor) + kl_weight · Σ_i KL_i,

and later also    sharpening · softplus(−D(G(Q(x)))).

Under the logarithm a dial is worth the share of the error that it removes, so one KL weight
suits plain and rich pictures alike. The dials open one after another: codes that all start
together share the strong factors among them, and never part again.
"""

import copy
import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.methods.adversarial.discriminator import Adversary
from wherewhat.methods.dials.settings import DialConfig
from wherewhat.methods.draws import Draws
from wherewhat.methods.muon import Muon, is_matrix
from wherewhat.methods.phase import Batch, Terms
from wherewhat.nets.architecture import Architecture
from wherewhat.nets.build import seeded_weights
from wherewhat.nets.dials.angles import BINS, bin_centres, directions_of
from wherewhat.nets.dials.networks import DialEncoder, DialGenerator
from wherewhat.seeds import derive_seed

MOST_AUTOMATIC_STARTS = 6

_WARM_UP_KIMG = 3.0
# A new dial's KL weight rises from 0 for this long, while G learns to use it.
_KL_WARM_UP_KIMG = 3.0
_ERROR_UPDATE = 0.2
# A little of the KL is taken against a uniform histogram, which silences an unused dial.
_UNIFORM_SHARE = 0.1

_SCORED_SHARE = 0.1


def angle_log_posterior(means: Tensor) -> Tensor:
    """N×d×BINS log probabilities: the von Mises nearest to the angle of mean + N(0, I)."""
    natural = means * (means.square().sum(2, keepdim=True) + math.pi / 2).sqrt()
    centres = directions_of(bin_centres(means.device))
    return (natural[:, :, None] * centres).sum(3).log_softmax(2)


def information(log_posterior: Tensor, log_shares: Tensor) -> Tensor:
    """d: the mean KL divergence of the posteriors from each dial's histogram, in nats."""
    reference = (1 - _UNIFORM_SHARE) * log_shares - _UNIFORM_SHARE * math.log(BINS)
    return (log_posterior.exp() * (log_posterior - reference)).sum(2).mean(0)


def visible_error(decoded: Tensor, real: Tensor) -> Tensor:
    """The mean squared error. To overshoot pure black or white is free, so they come out clean."""
    error = decoded - real
    return (error * ((real.abs() < 1) | (error * real < 0))).square().mean()


class DialAutoencoder:
    def __init__(
        self,
        architecture: Architecture,
        model: nn.ModuleDict,
        adversary: Adversary,
        config: DialConfig,
    ) -> None:
        generator, encoder = model["generator"], model["recognizer"]
        assert isinstance(generator, DialGenerator) and isinstance(encoder, DialEncoder)
        self._generator, self._encoder, self._adversary = generator, encoder, adversary
        self._settings, self._batch = config.dials, config.batch
        self._styled = len(generator.has_mask) - generator.pose_codes
        count = start_count(config)
        self._start_steps = max(self._steps(config.dials.start_kimg), 1)
        fresh = partial(_fresh, architecture, config.seed)
        self._starts = Starts(model, fresh, count, self._start_steps)
        self._error = generator.const.new_ones(())
        self.memory = nn.ModuleDict({"starts": self._starts})
        self.memory.register_buffer("error", self._error)
        # The pose comes first, then the colours, before a dial for outlines can take one.
        turns = torch.arange(self._styled).roll(generator.paint_codes.start)
        turns += generator.pose_codes > 0
        self._opening_ages = (turns * self._steps(config.dials.opening_kimg)).to(self._error)
        if not count:
            self._opening_ages.fill_(-math.inf)
        self.sharpening_step = self._starts.last_step + self._steps(
            config.dials.sharpening_wait_kimg
        )
        # The head's rows belong to different dials, which must not be moved as one.
        matrices = [
            weight
            for name, weight in model.named_parameters()
            if name.endswith(".weight") and is_matrix(weight) and weight is not encoder.head.weight
        ]
        self.optimizer = Muon(list(model.parameters()), matrices, config.dials.learning_rate)

    def loss(self, batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
        settings, dials = self._settings, self._generator.dials
        step = batch.images_seen // self._batch
        unposed, pose = self._encoder.unposed(batch.real)
        means, decoded = self._reconstruct(unposed, pose, draws)
        error = visible_error(decoded.float(), batch.real)
        log_posterior, log_shares = angle_log_posterior(means), dials.log_shares()
        kl = (information(log_posterior, log_shares.detach()) * dials.opened)[: self._styled]
        kl_ramp = (self._time_open(step) / self._steps(_KL_WARM_UP_KIMG)).clamp(0, 1)
        # Place has the KL of a normal prior, or it would take on an offset for each outline.
        pose_kl = pose.square().sum(1).mean() / 2
        histograms = -(log_posterior.detach().exp() * log_shares).sum((1, 2)).mean()
        # The logarithm's gradient, in a form that adds up over the pieces of a batch.
        total = error / (self._error + settings.error_floor) + histograms
        total = total + self._kl_weight(step) * ((kl * kl_ramp).sum() + pose_kl)
        if self._encoder.compass is not None:
            total = total + self._encoder.compass.misfit(unposed)
        terms = {"reconstruction": error, "information": kl.sum()}
        if settings.sharpening and step >= self.sharpening_step:
            terms["generator"] = self._adversary.generator_loss(decoded.clamp(-1, 1), batch, draws)
            total = total + settings.sharpening * terms["generator"]
        return total, terms

    def fakes(self, batch: Batch, draws: Draws) -> Tensor:
        """New reconstructions: the discriminator never sees samples of the prior."""
        return self._reconstruct(*self._encoder.unposed(batch.real), draws)[1].clamp(-1, 1)

    def _reconstruct(self, unposed: Tensor, pose: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
        """The 2-D means that Q reads, and G's pictures for a noisy sample of them."""
        opened = self._generator.dials.opened[:, None]
        means = self._encoder.means(unposed, pose) * opened
        directions = functional.normalize(means + draws.normal(*means.shape[1:]), dim=2)
        noise = draws.noise(self._generator.noise_shapes)
        return means, self._generator(directions * opened, noise)

    def before_step(self, step: int) -> None:
        self._generator.dials.opened[: self._styled] = self._time_open(step) >= 0
        since_choice = step - self._starts.last_step
        since_change = step % self._start_steps if since_choice < 0 else since_choice
        warmup = min((since_change + 1) / self._steps(_WARM_UP_KIMG), 1)
        settled = max(since_choice, 0) * self._batch / (self._settings.settling_kimg * 1000)
        self.optimizer.param_groups[0]["lr"] = self._settings.learning_rate * warmup / (1 + settled)

    def after_step(self, step: int, terms: Terms) -> bool:
        settings, error = self._settings, terms["reconstruction"]
        self._error.lerp_(error, _ERROR_UPDATE)
        loss = (error + settings.error_floor).log() + self._kl_weight(step) * terms["information"]
        if replaced := self._starts.after_step(step, loss):
            self.optimizer.state.clear()
            self._error.fill_(1)
        return replaced

    def best_so_far(self, step: int) -> nn.Module | None:
        return self._starts.best_so_far(step)

    def _kl_weight(self, step: int) -> float:
        """High while the strong factors find their dials, and then low enough for the faint."""
        settings = self._settings
        return settings.start_kl_weight if step < self._starts.last_step else settings.kl_weight

    def _time_open(self, step: int) -> Tensor:
        """The steps since each dial opened; negative before."""
        return self._starts.age(step) - self._opening_ages

    def _steps(self, kimg: float) -> int:
        return math.ceil(round(kimg * 1000) / self._batch)


def start_count(config: DialConfig) -> int:
    """A model that is being fine-tuned has found its dials already."""
    if config.training.init_from:
        return 0
    return MOST_AUTOMATIC_STARTS if config.dials.starts == "auto" else config.dials.starts


def _fresh(architecture: Architecture, seed: int, start: int) -> nn.Module:
    with seeded_weights(derive_seed(seed, "start", start)):
        return architecture.build()


class Starts(nn.Module):
    """Our addition: train from several random starts in turn, and go on with the best.

    `fresh(i)` builds the networks of start i. The best is the one whose loss ends lowest.
    """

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
