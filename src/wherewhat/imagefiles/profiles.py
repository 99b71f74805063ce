"""Colour profiles: converting through them, and making one from the codes that HEIC files use."""

import io
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

from wherewhat.imagefiles.intensity import as_type

_ROUNDING = 3  # of 255: how far the makers of sRGB profiles differ
_SPACES = {1: "gray", 3: "rgb", 4: "cmyk"}
_D65 = (0.3127, 0.3290)
_P3 = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)
# Red, green and blue as x, y, by their number in ITU-T H.273.
_PRIMARIES = {9: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046), 11: _P3, 12: _P3}


@lru_cache(maxsize=16)
def to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """For 8 bits. None for a profile that is sRGB already, is broken, or does not suit the mode."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        target = ImageCms.createProfile("sRGB")
        shareable = ImageCms.Flags.NOCACHE  # lets threads use one transform
        transform = ImageCms.buildTransform(source, target, mode, "RGB", flags=shareable)
    except (OSError, TypeError, ImageCms.PyCMSError):
        return None
    if mode not in ("L", "RGB"):
        return transform
    # The name tells nothing: photo editors call the linear profile of their float files sRGB too.
    colours = np.indices((6, 6, 6), np.uint8).reshape(3, 1, -1).T * np.uint8(51)
    probe = Image.fromarray(colours).convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > _ROUNDING else None


def from_srgb(rgb: np.ndarray, profile: bytes | None, channels: int) -> np.ndarray | None:
    """H×W×3 in [0, 1] in the profile's space. None for no profile, or one that does not suit."""
    if not profile:
        return None
    import imagecodecs  # Pillow's transforms have only 8 bits

    with suppress(imagecodecs.CmsError, ValueError):
        result = imagecodecs.cms_transform(
            as_type(np.ascontiguousarray(rgb) * 65535, np.uint16),
            imagecodecs.cms_profile("srgb"),
            profile,
            colorspace="rgb",
            outcolorspace=_SPACES[channels],
            planar=False,
        )
        return np.atleast_3d(result) / np.float32(65535)
    return None


@lru_cache(maxsize=4)
def profile_of_primaries(code: int | None) -> bytes | None:
    """An ICC profile for wide-gamut primaries, such as Display P3's, with the curve of sRGB."""
    if code not in _PRIMARIES:
        return None
    import imagecodecs

    levels = np.linspace(0, 1, 1024)
    curve = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    return imagecodecs.cms_profile(
        "rgb",
        whitepoint=_D65,
        primaries=_PRIMARIES[code],
        transferfunction=as_type(curve * 65535, np.uint16),
    )
