"""The settings that the GANs and `dials` share: the layer list, and the discriminator's losses."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from wherewhat.methods.settings import (
    Config,
    NotNegative,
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
    place: Switch = True


class DiscriminatorSettings(BaseModel):
    """A `CriticShape`, or the two widths of each "projected" head."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["residual", "strided", "projected"] = "residual"
    widths: Widths


class LossSettings(Section):
    r1_gamma: NotNegative = 100.0
    r1_interval: int = Field(default=16, ge=1)
    augment_below: int = Field(default=0, ge=0)

    def augments(self, picture_count: int) -> bool:
        return picture_count < self.augment_below


class AdversarialTraining(TrainingSettings):
    beta1: Share = 0.0
    beta2: Share = 0.99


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
