"""Tiles, animations and maps as data URIs, so that the page needs no other file."""

import base64

import matplotlib
import numpy as np
import torch
from PIL import Image

from wherewhat.visualization import sheets, tiles

LARGEST_TILE = 160
# Above this size single pixels no longer show, and lossless files would make the page huge.
LARGEST_EXACT_TILE = 64


def still_uri(tile: np.ndarray, lossy: bool = False) -> str:
    kind = "png" if _is_exact(tile) and not lossy else "webp"
    return _uri(kind, sheets.still_bytes(sheets.as_image(tile), kind))


def animation_uri(frames: np.ndarray, lossy: bool = False) -> str:
    kind = "gif" if _is_exact(frames[0]) and not lossy else "webp"
    loop = sheets.there_and_back([sheets.as_image(frame) for frame in frames])
    return _uri(kind, sheets.animation_bytes(loop, seconds=2.6, kind=kind))


def heat_uri(
    values: np.ndarray, backdrop: np.ndarray, lossy: bool = False, largest: int = LARGEST_TILE
) -> str:
    """An H×W map scaled to its own peak, with a faint h×w×C `backdrop` in [0, 1] as landmarks."""
    scaled = torch.as_tensor(values / max(values.max(), 1e-12))
    levels = tiles.as_tiles(scaled[None, None], largest)[0, ..., 0]
    grey = Image.fromarray(backdrop.mean(axis=-1, dtype=np.float32)).resize(levels.shape[::-1])
    # The last, palest colours would turn muddy over the backdrop.
    colours = matplotlib.colormaps["inferno"](levels * (0.87 / 255))[..., :3]
    blend = 0.85 * colours + 0.15 * np.asarray(grey).clip(0, 1)[..., None]
    return still_uri((blend * 255).round().astype(np.uint8), lossy)


def _is_exact(tile: np.ndarray) -> bool:
    return max(tile.shape[:2]) <= LARGEST_EXACT_TILE


def _uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
