"""The layer list and the adversarial losses. The defaults are the paper's, additions off."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from wherewhat.methods.settings import (
    Config,
    NotNegative,
    Positive,
    RuntimeSettings,
    Section,
    Share,
    Switch,
    TrainingSettings,
)
from wherewhat.nets.architecture import Widths
from wherewhat.nets.critic import CriticShape
from wherewhat.nets.rows import MAX_COUNT
from wherewhat.priors import Prior
from wherewhat.sizes import height_width


class GeneratorSettings(Section):
    layers: list[str] = Field(min_length=1)
    repeat_line: Annotated[int, Field(ge=1)] | None = None
    code_layer: Literal["listed", "sc", "adain", "softmax"] = "listed"
    rectangles: Annotated[int, Field(ge=1, le=MAX_COUNT)] | None = None
    prior: Prior = "normal"
    squash_codes: bool = False
    spread_masks: bool = False
    paint: Switch = True
    turn: Switch = True
    place: Switch = True


class DiscriminatorSettings(BaseModel):
    """A `CriticShape`, or the two widths of each "projected" head."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["residual", "strided", "projected"] = "residual"
    widths: Widths


class LossSettings(Section):
    code_weight: NotNegative = 0.01
    p_var: Positive = 1.0
    choose_k: Literal["random", "cycle"] = "random"
    r1_gamma: NotNegative = 100.0
    r1_interval: int = Field(default=16, ge=1)
    q_noise: NotNegative = 0.0
    q_clip: Positive | None = None
    change_weight: NotNegative = 0.0
    change_half_life_kimg: Positive | None = None
    reconstruction_weight: NotNegative = 0.0
    reconstruction_start_kimg: NotNegative = 0.0
    augment_below: int = Field(default=0, ge=0)

    def augments(self, picture_count: int) -> bool:
        return picture_count < self.augment_below

    def weights(self, images_seen: int) -> dict[str, float]:
        """Of the terms that G and Q minimise beside the adversarial one."""
        half_life = self.change_half_life_kimg
        fade = 0.5 ** (images_seen / (half_life * 1000)) if half_life else 1.0
        started = images_seen >= self.reconstruction_start_kimg * 1000
        return {
            "codes": self.code_weight,
            "change": self.change_weight * fade,
            "reconstruction": self.reconstruction_weight * started,
        }


class AdversarialTraining(TrainingSettings):
    beta1: Share = 0.0
    beta2: Share = 0.99
    generator_rate_factor: Positive = 0.8
    optimizer: Literal["adam", "muon"] = "adam"
    decay_kimg: Positive | None = None


class AdversarialRuntime(RuntimeSettings):
    reuse_fakes: bool = True


class AdversarialConfig(Config):
    width: Literal["auto"] | Annotated[int, Field(ge=1, le=16)] = 1
    generator: GeneratorSettings
    discriminator: DiscriminatorSettings
    recognizer: CriticShape
    loss: LossSettings = LossSettings()
    training: AdversarialTraining
    runtime: AdversarialRuntime = AdversarialRuntime()

    @property
    def side(self) -> int:
        """These methods take only square pictures."""
        return height_width(self.data.resolution)[0]
