"""The settings that every method has. A method adds its own sections in a subclass."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from wherewhat.data.cropping import UNCROPPED, Crop
from wherewhat.data.settings import parse_channel_choice
from wherewhat.errors import SettingsError
from wherewhat.files import PathLike
from wherewhat.nets.architecture import MAX_RESOLUTION
from wherewhat.sizes import Resolution, height_width

DEFAULT_METHOD = "ps-sc"

_SMALLEST_SIDE = 8

Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
Texts = str | list[str] | None
Switch = Literal["auto", True, False]
# The name of a preset, a TOML file, or the settings themselves.
Preset = PathLike | Mapping[str, Any]


class Section(BaseModel):
    # Strict, so that `true` or "1,5" in place of a number is an error and not a guess.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, strict=True)


class DataSettings(Section):
    resolution: Resolution
    channels: Literal[1, 3] | None = None
    fit: Literal["crop", "pad", "stretch"] = "crop"
    background: str = "white"
    recipe: Literal["none", "celeba", "halves"] = "none"
    crop: Crop = UNCROPPED
    use_channels: list[int] | None = None
    layout: str | None = None
    value_range: str | list[float] | None = None
    strict: bool = False
    labels: Texts = None
    labels_from_path: str | None = None
    key: str | int | None = None
    factors: Texts = None
    where: Texts = None
    include: Texts = None
    exclude: Texts = None
    mirror: bool = False
    holdout: Share = 0.0

    @field_validator("use_channels", mode="before")
    @classmethod
    def _as_list(cls, choice: Any) -> list[int] | None:
        return None if choice is None else list(parse_channel_choice(choice) or ())

    @field_validator("resolution")
    @classmethod
    def _check_sides(cls, resolution: int | str) -> int | str:
        if not all(_SMALLEST_SIDE <= side <= MAX_RESOLUTION for side in height_width(resolution)):
            raise SettingsError(
                f"data.resolution is {resolution}: each side must be from {_SMALLEST_SIDE} to "
                f"{MAX_RESOLUTION} px."
            )
        return resolution


class TrainingSettings(Section):
    kimg: Positive | None = None
    minutes: Positive | None = None
    batch: int = Field(default=32, ge=1, le=65536)
    learning_rate: Positive = 0.002
    average_kimg: NotNegative = 10.0
    average_rampup: NotNegative = 0.0
    init_from: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.kimg is None) == (self.minutes is None):
            raise SettingsError("Give the length of training as either kimg or minutes.")
        return self


class RuntimeSettings(Section):
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    compile: Switch = "auto"
    micro_batch: Annotated[int, Field(ge=1)] | None = None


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
    embedding: str = "dinov2-fast"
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
    """A run's settings, as in its config.toml. docs/settings.md explains each."""

    batch_setting: ClassVar[str] = "training.batch"

    format_version: Literal[2] = 2
    description: str = ""
    method: str = DEFAULT_METHOD
    seed: int = Field(default=0, ge=0, lt=2**63)
    data: DataSettings
    training: TrainingSettings
    runtime: RuntimeSettings = RuntimeSettings()
    output: OutputSettings = OutputSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    def value(self, name: str) -> Any:
        """The value of the setting with this dotted name, such as "training.batch"."""
        return attrgetter(name)(self)

    @property
    def batch(self) -> int:
        """The number of pictures in a step, from whichever setting the method uses for it."""
        return self.value(self.batch_setting)
