"""The pictures that the page asks for, as the bytes of a file. `codes` holds d values."""

import matplotlib
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wherewhat.data.fitting import as_picture
from wherewhat.explorer.requests import TwoCodes
from wherewhat.metrics.batches import generated_side
from wherewhat.model.controls import direction
from wherewhat.model.names import resolve_codes
from wherewhat.protocols import CodeModel
from wherewhat.sliders.survey import LARGEST_PREVIEW, TAUGHT_SHOWN_LIMIT
from wherewhat.visualization import inline, sheets, tiles

_SMALLEST_SAVED = 256
_SMALLEST_LABELLED = 128
_LARGEST_CHEAP = 128
_GIF_STEPS = 25
_MOST_OPACITY = 0.7


def picture(model: CodeModel, codes: Tensor, saved: bool) -> bytes:
    tile = tiles.generate_tiles(model, codes)
    return sheets.image_bytes(_enlarged(tile)) if saved else _quick_png(as_picture(tile))


def previews(images: Tensor) -> list[str]:
    """A data URL for each of N×C×H×W images."""
    files = (_quick_png(as_picture(tile)) for tile in tiles.as_tiles(images, LARGEST_PREVIEW))
    return [inline.data_uri("image/png", file) for file in files]


def motion(model: CodeModel, codes: Tensor, control: int | str) -> Tensor:
    """steps×d: a code, or a taught control, from one end to the other."""
    if isinstance(control, str) and control in model.controls:
        amounts = torch.linspace(-TAUGHT_SHOWN_LIMIT, TAUGHT_SHOWN_LIMIT, _GIF_STEPS)
        return codes + amounts[:, None] * direction(model, control)
    return _path(model, codes, resolve_codes(model, control)[0], _GIF_STEPS)


def animation(frames: np.ndarray) -> bytes:
    """A GIF of the tiles, there and back."""
    return sheets.animation_bytes(sheets.there_and_back([*map(_enlarged, frames)]), seconds=3)


def quick_file(image: Image.Image) -> tuple[bytes, str]:
    """With its media type. A large photograph packs ten times as fast into a JPEG."""
    if image.has_transparency_data or max(image.size) <= _SMALLEST_SAVED:
        return _quick_png(image), "image/png"
    return sheets.image_bytes(image, "jpeg", quality=92, subsampling=0), "image/jpeg"


def mask_overlay(model: CodeModel, codes: Tensor, code: int) -> bytes:
    """Where the model lets the code act in this picture."""
    return _heat(model.masks(codes[None])[0, code].numpy())


def change_overlay(model: CodeModel, codes: Tensor, code: int) -> bytes:
    """Each pixel's standard deviation while the code alone crosses its range."""
    steps = 17 if generated_side(model) <= _LARGEST_CHEAP else 5
    frames = tiles.generate_tiles(model, _path(model, codes, code, steps))
    return _heat(np.sqrt(frames.var(axis=0, dtype=np.float32).mean(axis=-1)))


def grid_steps(model: CodeModel) -> int:
    return 7 if generated_side(model) <= _LARGEST_CHEAP else 5


def grid(model: CodeModel, codes: Tensor, asked: TwoCodes) -> bytes:
    """One code from left to right and another from top to bottom. A saved grid has labels."""
    across, down, offsets = asked.across, asked.down, asked.offsets
    limit, steps = tiles.shown_limit(model), grid_steps(model)
    values = torch.linspace(-limit, limit, steps)
    points = codes.repeat(steps, steps, 1)
    points[:, :, across], points[:, :, down] = values + offsets[0], values[:, None] + offsets[1]
    cells = tiles.generate_tiles(model, points, None if asked.saved else inline.LARGEST_TILE)
    if not asked.saved:
        return _quick_png(sheets.sheet(cells))

    def labels(code: int) -> list[str]:
        """The value first, since a long label is cut short."""
        name = tiles.code_title(model, code) or f"code {code}"
        return [f"{value:+.1f} {name}" for value in values.round(decimals=6) + 0]

    scale = -(-_SMALLEST_LABELLED // cells.shape[3])
    page = sheets.sheet(cells, scale, column_labels=labels(across), row_labels=labels(down))
    return sheets.image_bytes(page)


def _path(model: CodeModel, codes: Tensor, code: int, steps: int) -> Tensor:
    return tiles.traversal_codes(codes[None], [code], steps, tiles.shown_limit(model))[0, 0]


def _enlarged(tile: np.ndarray) -> Image.Image:
    scale = -(-_SMALLEST_SAVED // max(tile.shape[:2]))
    return as_picture(tile.repeat(scale, axis=0).repeat(scale, axis=1))


def _heat(values: np.ndarray) -> bytes:
    """An H×W map scaled to its own peak, in the report's colours; clear where it is 0."""
    levels = np.nan_to_num(values / max(values.max(), 1e-12))
    colours = matplotlib.colormaps["inferno"](0.87 * levels)
    colours[..., 3] = _MOST_OPACITY * np.sqrt(levels)
    return _quick_png(Image.fromarray((colours * 255).round().astype(np.uint8)))


def _quick_png(image: Image.Image) -> bytes:
    """Hardly compressed: on one machine, packing takes longer than sending."""
    return sheets.image_bytes(image, compress_level=1)
