"""How a source's pictures are brought to one size."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, get_args

from PIL import ImageColor
from pydantic import BaseModel, ConfigDict, model_validator

from wherewhat.data.cropping import UNCROPPED, Crop, CropLike, parse_crop
from wherewhat.data.limits import MAX_RESOLUTION
from wherewhat.data.options import DataOptions, Options
from wherewhat.errors import SettingsError, require_known
from wherewhat.keywords import spelling_out
from wherewhat.sizes import Resolution, ResolutionLike, width_height

Fit = Literal["crop", "pad", "stretch"]
Recipe = Literal["none", "celeba", "halves"]
LAYOUTS = ("nhw", "nhwc", "nchw")

ValueRange = str | Sequence[float]
ChannelChoice = str | int | Sequence[int]


class Preprocessing(BaseModel):
    """What was done to a data set's pictures. A model keeps it, to read new ones the same way."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    resolution: Resolution
    channels: int
    fit: Fit = "crop"
    background: str = "white"
    recipe: Recipe = "none"
    crop: Crop = UNCROPPED
    """The part that is kept, after the recipe and before `fit`."""
    use_channels: tuple[int, ...] | None = None
    """Which of a file's channels become grey, or red, green and blue."""
    value_range: tuple[float, float] | None = None
    """Black and white in all but 8-bit pictures: as given, or as found from the whole set."""

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, in Pillow's order."""
        return width_height(self.resolution)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check(self)
        return self


class ReadOptions(DataOptions, total=False):
    """The keyword arguments of `open_dataset`, which says what each means."""

    crop: CropLike
    channels: int | None
    background: str
    recipe: str
    use_channels: ChannelChoice | None
    layout: str | None
    value_range: ValueRange | None
    strict: bool


@dataclass(frozen=True)
class Request:
    """What the caller asked for. None leaves a choice to the source."""

    resolution: ResolutionLike | None = None
    fit: str = "crop"
    crop: str = UNCROPPED
    channels: int | None = None
    background: str = "white"
    recipe: str = "none"
    use_channels: tuple[int, ...] | None = None
    layout: str | None = None
    value_range: ValueRange | None = None
    strict: bool = False
    largest: int = MAX_RESOLUTION  # bounds the source's own size
    options: Options = field(default_factory=Options)
    model_range: tuple[float, float] | None = None  # the value range that a model was trained with
    first_release: bool = False  # read as version 0.1 did, for a run that began with it

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any], **more: Any) -> Self:
        """From settings that are named like the arguments of `open_dataset`. Others are ignored."""
        own = {f.name: settings[f.name] for f in fields(cls) if f.name in settings} | more
        own["crop"] = parse_crop(own.get("crop", UNCROPPED))
        own["use_channels"] = parse_channel_choice(own.get("use_channels"))
        return cls(**own, options=Options.of(settings))

    def __post_init__(self) -> None:
        _check(self)
        require_known("fit", self.fit, get_args(Fit))
        require_known("recipe", self.recipe, get_args(Recipe))
        if self.layout is not None:
            require_known("layout", str(self.layout).lower(), LAYOUTS)

    @property
    def given_range(self) -> tuple[float, float] | None:
        return None if self.value_range is None else parse_value_range(self.value_range)

    @property
    def read_options(self) -> dict[str, Any]:
        """The options that were given to settle how an array is read, as JSON would hold them."""
        ends = (
            self.value_range if isinstance(self.value_range, str) else list(self.given_range or ())
        )
        options = {"layout": self.layout, "value_range": ends}
        return {name: value for name, value in options.items() if value}

    def resolve(
        self,
        own_resolution: int | str,
        own_channels: int,
        value_range: tuple[float, float] | None = None,
    ) -> Preprocessing:
        """With what was left to the source. `value_range` is the one that its reader used."""
        if isinstance(own_resolution, int):
            own_resolution = min(own_resolution, self.largest)
        settings = {name: getattr(self, name) for name in Preprocessing.model_fields}
        settings["resolution"] = self.resolution or own_resolution
        settings["channels"] = self.channels or own_channels
        settings["value_range"] = value_range
        return Preprocessing(**settings)


takes_read_options = spelling_out(ReadOptions, defaults=Request)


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


def parse_channel_choice(choice: ChannelChoice | None) -> tuple[int, ...] | None:
    """One to three different channels, from "0,2,3", a number or a list."""
    if choice is None:
        return None
    items = choice if isinstance(choice, list | tuple | range) else str(choice).split(",")
    texts = [str(item).strip() for item in items]
    numbers = tuple(int(text) for text in texts if text.isdecimal() and len(text) < 9)
    if not 1 <= len(texts) <= 3 or len(set(numbers)) < len(texts):
        raise SettingsError(
            f"--use-channels takes one to three different channels, numbered from 0, such as "
            f"0,2,3, not {choice!r}."
        )
    return numbers


def _check(settings: Preprocessing | Request) -> None:
    if settings.resolution is not None and not _is_allowed(settings.resolution):
        raise SettingsError(
            f"The resolution must be a whole number from 1 to {MAX_RESOLUTION}, or two as "
            f"WIDTHxHEIGHT, such as 128x96, not {settings.resolution!r}."
        )
    if settings.channels not in (None, 1, 3):
        raise SettingsError(f"channels must be 1 (grey) or 3 (RGB), not {settings.channels!r}.")
    parse_colour(settings.background)
    parse_channel_choice(settings.use_channels)
    if settings.value_range is not None:
        parse_value_range(settings.value_range)


def _is_allowed(resolution: ResolutionLike) -> bool:
    try:
        return max(width_height(resolution)) <= MAX_RESOLUTION
    except SettingsError:
        return False
