"""One schema for the GANs, `dials` and the VAEs: --method switches among them on one preset."""

from typing import Annotated, Literal

from pydantic import Field

from wherewhat.config.schema import Config
from wherewhat.methods.adversarial.settings import (
    AdversarialRuntime,
    AdversarialTraining,
    AutoencoderSettings,
    DiscriminatorSettings,
    GeneratorSettings,
    LossSettings,
)
from wherewhat.methods.dials.settings import DialSettings
from wherewhat.methods.vae.settings import VaeSettings
from wherewhat.nets.critic import CriticShape
from wherewhat.sizes import height_width

# A resumed run may change these, also where its method does not use them.
MAY_CHANGE = (
    "loss.",
    "dials.price",
    "dials.learning_rate",
    "dials.sharpening",
    "vae.learning_rate",
)


class SharedConfig(Config):
    width: Literal["auto"] | Annotated[int, Field(ge=1, le=16)] = 1
    generator: GeneratorSettings
    discriminator: DiscriminatorSettings
    recognizer: CriticShape
    loss: LossSettings = LossSettings()
    autoencoder: AutoencoderSettings = AutoencoderSettings()
    dials: DialSettings = DialSettings()
    vae: VaeSettings = VaeSettings()
    training: AdversarialTraining
    runtime: AdversarialRuntime = AdversarialRuntime()

    @property
    def side(self) -> int:
        """These methods take only square pictures."""
        return height_width(self.data.resolution)[0]
