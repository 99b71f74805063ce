"""The settings that the GANs and `dials` share, and the shapes of the networks that they give."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wherewhat.errors import SettingsError
from wherewhat.methods.halving import SMALLEST_SIZES, check_resolution, halvings, resized_widths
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
from wherewhat.nets.generator import LayerList
from wherewhat.nets.rows import CODE_KINDS, MAX_COUNT, MAX_WIDTH, Row, parse_rows
from wherewhat.priors import Prior
from wherewhat.sizes import height_width

Shape = TypeVar("Shape", bound=LayerList)

_DEFAULT_RECTANGLES = 2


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


def layer_list(
    shape: type[Shape],
    config: AdversarialConfig,
    enabled: Mapping[str, object],
    has_recognizer: bool = True,
    **fields: object,
) -> Shape:
    """The architecture, less the kinds of row that are false in `enabled`. "auto" is true."""
    rows = [
        replace(_with_code_layer(row, config.generator), width=_widened(row.width, config) or None)
        for row in _rows_at_resolution(config)
        if enabled.get(row.kind, True)
    ]
    fields |= {
        "resolution": config.side,
        "channels": config.data.channels or 3,
        "prior": config.generator.prior,
        "layers": [str(row) for row in rows],
        "recognizer": critic_of(config, "recognizer") if has_recognizer else None,
    }
    try:
        return shape.model_validate(fields)
    except ValidationError as error:
        raise SettingsError(f"generator.layers: {error.errors()[0]['ctx']['error']}") from None


def critic_of(config: AdversarialConfig, name: str) -> CriticShape:
    """The "discriminator" or "recognizer". One that adapts repeats or drops its first width."""
    shape = CriticShape(**getattr(config, name).model_dump())
    resolution = config.side
    missing = halvings(resolution) - shape.halvings
    if missing and config.generator.repeat_line is None:
        raise SettingsError(
            f"{name}.widths lists {len(shape.widths)} widths; "
            f"at {resolution} px it needs {len(shape.widths) + missing}."
        )
    widths = [_widened(width, config) for width in resized_widths(shape.widths, missing)]
    return CriticShape(kind=shape.kind, widths=widths)


def _widened(width: int | None, config: AdversarialConfig) -> int:
    """An "auto" factor counts as 1 until the device has settled it."""
    return min((width or 0) * (1 if config.width == "auto" else config.width), MAX_WIDTH)


def _rows_at_resolution(config: AdversarialConfig) -> list[Row]:
    lines, repeated = config.generator.layers, config.generator.repeat_line
    resolution = config.side
    fixed = [line for index, line in enumerate(lines) if index != repeated]
    doublings = max(sum(row.doublings for row in parse_rows(fixed)), 0)
    if repeated is None:
        if resolution not in [size << doublings for size in SMALLEST_SIZES]:
            raise SettingsError(
                f"These layers make pictures of {SMALLEST_SIZES[0] << doublings} px, not "
                f"{resolution}. Change generator.layers, or take the quick preset, which adapts."
            )
        return parse_rows(lines)
    if sum(row.doublings for row in parse_rows(lines[repeated : repeated + 1])) != 1:
        raise SettingsError("generator.repeat_line must count, from 0, to a line that doubles.")
    check_resolution(resolution, doublings)
    repeats = [lines[repeated]] * (halvings(resolution) - doublings)
    return parse_rows(lines[:repeated] + repeats + lines[repeated + 1 :])


def _with_code_layer(row: Row, settings: GeneratorSettings) -> Row:
    if row.kind not in CODE_KINDS:
        return row
    kind = {"sc": "SC", "adain": "AdaIN", "softmax": "Softmax"}.get(settings.code_layer, row.kind)
    listed = row.rectangles if row.kind == "SC" else _DEFAULT_RECTANGLES
    return replace(row, kind=kind, rectangles=settings.rectangles or listed)
