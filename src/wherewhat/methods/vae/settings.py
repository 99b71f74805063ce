"""The settings of the VAEs."""

from typing import ClassVar

from pydantic import Field

from wherewhat.methods.settings import Config, NotNegative, Positive, Section
from wherewhat.nets.architecture import Widths
from wherewhat.nets.rows import MAX_WIDTH


class VaeSettings(Section):
    latent_dim: int = Field(default=10, ge=1, le=1024)
    widths: Widths = Field(default=[32, 32, 64, 64])
    hidden: int = Field(default=256, ge=1, le=MAX_WIDTH)
    batch: int = Field(default=64, ge=2, le=65536)
    learning_rate: Positive = 0.001
    strength: NotNegative | None = None
    anneal_kimg: Positive | None = None
    capacity_weight: Positive = 1000.0
    pixel_weight: Positive = 1.0
    discriminator_width: int = Field(default=1000, ge=1, le=MAX_WIDTH)
    discriminator_rate: Positive = 0.0001


class VaeConfig(Config):
    batch_setting: ClassVar[str] = "vae.batch"

    vae: VaeSettings = VaeSettings()
