"""A picture size: a number of pixels for a square, else the text "WIDTHxHEIGHT"."""

import re
from numbers import Real
from typing import Annotated, Any

from pydantic import BeforeValidator

from wherewhat.errors import SettingsError

_TEXT = re.compile(r"\s*([0-9]{1,9})\s*(?:[xX×]\s*([0-9]{1,9})\s*)?")

ResolutionLike = int | str | tuple[int, int]


def parse_resolution(value: Any) -> int | str:
    """The one spelling of a size: 64 for 64, "64" or "64x64"; "128x96" for that or (128, 96)."""
    width, height = width_height(value)
    return width if width == height else f"{width}x{height}"


def height_width(resolution: Any) -> tuple[int, int]:
    """The sides in the order of a tensor's axes: (96, 128) for "128x96"."""
    width, height = width_height(resolution)
    return height, width


def width_height(resolution: Any) -> tuple[int, int]:
    """The sides in Pillow's order."""
    if isinstance(resolution, str) and (match := _TEXT.fullmatch(resolution)):
        sides = [int(match[1]), int(match[2] or match[1])]
    elif isinstance(resolution, tuple | list):
        sides = list(resolution)
    else:
        sides = [resolution, resolution]
    if len(sides) != 2 or not all(_is_side(side) for side in sides):
        raise SettingsError(
            "The resolution must be a whole number of pixels, such as 64, or WIDTHxHEIGHT, "
            f"such as 128x96, not {resolution!r}."
        )
    return int(sides[0]), int(sides[1])


def pixel_count(resolution: ResolutionLike) -> int:
    height, width = height_width(resolution)
    return height * width


def size_text(resolution: ResolutionLike) -> str:
    """For messages: "64 px", or "128×96 px"."""
    height, width = height_width(resolution)
    return f"{width} px" if width == height else f"{width}×{height} px"


def _is_side(side: Any) -> bool:
    number = isinstance(side, Real) and not isinstance(side, bool)
    return number and side >= 1 and side % 1 == 0


Resolution = Annotated[int | str, BeforeValidator(parse_resolution)]
