"""G and Q minimise  softplus(−D(fake)) + λ · (the method's code term)."""

from abc import abstractmethod

import torch
from torch import Tensor, nn

from wherewhat.errors import SettingsError
from wherewhat.methods.adversarial.discriminator import Adversary, lazy_adam
from wherewhat.methods.adversarial.method import AdversarialMethod
from wherewhat.methods.adversarial.projected import ProjectedAdversary
from wherewhat.methods.adversarial.settings import layer_list
from wherewhat.methods.base import Remedy, Symptom
from wherewhat.methods.draws import Draws
from wherewhat.methods.gan.objective import (
    GROUP,
    FeatureProbe,
    GanNetworks,
    autoencoder_loss,
    perceptual_simplicity_term,
)
from wherewhat.methods.gan.settings import GanConfig
from wherewhat.methods.muon import Muon, is_matrix
from wherewhat.methods.perception import Perception
from wherewhat.methods.phase import Batch, DecayingRates, Phase, Setup, Terms
from wherewhat.methods.pictures import TrainingPictures
from wherewhat.nets.build import place
from wherewhat.nets.gan import GanArchitecture
from wherewhat.nets.layout import Layout

_PROBE_GAIN = 0.05  # G's rate suits weights of size 1.
_PS_SETTINGS = ("loss.p_var", "loss.choose_k", "loss.change_")
_RECOGNIZER_SETTINGS = ("recognizer.", "loss.code_weight", "loss.q_", "loss.reconstruction_")
_AUTOENCODER_DETAILS = tuple(f"autoencoder.{name}" for name in ("alone", "per", "feature", "prior"))


class Gan(AdversarialMethod[GanConfig]):
    settings = GanConfig
    architecture_type = GanArchitecture
    preset = "quick-gan"
    description = (
        "A generator and its discriminator compete, so their losses level off instead of falling "
        "to zero; a sudden, lasting jump is the sign of trouble. A low loss for reading the codes "
        "back does not prove that they do anything visible."
    )
    has_recognizer = True
    may_project = True

    @abstractmethod
    def code_term(self, nets: GanNetworks, batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
        """Generated images, and the terms that tie them to their codes."""

    def ignored(self, config: GanConfig) -> tuple[str, ...]:
        ignored = super().ignored(config)
        if "generator.rectangles" in ignored:
            ignored += ("generator.spread_masks",)
        if not config.loss.change_weight:
            ignored += ("loss.change_half_life_kimg",)
        if not config.loss.reconstruction_weight:
            ignored += ("loss.reconstruction_start_kimg",)
        if not config.autoencoder.weight:
            ignored += _AUTOENCODER_DETAILS
        if config.discriminator.kind == "projected":
            ignored += ("loss.r1_", "runtime.reuse_fakes")
            if config.training.optimizer == "muon":
                ignored += ("training.beta",)
        return ignored

    def check(self, config: GanConfig) -> None:
        if self._autoencodes(config) and config.batch % GROUP:
            raise SettingsError(
                f"training.batch is {config.batch}; with autoencoder.weight it must be a multiple "
                f"of {GROUP}, the size of the groups whose codes are compared with the prior."
            )
        super().check(config)

    def group(self, config: GanConfig) -> int:
        return GROUP if self._autoencodes(config) else super().group(config)

    def bfloat16_on_cpu(self, config: GanConfig) -> bool:
        return config.discriminator.kind == "projected"

    def trial_kimg(self, config: GanConfig) -> float:
        return config.autoencoder.alone_kimg if self._autoencodes(config) else 0.0

    def _autoencodes(self, config: GanConfig) -> bool:
        return self.has_recognizer and config.autoencoder.weight > 0

    def architecture(self, config: GanConfig) -> GanArchitecture:
        generator = config.generator
        return layer_list(
            GanArchitecture,
            config,
            {"Place": generator.place, "Paint": False, "Turn": False},
            self.has_recognizer,
            squash_codes=generator.squash_codes,
            spread_masks=generator.spread_masks,
        )

    def build(self, config: GanConfig, pictures: TrainingPictures, device: torch.device) -> Setup:
        model = place(self.architecture(config).build(), device)
        nets, helpers = GanNetworks(model, config), nn.ModuleDict()
        projected, autoencodes = config.discriminator.kind == "projected", self._autoencodes(config)
        if projected or autoencodes:
            perception = Perception(Layout(pictures.channels, config.side, config.side), device)
            examples = perception.examples(pictures)
        adversary = (
            ProjectedAdversary(config, len(pictures), perception, examples)
            if projected
            else Adversary(config, len(pictures), device)
        )
        if autoencodes:
            probe = helpers["probe"] = FeatureProbe(nets.latent_dim, examples.deep, _PROBE_GAIN)
        first_step = int(self.trial_kimg(config) * 1000 / config.batch)

        def adversarial_loss(batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
            fake, terms = self.code_term(nets, batch, draws)
            generator_loss = adversary.generator_loss(fake, batch, draws)
            weights = config.loss.weights(batch.images_seen)
            if self.has_recognizer and weights["reconstruction"]:
                terms["reconstruction"] = nets.reconstruction_error(batch.real, draws)
            total = sum((weights[name] * term for name, term in terms.items()), generator_loss)
            return total, {"generator": generator_loss, **terms}

        def with_autoencoder(batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
            total, terms = autoencoder_loss(nets, probe, perception, batch, draws)
            if batch.images_seen < first_step * config.batch:
                return total, terms
            adversarial, others = adversarial_loss(batch, draws)
            return total + adversarial, others | terms

        parameters = [*model.parameters(), *place(helpers, device).parameters()]
        loss = with_autoencoder if autoencodes else adversarial_loss
        opt_g = _optimizer(model, parameters, config, self.uses_bfloat16(config, device))
        phases = [
            Phase("generator", parameters, opt_g, loss),
            *adversary.phases(
                lambda _, draws: nets.generator(*nets.sample_inputs(draws)), first_step
            ),
        ]
        helpers.update(dict(adversary.helpers.items()))
        schedule = None
        if decay_kimg := config.training.decay_kimg:
            schedule = DecayingRates([each.optimizer for each in phases], config.batch, decay_kimg)
        return Setup(model, phases, helpers, schedule, adversary.remark)

    def advice(self, symptom: Symptom, config: GanConfig) -> Remedy | None:
        if symptom == "hidden":
            noise = f"loss.q_noise={config.loss.q_noise + 0.1:g}"
            return Remedy("Noise on the encoder's input drowns such patterns.", ("--set", noise))
        return super().advice(symptom, config)


def _optimizer(
    model: nn.Module, parameters: list[nn.Parameter], config: GanConfig, bfloat16: bool
) -> torch.optim.Optimizer:
    training = config.training
    if training.optimizer == "adam":
        return lazy_adam(parameters, training, training.generator_rate_factor)
    # Muon would move every mask and every code's style at full speed, however faint the gradient.
    matrices = [
        weight
        for name, weight in model.named_parameters()
        if name.endswith(".weight") and "gates" not in name and is_matrix(weight)
    ]
    rate = training.learning_rate * training.generator_rate_factor
    return Muon(parameters, matrices, rate, bfloat16)


class PsSc(Gan):
    name = "ps-sc"
    code_term = staticmethod(perceptual_simplicity_term)


class InfoGan(Gan):
    name = "infogan"

    def code_term(self, nets: GanNetworks, batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
        """The mean of ‖Q(G(c)) − c‖²."""
        codes, noise = nets.sample_inputs(draws)
        images = nets.generator(codes, noise)
        return images, {"codes": (nets.recognize(images, draws) - codes).square().sum(1).mean()}

    def ignored(self, config: GanConfig) -> tuple[str, ...]:
        return super().ignored(config) + _PS_SETTINGS


class PlainGan(Gan):
    name = "gan"
    has_recognizer = False

    def code_term(self, nets: GanNetworks, batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
        return nets.generator(*nets.sample_inputs(draws)), {}

    def ignored(self, config: GanConfig) -> tuple[str, ...]:
        return super().ignored(config) + _PS_SETTINGS + _RECOGNIZER_SETTINGS + ("autoencoder.",)
