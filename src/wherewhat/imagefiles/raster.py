"""What every decoder gives: images at their own depth, and the 8-bit sRGB view for a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from PIL import Image, ImageColor

from wherewhat.errors import DataError
from wherewhat.imagefiles.intensity import (
    Extent,
    Range,
    as_type,
    extent_of,
    find_range,
    opaque_value,
    range_for,
    to_bytes,
)
from wherewhat.imagefiles.profiles import to_srgb

Space = Literal["grey", "rgb", "cmyk", "channels"]

MAX_PICTURE_PIXELS = 250_000_000  # the largest phone cameras give 200 million

_COMMANDS = "(for train, edit, data info and data import)"
_COLOURS = {"grey": 1, "rgb": 3, "cmyk": 4}
# A photo editor's floats leave a few highlights above white.
_HIGHLIGHT, _BRIGHTEST_HIGHLIGHT, _HIGHLIGHTS_SHARE = 1.05, 20, 0.05


class ChannelError(DataError):
    """The file is sound, but the user has to say which of its channels a model gets."""


@dataclass(frozen=True)
class Raster:
    values: np.ndarray
    """H×W×C, upright: the channels, then alpha if there is one."""
    space: Space
    """With "channels", each is a measurement of its own, such as one stain."""
    has_alpha: bool = False
    profile: bytes | None = None
    value_range: Range | None = (0, 255)
    """Black and white. None where the file leaves that open, until `scaled` settles it."""
    full_scale: float | None = None
    """White, if the file hints at it with a bit depth or a colour profile."""

    @property
    def channels(self) -> int:
        """Without alpha."""
        return self.values.shape[2] - self.has_alpha

    @property
    def size(self) -> tuple[int, int]:
        return self.values.shape[1], self.values.shape[0]

    def shown_channels(self, chosen: Sequence[int] | None) -> list[int]:
        """Those that a model gets: the chosen ones, or else all that make up the colours."""
        if self.space == "cmyk" or (chosen is None and self.space in _COLOURS):
            return list(range(_COLOURS[self.space]))
        return choose_channels(self.channels, chosen)

    def check_channels(self, chosen: Sequence[int] | None, most: int) -> None:
        """Colours can be mixed into grey for a model with one channel, but stains cannot."""
        if len(self.shown_channels(chosen)) > most and self.space == "channels" and not chosen:
            raise ChannelError(
                f"it has {self.channels} channels, and the model takes one. Choose it by number, "
                f"from 0, as in --use-channels 0 {_COMMANDS}"
            )

    def extent(self, chosen: Sequence[int] | None = None) -> Extent:
        """What this image adds to the search for its set's intensity scale."""
        values = self.values[..., self.shown_channels(chosen)]
        extent = extent_of(values[None])
        is_photograph = self.space == "rgb" and extent.has_floats and extent.low > -0.05
        has_highlights = is_photograph and _HIGHLIGHT < extent.high < _BRIGHTEST_HIGHLIGHT
        if has_highlights and np.mean(values > _HIGHLIGHT) < _HIGHLIGHTS_SHARE:
            return replace(extent, high=1)
        if self.full_scale and extent.high < _BRIGHTEST_HIGHLIGHT * self.full_scale:
            return replace(extent, high=self.full_scale, most=self.full_scale)
        return extent

    def scaled(self, value_range: Range | None, chosen: Sequence[int] | None = None) -> Self:
        """On the intensity scale of its set, or without one, on a scale found from it alone."""
        if self.value_range is not None:
            return self
        value_range = value_range or find_range([self.extent(chosen)])
        return replace(self, value_range=range_for(self.values[..., : self.channels], value_range))

    def shown(self, chosen: Sequence[int] | None = None) -> Self:
        """The shown channels of a scaled image as grey or colour. Two become red and green."""
        shown = self.shown_channels(chosen)
        if self.space != "channels" and shown == list(range(self.channels)):
            return self
        assert self.value_range
        values = self.values[..., shown + [-1] * self.has_alpha]
        if len(shown) == 2:
            black = as_type(np.array(self.value_range[:1], float), values.dtype)
            values = np.insert(values, 2, black, axis=-1)
        if self.space != "channels" and shown == self.shown_channels(None):
            return replace(self, values=values)
        return replace(self, values=values, space="rgb" if shown[1:] else "grey", profile=None)

    def with_shown(self, values: np.ndarray, chosen: Sequence[int] | None = None) -> Self:
        """With new values for those of `shown`. The other channels stay as they are."""
        shown = self.shown_channels(chosen)
        if values.shape == self.values.shape and shown == list(range(self.channels)):
            return replace(self, values=values)
        merged = self.values.copy()
        merged[..., shown] = values[..., : len(shown)]
        if self.has_alpha:
            merged[..., -1] = values[..., -1]
        return replace(self, values=merged)

    def at_depth(self, dtype: type[np.unsignedinteger]) -> Self:
        """A scaled image with black at 0, and white at the type's greatest value."""
        assert self.value_range
        (low, high), white = self.value_range, np.iinfo(dtype).max
        if self.values.dtype == dtype and (low, high) == (0, white):
            return self

        def stretched(values: np.ndarray, low: float, high: float) -> np.ndarray:
            if dtype is np.uint8:
                return to_bytes(values, low, high)
            return as_type((values.astype(np.float32) - low) * (white / (high - low)), dtype)

        values = stretched(self.values[..., : self.channels], low, high)
        if self.has_alpha:
            alpha = stretched(self.values[..., -1:], 0, opaque_value(self.values.dtype))
            values = np.concatenate([values, alpha], axis=-1)
        return replace(self, values=values, value_range=(0, white))

    def as_picture(self) -> Image.Image:
        """A shown image in 8 bits, with its alpha, and in its own colour space."""
        values = np.ascontiguousarray(self.at_depth(np.uint8).values)
        mode = "CMYK" if self.space == "cmyk" else ("L", "LA", "RGB", "RGBA")[values.shape[2] - 1]
        return Image.frombytes(mode, self.size, values.data)

    def in_srgb(self, background: str) -> Image.Image:
        """A shown image in 8 bits of sRGB, in mode L or RGB, and opaque on the background."""
        picture = self.as_picture()
        colours = picture.convert(picture.mode[:-1]) if self.has_alpha else picture
        if self.profile and (transform := to_srgb(self.profile, colours.mode)):
            converted = transform.apply(colours)
            colours = converted.convert("L") if colours.mode == "L" else converted
        if colours.mode == "CMYK":
            colours = colours.convert("RGB")
        if not self.has_alpha or (alpha := picture.getchannel("A")).getextrema() == (255, 255):
            return colours
        flat = backdrop(colours.mode, colours.size, background)
        flat.paste(colours, mask=alpha)
        return flat


class ImageFile(ABC):
    """A file whose header has been read. Its attributes describe the first page."""

    format: str
    """As Pillow names it."""
    size: tuple[int, int]
    """Width and height as stored, which the orientation may yet swap."""
    mode: str
    """For people to read, such as "RGB" or "5 channels uint16"."""
    is_grey: bool
    is_deep: bool
    """Whether any page leaves it to its set which values are black and white."""
    pages: int = 1
    """The images in a TIFF stack. Channels do not count."""
    channel_planes: int = 1
    """Over how many of a TIFF's planes the channels are spread."""
    is_animated: bool = False
    """Whether there are further frames, which are not read."""

    @abstractmethod
    def read(self, page: int = 0, least_side: int | None = None) -> Raster:
        """Decode a page. With `least_side`, a JPEG may come smaller, which is much faster."""

    def stack_range(self, given: Range | None, chosen: Sequence[int] | None) -> Range | None:
        """The scale for `Raster.scaled`. Without a given one, a stack is a set of its own."""
        return find_range(self.extents(chosen)) if given is None and self.pages > 1 else given

    def extents(self, chosen: Sequence[int] | None) -> Iterator[Extent]:
        """For `find_range`: one for each page that has no scale of its own."""
        for page in range(self.pages if self.is_deep else 0):
            if (raster := self.read(page)).value_range is None:
                yield raster.extent(chosen)


def choose_channels(count: int, chosen: Sequence[int] | None) -> list[int]:
    """Which of `count` channels a model gets. An image with just so many is taken whole."""
    if chosen is None and count > 3:
        raise ChannelError(
            f"it has {count} channels, and a model takes at most 3. Choose them by number, from "
            f"0, as in --use-channels 0,1,2 {_COMMANDS}"
        )
    if chosen is not None and max(chosen) < count:
        return list(chosen)
    if chosen is None or count in (1, len(chosen)):
        return list(range(count))
    raise ChannelError(
        f"it has {count} channels, numbered from 0, but --use-channels asks for {max(chosen)}"
    )


def backdrop(mode: str, size: tuple[int, int], colour: str) -> Image.Image:
    """A plain picture to paste one of `mode` on. It is grey only if that and the colour are."""
    rgb = ImageColor.getrgb(colour)[:3]
    if mode in ("L", "LA") and len(set(rgb)) == 1:
        return Image.new("L", size, rgb[0])
    return Image.new("RGB", size, rgb)


def is_turned(orientation: Any) -> bool:
    """Whether an EXIF orientation swaps width and height."""
    return orientation in (5, 6, 7, 8)


def upright(values: np.ndarray, orientation: Any) -> np.ndarray:
    if is_turned(orientation):
        values = values.swapaxes(0, 1)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return values[::down, ::across]


def check_picture_size(width: int, height: int, subject: str) -> None:
    if width * height > MAX_PICTURE_PIXELS:
        raise DataError(
            f"{subject} {width}×{height} pixels, past the limit of "
            f"{MAX_PICTURE_PIXELS // 10**6} million. Scale down first."
        )
