"""The part of each picture that `--crop` keeps."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator

from wherewhat.errors import DataError, SettingsError

Size = tuple[int, int]  # width, height
Box = tuple[int, int, int, int]  # left, top, right, bottom
CropLike = float | str | Sequence[float]

UNCROPPED = "1"
AROUND_SUBJECT = "subject:"

_SMALLEST_SHARE = 0.001
_LARGEST_EDGE = 999_999


def parse_crop(crop: Any) -> str:
    """The one spelling of a crop: "0.5", "23,49,155,181", "0,0.1,1,0.6" or "subject:0.4"."""
    text = ",".join(map(str, crop)) if isinstance(crop, list | tuple) else str(crop).strip()
    prefix = AROUND_SUBJECT if text.startswith(AROUND_SUBJECT) else ""
    try:
        numbers = _numbers(text)
    except ValueError:
        numbers = ()
    if len(numbers) == 1 and _SMALLEST_SHARE <= numbers[0] <= 1:
        return f"{prefix}{numbers[0]:g}"
    if len(numbers) != 4 or prefix:
        raise SettingsError(
            f"--crop takes the middle share of each side, from {_SMALLEST_SHARE} to 1, such as "
            f"0.5; a box LEFT,TOP,RIGHT,BOTTOM; or a share around the subject, such as "
            f"subject:0.4. It cannot be {crop!r}."
        )
    left, top, right, bottom = numbers
    inside = all(0 <= edge <= _LARGEST_EDGE for edge in numbers)
    if not inside or min(right - left, bottom - top) < _SMALLEST_SHARE:
        raise SettingsError(
            f"--crop {text} is no box. Give its left, top, right and bottom edges, counted from "
            "the top left corner, not a width and a height."
        )
    if max(numbers) > 1 and any(edge % 1 for edge in numbers):
        raise SettingsError(
            f"--crop {text} mixes shares and pixels. Give four shares from 0 to 1, "
            "or four whole numbers of pixels."
        )
    return UNCROPPED if numbers == (0, 0, 1, 1) else ",".join(f"{abs(e):g}" for e in numbers)


Crop = Annotated[str, BeforeValidator(parse_crop)]


def is_in_pixels(crop: str) -> bool:
    return max(_numbers(crop)) > 1


def crop_box(size: Size, crop: str, subject: tuple[float, float] = (0.5, 0.5)) -> Box:
    """What a crop keeps of a picture. `subject` is that one's centre, in shares of the picture."""
    width, height = size
    if crop.startswith(AROUND_SUBJECT):
        side = max(round(_numbers(crop)[0] * min(size)), 1)
        left = min(max(round(subject[0] * width - side / 2), 0), width - side)
        top = min(max(round(subject[1] * height - side / 2), 0), height - side)
        return left, top, left + side, top + side
    if is_in_pixels(crop):
        return _inside(crop, size)
    x0, y0, x1, y1 = _edges(crop)
    left, right = _in_pixels(x0, x1, width)
    top, bottom = _in_pixels(y0, y1, height)
    return left, top, right, bottom


def cropped_size(size: Size, crop: str) -> Size:
    """The same for every picture of this size. A box in pixels is taken to lie inside it."""
    left, top, right, bottom = (
        map(int, _edges(crop)) if is_in_pixels(crop) else crop_box(size, crop)
    )
    return min(right - left, size[0]), min(bottom - top, size[1])


def in_shares(box: Sequence[float], size: Sequence[float]) -> str:
    """The crop that keeps this box of a picture, at whatever scale the picture comes."""
    return parse_crop([round(edge / size[at % 2], 4) for at, edge in enumerate(box)])


def side_before_crop(side: int, crop: str) -> int | None:
    """The side that a picture needs for the crop to keep `side`. None if it must not shrink."""
    if is_in_pixels(crop):
        return None
    left, top, right, bottom = _edges(crop)
    return math.ceil(side / min(right - left, bottom - top))


def _numbers(crop: str) -> tuple[float, ...]:
    return tuple(map(float, crop.removeprefix(AROUND_SUBJECT).split(",")))


def _edges(crop: str) -> tuple[float, ...]:
    numbers = _numbers(crop)
    if len(numbers) == 4:
        return numbers
    margin = (1 - numbers[0]) / 2
    return margin, margin, 1 - margin, 1 - margin


def _in_pixels(start: float, end: float, side: int) -> tuple[int, int]:
    length = max(round((end - start) * side), 1)
    first = min(round(start * side), side - length)
    return first, first + length


def _inside(crop: str, size: Size) -> Box:
    left, top, right, bottom = map(int, _numbers(crop))
    width, height = size
    columns = max(min(right, width) - left, 0)
    rows = max(min(bottom, height) - top, 0)
    if 2 * columns * rows < (right - left) * (bottom - top):
        raise DataError(f"Most of --crop {crop} lies outside a picture of {width}×{height} px.")
    return left, top, left + columns, top + rows
