"""The settings of the GANs: those of every adversarial method, and the section [autoencoder]."""

from wherewhat.methods.adversarial.settings import AdversarialConfig
from wherewhat.methods.settings import NotNegative, Section


class AutoencoderSettings(Section):
    weight: NotNegative = 0.0
    alone_kimg: NotNegative = 4.0
    perceptual_weight: NotNegative = 0.2
    feature_weight: NotNegative = 0.15
    prior_weight: NotNegative = 0.03


class GanConfig(AdversarialConfig):
    autoencoder: AutoencoderSettings = AutoencoderSettings()
