"""Tiles, animations and maps as data URIs, so that the page needs no other file."""

import base64

import matplotlib
import numpy as np
import torch
from PIL import Image

from wherewhat.data.fitting import as_picture
from wherewhat.visualization import sheets, tiles

LARGEST_TILE = 160
# Above this size single pixels no longer show, and lossless files would make the page huge.
LARGEST_EXACT_TILE = 64
# Blue and orange, which every kind of colour vision tells apart. page.css repeats them.
_LOWER, _HIGHER = np.array([30, 120, 255]), np.array([255, 110, 0])


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def still_uri(tile: np.ndarray, lossy: bool = False) -> str:
    """A PNG, or a WebP if it is large or may be `lossy`."""
    kind = "webp" if lossy or max(tile.shape[:2]) > LARGEST_EXACT_TILE else "png"
    return data_uri(f"image/{kind}", sheets.image_bytes(as_picture(tile), kind, quality=85))


def still_uris(some: np.ndarray, lossy: bool = False) -> list[str]:
    return [still_uri(tile, lossy) for tile in some]


def animation_uri(frames: np.ndarray, lossy: bool = False) -> str:
    """The frames there and back: a GIF, or a WebP if they are large or may be `lossy`."""
    kind = "webp" if lossy or max(frames.shape[1:3]) > LARGEST_EXACT_TILE else "gif"
    loop = sheets.there_and_back([as_picture(frame) for frame in frames])
    return data_uri(f"image/{kind}", sheets.animation_bytes(loop, seconds=2.6, kind=kind))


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


def attribution_uris(pictures: np.ndarray, maps: torch.Tensor) -> list[str]:
    """N×h×w×C tiles in grey, under their signed N×H×W maps. All share one scale."""
    small = torch.nn.functional.adaptive_avg_pool2d(maps[:, None], pictures.shape[1:3])
    signed = small[:, 0, ..., None].numpy(force=True)
    opacity = 0.85 * (np.abs(signed) / max(np.quantile(np.abs(signed), 0.995), 1e-12)).clip(max=1)
    grey = 40 + 0.7 * pictures.mean(3, keepdims=True)
    blend = grey * (1 - opacity) + np.where(signed > 0, _HIGHER, _LOWER) * opacity
    return still_uris(blend.round().astype(np.uint8), lossy=True)
