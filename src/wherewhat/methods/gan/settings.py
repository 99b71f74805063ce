"""The settings that the GANs add. The defaults are the paper's, with our additions off."""

from typing import Literal

from wherewhat.methods.adversarial.settings import (
    AdversarialConfig,
    AdversarialTraining,
    GeneratorSettings,
    LossSettings,
)
from wherewhat.methods.settings import NotNegative, Positive, Section


class GanGenerator(GeneratorSettings):
    squash_codes: bool = False
    spread_masks: bool = False


class GanLoss(LossSettings):
    code_weight: NotNegative = 0.01
    p_var: Positive = 1.0
    choose_k: Literal["random", "cycle"] = "random"
    q_noise: NotNegative = 0.0
    q_clip: Positive | None = None
    change_weight: NotNegative = 0.0
    change_half_life_kimg: Positive | None = None
    reconstruction_weight: NotNegative = 0.0
    reconstruction_start_kimg: NotNegative = 0.0

    def weights(self, images_seen: int) -> dict[str, float]:
        """The weights of the terms that G and Q minimise beside the adversarial one."""
        half_life = self.change_half_life_kimg
        fade = 0.5 ** (images_seen / (half_life * 1000)) if half_life else 1.0
        started = images_seen >= self.reconstruction_start_kimg * 1000
        return {
            "codes": self.code_weight,
            "change": self.change_weight * fade,
            "reconstruction": self.reconstruction_weight if started else 0.0,
        }


class GanTraining(AdversarialTraining):
    generator_rate_factor: Positive = 0.8
    optimizer: Literal["adam", "muon"] = "adam"
    decay_kimg: Positive | None = None


class AutoencoderSettings(Section):
    weight: NotNegative = 0.0
    alone_kimg: NotNegative = 4.0
    perceptual_weight: NotNegative = 0.2
    feature_weight: NotNegative = 0.15
    prior_weight: NotNegative = 0.03


class GanConfig(AdversarialConfig):
    generator: GanGenerator
    loss: GanLoss = GanLoss()
    training: GanTraining
    autoencoder: AutoencoderSettings = AutoencoderSettings()
