"""Tiles laid out as one picture, and pictures as the bytes of a file."""

import io
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from wherewhat.data.fitting import as_picture
from wherewhat.visualization import fonts

# A mid grey sets off dark and light tiles alike.
_BACKGROUND = (96, 100, 108)
_INK = (255, 255, 255)
_GAP = 2
_SMALLEST_SHOWN = 64
_FONT_SIZE = 13
_LONGEST_LABEL = 24


def readable_scale(tiles: np.ndarray) -> int:
    """The whole-number enlargement that brings small tiles to at least 64 px."""
    return -(-_SMALLEST_SHOWN // max(tiles.shape[-3:-1]))


def in_rows(tiles: np.ndarray, columns: int) -> list[np.ndarray]:
    return [tiles[start : start + columns] for start in range(0, len(tiles), columns)]


def sheet(
    rows: Sequence[np.ndarray] | np.ndarray,
    scale: int | None = None,
    *,
    row_labels: Sequence[str] = (),
    column_labels: Sequence[str] = (),
) -> Image.Image:
    """Rows of tiles with thin gaps, each pixel repeated `scale` times. The last may be short.

    By default the tiles are brought to a readable size.
    """
    scale = scale or readable_scale(rows[0])
    height, width = (side * scale for side in rows[0].shape[1:3])
    row_labels = [_fitted(label, _LONGEST_LABEL * _FONT_SIZE / 2) for label in row_labels]
    left = max((round(_length(label)) + _FONT_SIZE for label in row_labels), default=_GAP)
    top = _FONT_SIZE * 7 // 4 if column_labels else _GAP
    size = (left + len(rows[0]) * (width + _GAP), top + len(rows) * (height + _GAP))
    page = Image.new("RGB", size, _BACKGROUND)
    for row, tiles in enumerate(rows):
        for column, tile in enumerate(tiles):
            enlarged = as_picture(tile).resize((width, height), Image.Resampling.NEAREST)
            page.paste(enlarged, (left + column * (width + _GAP), top + row * (height + _GAP)))
    draw = ImageDraw.Draw(page)
    for row, label in enumerate(row_labels):
        middle = top + row * (height + _GAP) + height / 2
        _write(draw, _FONT_SIZE / 2, middle, label)
    for column, label in enumerate(column_labels):
        middle = left + column * (width + _GAP) + width / 2
        label = _fitted(label, width)
        _write(draw, middle - _length(label) / 2, top / 2, label)
    return page


@cache
def _font(file: Path) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, _FONT_SIZE)


def _length(label: str) -> float:
    return sum(_font(file).getlength(part) for file, part in fonts.runs(label))


def _write(draw: ImageDraw.ImageDraw, left: float, middle: float, label: str) -> None:
    baseline = round(middle + _FONT_SIZE / 3)
    for file, part in fonts.runs(label):
        draw.text((left, baseline), part, _INK, _font(file), anchor="ls")
        left += _font(file).getlength(part)


def _fitted(label: str, width: float) -> str:
    """The label on one line, cut short until it is no wider than `width`."""
    label = " ".join(label.split())[: 4 * _LONGEST_LABEL]
    while len(label) > 2 and _length(label) > width:
        label = label[:-2] + "…"
    return label


def there_and_back(frames: Sequence[Image.Image]) -> list[Image.Image]:
    return [*frames, *frames[-2:0:-1]]


def image_bytes(image: Image.Image, kind: str = "png", **options: Any) -> bytes:
    """The content of a file of this format, written with Pillow's `options`."""
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def animation_bytes(frames: Sequence[Image.Image], seconds: float, kind: str = "gif") -> bytes:
    """An endless loop of about `seconds`, as a "gif" or a lossy "webp"."""
    # Browsers slow down frames shorter than 20 ms.
    milliseconds = max(round(100 * seconds / len(frames)), 2) * 10
    options: dict[str, Any] = {"duration": milliseconds, "loop": 0}
    if kind == "gif" and frames[0].mode == "RGB":
        frames = _with_one_palette(frames)
        options["palette"] = frames[0].getpalette()  # stored once, not with every frame
    return image_bytes(frames[0], kind, save_all=True, append_images=frames[1:], **options)


def _with_one_palette(frames: Sequence[Image.Image]) -> list[Image.Image]:
    """A palette per frame would make still regions flicker, as though the code changed them."""
    some = frames[:: max(len(frames) // 8, 1)]
    palette = Image.fromarray(np.concatenate([np.asarray(frame) for frame in some])).quantize()
    return [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
