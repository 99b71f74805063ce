"""The discriminator, its losses and its phases.

G minimises  softplus(−D(fake)).
D minimises  softplus(D(fake)) + softplus(−D(real)),
and, lazily, γ/2 · ‖∇ₓD(real)‖².
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from wherewhat.methods.adversarial.augmentation import augment
from wherewhat.methods.adversarial.settings import AdversarialConfig, AdversarialTraining, critic_of
from wherewhat.methods.draws import Draws
from wherewhat.methods.phase import Batch, Phase, Terms
from wherewhat.nets.build import place
from wherewhat.nets.critic import DEVIATION_GROUP, Critic

AUGMENTED = "augmented since they are few"
# Generates a new batch of fakes, for runs that do not reuse those of the generator's step.
FakeSampler = Callable[[Batch, Draws], Tensor]


def deviation_group(config: AdversarialConfig) -> int:
    return min(config.batch, DEVIATION_GROUP)


def build_discriminator(config: AdversarialConfig) -> Critic:
    shape = critic_of(config, "discriminator")
    return Critic(shape, config.data.channels or 3, config.side, 1, deviation_group(config))


class Adversary:
    """A discriminator on pixels. It gives G a loss, and trains in phases of its own."""

    def __init__(self, config: AdversarialConfig, picture_count: int, device: torch.device) -> None:
        self._config = config
        self._augmented = config.loss.augments(picture_count)
        self._discriminator = place(build_discriminator(config), device)
        self.helpers = nn.ModuleDict({"discriminator": self._discriminator})
        self.remark = AUGMENTED if self._augmented else ""

    def generator_loss(self, fake: Tensor, batch: Batch, draws: Draws) -> Tensor:
        batch.cache["fake"] = fake.detach()
        return softplus(-self._discriminator(self._augment(fake, draws)).float()).mean()

    def phases(self, sample_fakes: FakeSampler, first_step: int = 0) -> list[Phase]:
        config = self._config
        interval, with_r1 = config.loss.r1_interval, config.loss.r1_gamma > 0
        weights = list(self._discriminator.parameters())
        opt_d = lazy_adam(weights, config.training, interval / (interval + 1) if with_r1 else 1.0)

        def loss(batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
            fake = batch.cache["fake"] if config.runtime.reuse_fakes else sample_fakes(batch, draws)
            both = torch.cat([self._augment(images, draws) for images in (fake, batch.real)])
            on_fake, on_real = self._discriminator(both).float().chunk(2)
            mean = (softplus(on_fake) + softplus(-on_real)).mean()
            return mean, {"discriminator": mean}

        plain = Phase("discriminator", weights, opt_d, loss, first_step=first_step)
        r1 = replace(
            plain, name="r1", loss=self._r1_loss, interval=interval, differentiates_twice=True
        )
        return [plain, r1] if with_r1 else [plain]

    def _r1_loss(self, batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
        real = self._augment(batch.real, draws).detach().requires_grad_()
        # `forward` bypasses a compiled call, which could not be differentiated twice.
        scores = self._discriminator.forward(real)
        (gradient,) = torch.autograd.grad(scores.sum(), real, create_graph=True)
        penalty = gradient.square().sum((1, 2, 3)).mean()
        return self._config.loss.r1_gamma / 2 * penalty, {"r1": penalty}

    def _augment(self, images: Tensor, draws: Draws) -> Tensor:
        return augment(images, draws) if self._augmented else images


def lazy_adam(
    weights: Sequence[nn.Parameter], training: AdversarialTraining, factor: float
) -> torch.optim.Adam:
    """StyleGAN2's correction for lazy steps: the rate times `factor`, each β to that power."""
    betas = (training.beta1**factor, training.beta2**factor)
    return torch.optim.Adam(weights, training.learning_rate * factor, betas, fused=True)
