"""How a source's pictures are brought to one size."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, get_args

from PIL import ImageColor
from pydantic import BaseModel, ConfigDict, Field, model_validator

from wherewhat.data.limits import MAX_RESOLUTION
from wherewhat.data.options import Options
from wherewhat.errors import SettingsError, require_known
from wherewhat.sizes import Resolution, ResolutionLike, height_width

Fit = Literal["crop", "pad", "stretch"]
Recipe = Literal["none", "celeba", "halves"]
LAYOUTS = ("nhw", "nhwc", "nchw")

ValueRange = str | Sequence[float]


class Preprocessing(BaseModel):
    """What was done to a data set's pictures. A model keeps it, to read new ones the same way."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    resolution: Resolution
    channels: int
    fit: Fit = "crop"
    background: str = "white"
    recipe: Recipe = "none"
    value_range: tuple[float, float] | None = Field(default=None, exclude=True)
    """Black and white in a deep picture. A model file holds it among its provenance."""

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, in Pillow's order."""
        height, width = height_width(self.resolution)
        return width, height

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_resolution(self.resolution)
        _check_channels(self.channels)
        parse_colour(self.background)
        return self


@dataclass(frozen=True)
class Request:
    """What the caller asked for. None leaves a choice to the source."""

    resolution: ResolutionLike | None = None
    channels: int | None = None
    fit: str = "crop"
    background: str = "white"
    recipe: str = "none"
    layout: str | None = None
    value_range: ValueRange | None = None
    strict: bool = False
    largest: int = MAX_RESOLUTION  # bounds the source's own size
    options: Options = field(default_factory=Options)
    model_range: tuple[float, float] | None = None  # the value range that a model was trained with

    @classmethod
    def among(cls, arguments: Mapping[str, Any], **more: Any) -> Self:
        """From the `locals()` of a function that takes these by name, and ends in `**options`."""
        own = {f.name: arguments[f.name] for f in fields(cls) if f.name in arguments}
        own["options"] = Options.of(arguments["options"])
        return cls(**own | more)

    @property
    def deep_range(self) -> ValueRange | None:
        """Black and white in a picture file with more than 8 bits a sample."""
        return self.model_range if self.value_range is None else self.value_range

    def __post_init__(self) -> None:
        if self.resolution is not None:
            _check_resolution(self.resolution)
        if self.channels is not None:
            _check_channels(self.channels)
        require_known("fit", self.fit, get_args(Fit))
        require_known("recipe", self.recipe, get_args(Recipe))
        if self.layout is not None:
            require_known("layout", str(self.layout).lower(), LAYOUTS)
        parse_colour(self.background)
        if self.value_range is not None:
            parse_value_range(self.value_range)

    @property
    def read_options(self) -> dict[str, Any]:
        """The options that were given to settle how an array is read, as JSON would hold them."""
        options: dict[str, Any] = {}
        if self.layout is not None:
            options["layout"] = self.layout
        if isinstance(self.value_range, str):
            options["value_range"] = self.value_range
        elif self.value_range is not None:
            options["value_range"] = list(parse_value_range(self.value_range))
        return options

    def resolve(self, own_resolution: int | str, own_channels: int) -> Preprocessing:
        if isinstance(own_resolution, int):
            own_resolution = min(own_resolution, self.largest)
        return Preprocessing.model_validate(
            {
                "resolution": self.resolution or own_resolution,
                "channels": self.channels or own_channels,
                "fit": self.fit,
                "background": self.background,
                "recipe": self.recipe,
            }
        )


def parse_colour(colour: str) -> tuple[int, int, int]:
    try:
        red, green, blue = ImageColor.getrgb(str(colour))[:3]
    except ValueError:
        raise SettingsError(
            f"Unknown background colour {colour!r}. Give a name such as black, or '#rrggbb'."
        ) from None
    return red, green, blue


def parse_value_range(value_range: ValueRange) -> tuple[float, float]:
    """The values of black and white, from "LOW,HIGH", "LOW..HIGH" or a pair."""
    ends = (
        value_range.replace("..", ",").split(",") if isinstance(value_range, str) else value_range
    )
    try:
        low, high = (float(end) for end in ends)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise SettingsError(
            f"The value range {value_range!r} is not LOW,HIGH. "
            "Give the values of black and white, such as 0,255."
        )
    return low, high


def _check_resolution(resolution: ResolutionLike) -> None:
    with suppress(SettingsError):
        if max(height_width(resolution)) <= MAX_RESOLUTION:
            return
    raise SettingsError(
        f"The resolution must be a whole number from 1 to {MAX_RESOLUTION}, or two as "
        f"WIDTHxHEIGHT, such as 128x96, not {resolution!r}."
    )


def _check_channels(channels: int) -> None:
    if channels not in (1, 3):
        raise SettingsError(f"channels must be 1 (grey) or 3 (RGB), not {channels!r}.")
