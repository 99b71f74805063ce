"""A photograph's samples, at their own depth and in their own colour space."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wherewhat.data.settings import parse_colour

_LUMA = (0.299, 0.587, 0.114)
_SPACES = {1: "gray", 3: "rgb", 4: "cmyk"}
# Where a pixel hardly shows, its colour cannot make up for that.
_LEAST_ALPHA = 0.25


@dataclass(frozen=True)
class Samples:
    values: np.ndarray
    """H×W×channels, upright: the colours, then alpha if there is one."""
    colours: int
    """1 for grey, 3 for RGB, and 4 for CMYK."""
    black: float = 0
    white: float = 255
    profile: bytes | None = None
    background: str = "white"
    """What the model saw behind the transparent parts."""

    @classmethod
    def of_image(cls, image: Tensor) -> Self:
        """From C×H×W in [0, 1]."""
        return cls(image.movedim(0, -1).numpy(force=True), len(image), 0, 1)

    @property
    def has_alpha(self) -> bool:
        return self.values.shape[2] > self.colours

    @property
    def is_cut_out(self) -> bool:
        """Whether the picture is a subject with nothing around it."""
        alpha = self.values[..., -1]
        return self.has_alpha and not (alpha[[0, -1]].any() or alpha[:, [0, -1]].any())

    def converted(self, image: Tensor) -> Tensor:
        """An sRGB drawing, C×H×W, in this colour space. Grey stays one channel, but for CMYK."""
        rgb = image.expand(3, -1, -1)
        own = _transformed(rgb, self.profile, "rgb", self.colours, into_profile=True)
        if own is None:
            own = torch.cat([1 - rgb, 0 * rgb[:1]]) if self.colours == 4 else rgb
        is_grey = self.colours == 1 or (len(image) == 1 and self.colours == 3)
        return luma(own) if is_grey else own

    def flat(self, part: Any) -> Tensor:
        """Channels×h×w in [0, 1]: the colours as they show on the background, then alpha."""
        shares = self._shares(part)
        if self.has_alpha:
            shares[:-1] = torch.lerp(self._behind(), shares[:-1], shares[-1:])
        return shares

    def unflat(self, flat: Tensor, part: Any) -> np.ndarray:
        """The values that would show as `flat`. Those that do not show stay as they are."""
        before, colours = self._shares(part)[: self.colours], flat[: self.colours]
        alpha = flat[self.colours :].clamp(0, 1)
        if self.has_alpha:
            gap = colours - torch.lerp(self._behind(), before, alpha)
            colours = before + gap * (alpha > 0) / alpha.clamp_min(_LEAST_ALPHA)
        colours = colours.clamp(before.clamp_max(0), before.clamp_min(1))
        values = [colours * (self.white - self.black) + self.black, alpha * self._opaque]
        return _as_type(torch.cat(values).movedim(0, -1).numpy(), self.values.dtype)

    def at_depth(self, dtype: type[np.unsignedinteger]) -> Self:
        if self.values.dtype == dtype:
            return self
        white = np.iinfo(dtype).max
        values = _as_type(self._shares(...).mul_(white).movedim(0, -1).numpy(), np.dtype(dtype))
        return replace(self, values=values, black=0, white=white)

    def opaque(self) -> Self:
        """In 8 bits, on the background."""
        if not self.has_alpha:
            return self.at_depth(np.uint8)
        shown = self.flat(...)[:-1].movedim(0, -1).numpy()
        return replace(self, values=shown, black=0, white=1).at_depth(np.uint8)

    def in_srgb(self) -> Self:
        shares = self._shares(...)
        colours, alpha = shares[: self.colours], shares[self.colours :]
        rgb = _transformed(colours, self.profile, _SPACES[self.colours], 3, into_profile=False)
        if rgb is None:
            rgb = (1 - colours[:3]) * (1 - colours[3:]) if self.colours == 4 else colours
        values = torch.cat([rgb, alpha]).movedim(0, -1).numpy()
        return replace(self, values=values, colours=len(rgb), black=0, white=1, profile=None)

    def as_picture(self) -> Image.Image:
        """In 8 bits, with its profile."""
        values = np.ascontiguousarray(self.at_depth(np.uint8).values)
        mode = "CMYK" if self.colours == 4 else ("L", "LA", "RGB", "RGBA")[values.shape[2] - 1]
        picture = Image.frombytes(mode, values.shape[1::-1], values.data)
        picture.info |= {"icc_profile": self.profile} if self.profile else {}
        return picture

    @property
    def _opaque(self) -> float:
        return 1 if self.values.dtype.kind == "f" else np.iinfo(self.values.dtype).max

    def _shares(self, part: Any) -> Tensor:
        shares = torch.from_numpy(self.values[part].transpose(2, 0, 1).astype(np.float32, "C"))
        shares[: self.colours].sub_(self.black).div_(self.white - self.black)
        shares[self.colours :].div_(self._opaque)
        return shares.nan_to_num_()

    def _behind(self) -> Tensor:
        return self.converted(torch.tensor(parse_colour(self.background)).view(3, 1, 1) / 255)


def luma(image: Tensor) -> Tensor:
    """1×H×W, from grey or RGB."""
    return image if len(image) == 1 else torch.tensordot(torch.tensor([_LUMA]), image, 1)


def _as_type(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind != "f":
        values = np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)


def _transformed(
    image: Tensor, profile: bytes | None, space: str, channels: int, into_profile: bool
) -> Tensor | None:
    """Between sRGB and the profile. None without one, or for one that is broken or unsuited."""
    if not profile:
        return None
    import imagecodecs  # Pillow's transforms have only 8 bits

    profiles = (imagecodecs.cms_profile("srgb"), profile)[:: 1 if into_profile else -1]
    values = _as_type(image.movedim(0, -1).contiguous().numpy() * 65535, np.dtype(np.uint16))
    with suppress(imagecodecs.CmsError, ValueError):
        result = imagecodecs.cms_transform(
            values[..., 0] if len(image) == 1 else values,
            *profiles,
            colorspace=space,
            outcolorspace=_SPACES[channels],
            planar=False,
        )
        return torch.from_numpy(np.atleast_3d(result) / np.float32(65535)).movedim(-1, 0)
    return None
