"""A photograph's samples, at their own depth and in their own colour space."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wherewhat.data.dataset import to_images
from wherewhat.data.settings import parse_colour
from wherewhat.editing.filters import luma
from wherewhat.imagefiles.intensity import as_type, opaque_value
from wherewhat.imagefiles.profiles import from_srgb
from wherewhat.imagefiles.raster import Raster

# Where a pixel hardly shows, its colour cannot make up for that.
_LEAST_ALPHA = 0.25
# Compression leaves a little colour in a grey picture.
_GREY_SPREAD, _STRAY_SHARE = 4 / 255, 0.001
_PIXELS_AT_ONCE = 2**18


@dataclass
class Samples:
    raster: Raster
    """Scaled, and with only the channels that a model gets: grey, RGB or CMYK."""
    background: str
    """What the model saw behind the transparent parts."""
    is_grey: bool
    """Whether these are a black-and-white photograph's, though stored as RGB."""

    def __post_init__(self) -> None:
        assert self.raster.value_range
        self.values = self.raster.values
        self.colours = self.raster.channels
        self._black, self._white = self.raster.value_range
        self._opaque = opaque_value(self.values.dtype)

    @property
    def is_cut_out(self) -> bool:
        """Whether the picture is a subject with nothing around it."""
        alpha = self.values[..., -1]
        return self.raster.has_alpha and not (alpha[[0, -1]].any() or alpha[:, [0, -1]].any())

    def converted(self, image: Tensor) -> Tensor:
        """An sRGB image, C×H×W, in this colour space. Grey stays one channel, but for CMYK."""
        rgb = image.expand(3, -1, -1)
        values = from_srgb(rgb.movedim(0, -1).numpy(), self.raster.profile, self.colours)
        if values is not None:
            own = torch.from_numpy(values).movedim(-1, 0)
        else:
            own = torch.cat([1 - rgb, 0 * rgb[:1]]) if self.colours == 4 else rgb
        is_grey = self.colours == 1 or (self.colours == 3 and (len(image) == 1 or self.is_grey))
        return luma(own) if is_grey else own

    def flat(self, part: Any) -> Tensor:
        """Channels×h×w in [0, 1]: the colours as they show on the background, then alpha."""
        shares = self._shares(part)
        if self.raster.has_alpha:
            shares[:-1] = torch.lerp(self._behind(), shares[:-1], shares[-1:])
        return shares

    def unflat(self, flat: Tensor, part: Any) -> np.ndarray:
        """The values that would show as `flat`. Those that do not show stay as they are."""
        before = self._shares(part)[: self.colours]
        colours = flat[: self.colours]
        alpha = flat[self.colours :].clamp(0, 1)
        if self.raster.has_alpha:
            gap = colours - torch.lerp(self._behind(), before, alpha)
            colours = before + gap * (alpha > 0) / alpha.clamp_min(_LEAST_ALPHA)
        colours = colours.clamp(before.clamp_max(0), before.clamp_min(1))
        values = [colours * (self._white - self._black) + self._black, alpha * self._opaque]
        new = torch.cat(values).movedim(0, -1).numpy()
        old = self.values[part]
        return np.where(np.isfinite(old), as_type(new, old.dtype), old)  # missing stays missing

    def _shares(self, part: Any) -> Tensor:
        shares = torch.from_numpy(self.values[part].transpose(2, 0, 1).astype(np.float32, "C"))
        shares[: self.colours].sub_(self._black).div_(self._white - self._black)
        shares[self.colours :].div_(self._opaque)
        return shares.nan_to_num_(0, 1, 0)

    def _behind(self) -> Tensor:
        return self.converted(torch.tensor(parse_colour(self.background)).view(3, 1, 1) / 255)


def as_raster(image: Tensor) -> Raster:
    """From C×H×W in [0, 1]."""
    values = image.movedim(0, -1).numpy(force=True)
    return Raster(values, "grey" if len(image) == 1 else "rgb", value_range=(0, 1))


def as_tensor(picture: Image.Image, channels: int) -> Tensor:
    """C×H×W in [0, 1], grey or RGB."""
    pixels = np.asarray(picture.convert("L" if channels == 1 else "RGB"))
    return to_images(np.atleast_3d(pixels)[None])[0]


def is_black_and_white(raster: Raster) -> bool:
    """Whether a scaled RGB image has shades, but no colour."""
    if raster.space != "rgb" or raster.values[..., :3].min() == raster.values[..., :3].max():
        return False
    assert raster.value_range
    (black, white), (width, height) = raster.value_range, raster.size
    rows, coloured = max(_PIXELS_AT_ONCE // width, 1), 0
    for start in range(0, height, rows):
        strip = raster.values[start : start + rows].astype(np.float32)
        red, green, blue = np.moveaxis(strip[..., :3], -1, 0)
        spread = np.maximum(abs(red - green), abs(blue - green))
        is_coloured = spread > _GREY_SPREAD * (white - black)
        if raster.has_alpha:
            is_coloured &= strip[..., -1] > 0
        coloured += int(np.count_nonzero(is_coloured))
        if coloured > _STRAY_SHARE * width * height:
            return False
    return True
