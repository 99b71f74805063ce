"""The adversarial game that every GAN method shares.

G and Q minimise  softplus(−D(fake)) + λ · (the method's code term).
D minimises       softplus(D(fake)) + softplus(−D(real)),
and, lazily,      γ/2 · ‖∇ₓD(real)‖².
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from wherewhat.config.schema import Config, TrainingSettings
from wherewhat.config.shapes import architecture_of, critic_of
from wherewhat.methods.augmentation import augment
from wherewhat.methods.draws import Draws
from wherewhat.methods.fakes import Fakes
from wherewhat.methods.phase import Batch, Method, Phase, Terms
from wherewhat.nets.build import build_networks, place
from wherewhat.nets.critic import Critic

CodeTerm = Callable[[Fakes, Batch, Draws], tuple[Tensor, Terms]]


class Game:
    def __init__(self, fakes: Fakes, discriminator: Critic, code_term: CodeTerm | None) -> None:
        self.fakes, self.discriminator, self.code_term = fakes, discriminator, code_term
        self.config = fakes.config

    def generator_loss(self, batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
        if self.code_term:
            fake, terms = self.code_term(self.fakes, batch, draws)
        else:
            fake, terms = self.fakes.generator(*self.fakes.draw_inputs(draws)), {}
        loss = self.fooling_loss(fake, batch, draws)
        weights = self.config.loss.weights(batch.images_seen)
        if self.code_term and weights["reconstruction"]:
            terms["reconstruction"] = self.fakes.reconstruction_error(batch.real, draws)
        total = sum((weights[name] * term for name, term in terms.items()), loss)
        return total, {"generator": loss, **terms}

    def fooling_loss(self, fake: Tensor, batch: Batch, draws: Draws) -> Tensor:
        batch.kept["fake"] = fake.detach()
        return softplus(-self.discriminator(_shown(fake, batch, draws)).float()).mean()

    def discriminator_loss(self, batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
        fake = batch.kept["fake"]
        if not self.config.runtime.reuse_fakes:
            fake = self.fakes.generator(*self.fakes.draw_inputs(draws))
        both = torch.cat([_shown(images, batch, draws) for images in (fake, batch.real)])
        on_fake, on_real = self.discriminator(both).float().chunk(2)
        loss = (softplus(on_fake) + softplus(-on_real)).mean()
        return loss, {"discriminator": loss}

    def r1_loss(self, batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
        real = _shown(batch.real, batch, draws).detach().requires_grad_()
        # `forward` bypasses a compiled call, which could not be differentiated twice.
        scores = self.discriminator.forward(real)
        (gradient,) = torch.autograd.grad(scores.sum(), real, create_graph=True)
        penalty = gradient.square().sum((1, 2, 3)).mean()
        return self.config.loss.r1_gamma / 2 * penalty, {"r1": penalty}

    def discriminator_phases(self, first_step: int = 0) -> list[Phase]:
        interval, with_r1 = self.config.loss.r1_interval, self.config.loss.r1_gamma > 0
        weights = list(self.discriminator.parameters())
        adam = _adam(weights, self.config.training, interval / (interval + 1) if with_r1 else 1.0)
        plain = Phase(
            "discriminator", weights, adam, self.discriminator_loss, first_step=first_step
        )
        r1 = replace(
            plain, name="r1", loss=self.r1_loss, interval=interval, differentiates_twice=True
        )
        return [plain, r1] if with_r1 else [plain]


def _shown(images: Tensor, batch: Batch, draws: Draws) -> Tensor:
    """The pictures as the discriminator gets them."""
    return augment(images, draws) if batch.augmented else images


def build_discriminator(config: Config) -> Critic:
    shape, channels = critic_of(config, "discriminator"), architecture_of(config).channels
    return Critic(shape, channels, config.data.resolution, 1, config.group)


def build_game(
    config: Config, device: torch.device, code_term: CodeTerm | None
) -> tuple[nn.ModuleDict, nn.ModuleDict, Game]:
    """A method's model and helpers, and the game between them."""
    model = place(build_networks(architecture_of(config)), device)
    discriminator = place(build_discriminator(config), device)
    game = Game(Fakes(model, config), discriminator, code_term)
    return model, nn.ModuleDict({"discriminator": discriminator}), game


def adversarial_method(config: Config, device: torch.device, code_term: CodeTerm | None) -> Method:
    model, helpers, game = build_game(config, device, code_term)
    weights = list(model.parameters())
    adam = _adam(weights, config.training, config.training.generator_rate_factor)
    phases = [Phase("generator", weights, adam, game.generator_loss), *game.discriminator_phases()]
    return Method(model, helpers, phases)


def _adam(
    weights: Sequence[nn.Parameter], training: TrainingSettings, factor: float
) -> torch.optim.Adam:
    """StyleGAN2's correction for lazy steps: the rate times `factor`, each β to that power."""
    betas = (training.beta1**factor, training.beta2**factor)
    return torch.optim.Adam(weights, training.learning_rate * factor, betas, fused=True)
