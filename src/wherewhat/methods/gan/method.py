"""G and Q minimise  softplus(−D(fake)) + λ · (the method's code term)."""

from abc import abstractmethod

import torch
from torch import Tensor

from wherewhat.methods.adversarial.discriminator import Adversary, lazy_adam
from wherewhat.methods.adversarial.method import AdversarialMethod
from wherewhat.methods.adversarial.shapes import layer_list
from wherewhat.methods.base import Remedy, Symptom
from wherewhat.methods.draws import Draws
from wherewhat.methods.gan.fakes import Fakes
from wherewhat.methods.gan.perceptual_simplicity import perceptual_simplicity_term
from wherewhat.methods.phase import Batch, Phase, Setup, Terms
from wherewhat.methods.pictures import TrainingPictures
from wherewhat.methods.shared_config import SharedConfig
from wherewhat.nets.build import place
from wherewhat.nets.gan.networks import GanArchitecture

_PS_SETTINGS = ("loss.p_var", "loss.choose_k", "loss.change_")
_RECOGNIZER_SETTINGS = ("recognizer.", "loss.code_weight", "loss.q_", "loss.reconstruction_")


class Gan(AdversarialMethod):
    architecture_type = GanArchitecture
    preset = "quick-gan"
    description = (
        "A generator and its discriminator compete, so their losses level off instead of falling "
        "to zero; a sudden, lasting jump is the sign of trouble. A low loss for reading the codes "
        "back does not prove that they do anything visible."
    )
    has_recognizer = True

    @abstractmethod
    def code_term(self, fakes: Fakes, batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
        """Generated images, and the terms that tie them to their codes."""

    def ignored(self, config: SharedConfig) -> tuple[str, ...]:
        ignored = (*super().ignored(config), "dials.", "generator.paint", "generator.turn")
        if not config.loss.change_weight:
            ignored += ("loss.change_half_life_kimg",)
        if not config.loss.reconstruction_weight:
            ignored += ("loss.reconstruction_start_kimg",)
        return ignored

    def architecture(self, config: SharedConfig) -> GanArchitecture:
        kept = {"Place": config.generator.place, "Paint": False, "Turn": False}
        return layer_list(GanArchitecture, config, kept, self.has_recognizer)

    def build(
        self, config: SharedConfig, pictures: TrainingPictures, device: torch.device
    ) -> Setup:
        model = place(self.architecture(config).build(), device)
        fakes, adversary = Fakes(model, config), Adversary(config, len(pictures), device)

        def loss(batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
            fake, terms = self.code_term(fakes, batch, draws)
            fooling = adversary.fooling_loss(fake, batch, draws)
            weights = config.loss.weights(batch.images_seen)
            if self.has_recognizer and weights["reconstruction"]:
                terms["reconstruction"] = fakes.reconstruction_error(batch.real, draws)
            total = sum((weights[name] * term for name, term in terms.items()), fooling)
            return total, {"generator": fooling, **terms}

        parameters = list(model.parameters())
        adam = lazy_adam(parameters, config.training, config.training.generator_rate_factor)
        phases = [
            Phase("generator", parameters, adam, loss),
            *adversary.phases(lambda _, draws: fakes.generator(*fakes.draw_inputs(draws))),
        ]
        return Setup(model, phases, adversary.helpers, remark=adversary.remark)

    def advice(self, symptom: Symptom, config: SharedConfig) -> Remedy | None:
        if symptom == "hidden":
            noise = f"loss.q_noise={config.loss.q_noise + 0.1:g}"
            return Remedy("Noise on the encoder's input drowns such patterns.", ("--set", noise))
        return super().advice(symptom, config)


class PsSc(Gan):
    name = "ps-sc"
    code_term = staticmethod(perceptual_simplicity_term)


class InfoGan(Gan):
    name = "infogan"

    def code_term(self, fakes: Fakes, batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
        """The mean of ‖Q(G(c)) − c‖²."""
        codes, noise = fakes.draw_inputs(draws)
        images = fakes.generator(codes, noise)
        return images, {"codes": (fakes.recognize(images, draws) - codes).square().sum(1).mean()}

    def ignored(self, config: SharedConfig) -> tuple[str, ...]:
        return super().ignored(config) + _PS_SETTINGS


class PlainGan(Gan):
    name = "gan"
    has_recognizer = False

    def code_term(self, fakes: Fakes, batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
        return fakes.generator(*fakes.draw_inputs(draws)), {}

    def ignored(self, config: SharedConfig) -> tuple[str, ...]:
        return super().ignored(config) + _PS_SETTINGS + _RECOGNIZER_SETTINGS
