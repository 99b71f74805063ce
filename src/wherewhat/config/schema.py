"""Every setting of a run. The defaults are the paper's, with all our additions off."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from wherewhat.errors import SettingsError
from wherewhat.nets.architecture import MAX_RESOLUTION, CriticShape
from wherewhat.nets.critic import DEVIATION_GROUP
from wherewhat.nets.rows import MAX_COUNT
from wherewhat.priors import Prior

FORMAT_VERSION = 1

Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class DataSettings(Section):
    resolution: int = Field(ge=8, le=MAX_RESOLUTION)
    channels: Literal[1, 3] | None = None
    fit: Literal["crop", "pad", "stretch"] = "crop"
    background: str = "white"
    recipe: Literal["none", "celeba", "halves"] = "none"
    layout: str | None = None
    value_range: str | None = None
    strict: bool = False
    mirror: bool = False
    holdout: Share = 0.0


class GeneratorSettings(Section):
    layers: list[str] = Field(min_length=1)
    repeat_line: Annotated[int, Field(ge=1)] | None = None
    code_layer: Literal["listed", "sc", "adain", "softmax"] = "listed"
    rectangles: Annotated[int, Field(ge=1, le=MAX_COUNT)] | None = None
    prior: Prior = "normal"


class LossSettings(Section):
    code_weight: NotNegative = 0.01
    p_var: Positive = 1.0
    choose_k: Literal["random", "cycle"] = "random"
    r1_gamma: NotNegative = 100.0
    r1_interval: int = Field(default=16, ge=1)
    q_noise: NotNegative = 0.0
    change_weight: NotNegative = 0.0


class TrainingSettings(Section):
    kimg: Positive | None = None
    minutes: Positive | None = None
    batch: int = Field(default=32, ge=1, le=65536)
    learning_rate: Positive = 0.002
    beta1: Share = 0.0
    beta2: Share = 0.99
    generator_rate_factor: Positive = 0.8
    average_kimg: NotNegative = 10.0
    average_rampup: NotNegative = 0.0
    init_from: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.kimg is None) == (self.minutes is None):
            raise SettingsError("Give the length of training as either kimg or minutes.")
        if self.batch > DEVIATION_GROUP and self.batch % DEVIATION_GROUP:
            raise SettingsError(
                f"training.batch is {self.batch}; above {DEVIATION_GROUP} it must be a multiple "
                f"of {DEVIATION_GROUP}, the size of the discriminator's groups."
            )
        return self

    @property
    def group(self) -> int:
        """Samples that the discriminator looks at together, and that are never split up."""
        return min(self.batch, DEVIATION_GROUP)


class RuntimeSettings(Section):
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    compile: Literal["auto", True, False] = "auto"
    micro_batch: Annotated[int, Field(ge=1)] | None = None
    reuse_fakes: bool = True


class OutputSettings(Section):
    log_seconds: NotNegative = 2.0
    checkpoint_seconds: NotNegative | None = None
    picture_seconds: NotNegative | None = None
    tensorboard: bool = False
    report: bool = True


class EvaluationSettings(Section):
    every_kimg: Positive | None = None
    metrics: list[str] = Field(default=["tpl", "fd"], min_length=1)
    distance: str = "resnet18"
    embedding: str = "resnet18"
    patience: Annotated[int, Field(ge=1)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.patience and not (self.every_kimg and "fd" in self.metrics):
            raise SettingsError(
                "evaluation.patience watches fd: set evaluation.every_kimg, "
                "and keep fd among evaluation.metrics."
            )
        return self


class Config(Section):
    format_version: Literal[1] = 1
    description: str = ""
    method: Literal["ps-sc", "infogan", "gan"] = "ps-sc"
    seed: int = Field(default=0, ge=0, lt=2**63)
    data: DataSettings
    generator: GeneratorSettings
    discriminator: CriticShape
    recognizer: CriticShape
    loss: LossSettings = LossSettings()
    training: TrainingSettings
    runtime: RuntimeSettings = RuntimeSettings()
    output: OutputSettings = OutputSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
