"""The intensity scale: which values of a set of images are black and white."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

Range = tuple[float, float]

NEARLY_BLACK = 20  # of 255

_SENSOR_BITS = (10, 12, 14)
_OVERSHOOT = 0.05  # resampled floats stray a little past their range
_DIM = 32  # of 255
_WELL_USED = 0.75
_HOT = 1.5  # times the brightest value that a 2×2 patch reaches
_NO_DATA = 1e30  # rasters mark missing pixels with the largest float


@dataclass(frozen=True)
class Extent:
    """The least and the greatest value in some images. `a | b` covers both."""

    low: float = math.inf
    high: float = -math.inf
    """These two leave out hot and dead pixels."""
    least: float = math.inf
    most: float = -math.inf
    has_floats: bool = False

    def __or__(self, other: "Extent") -> "Extent":
        return Extent(
            min(self.low, other.low),
            max(self.high, other.high),
            min(self.least, other.least),
            max(self.most, other.most),
            self.has_floats or other.has_floats,
        )


def extent_of(images: np.ndarray) -> Extent:
    """Of N×H×W×C values. NaN and infinities are ignored.

    A pixel is hot if it is far brighter than any 2×2 patch of its image. Unlike a percentile,
    this keeps a signal that covers very little of the image, such as a few stars.
    """
    has_floats = images.dtype.kind == "f"
    values = images.astype(np.result_type(images.dtype, np.float32))
    if has_floats:
        values[~(np.abs(values) < _NO_DATA)] = np.nan
    least, most = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    if np.isnan(least):
        return Extent(has_floats=has_floats)
    low = -_peak(-values) if least < 0 else least
    return Extent(float(low), float(_peak(values)), float(least), float(most), has_floats)


def _peak(values: np.ndarray) -> float:
    patches = values
    if min(values.shape[1:3]) > 1:
        patches = np.fmin(patches[:, 1:], patches[:, :-1])
        patches = np.fmin(patches[:, :, 1:], patches[:, :, :-1])
    bulk = np.fmax.reduce(patches, axis=(1, 2, 3), keepdims=True)
    return values.max(initial=-np.inf, where=values <= np.maximum(bulk * _HOT, bulk))


def find_range(extents: Iterable[Extent]) -> Range:
    """Black and white for a whole set, so that its images stay comparable.

    A conventional scale is taken where the values suit one: 0..1, −1..1, 0..255, or a sensor's
    10, 12, 14 or 16 bits. Otherwise white is the set's peak, and black is 0 or its negative floor.

    Args:
        extents: `extent_of` each image or block of images.

    Returns:
        The values of black and white.

    Example:
        >>> find_range([extent_of(np.full((1, 4, 4, 1), 3900, np.uint16))])
        (0, 4095)
    """
    floats, integers = Extent(), Extent()
    for extent in extents:
        if extent.has_floats:
            floats |= extent
        else:
            integers |= extent
    # Photographs in 0..1 beside 16-bit ones: `range_for` then gives the latter all their bits.
    if floats.has_floats and _range_of(floats) == (0, 1) and _range_of(integers) == (0, 65535):
        return 0, 1
    return _range_of(floats | integers)


def _range_of(extent: Extent) -> Range:
    low, high = extent.low, extent.high
    if not low < high:  # lone points on a flat ground are the signal
        low, high = extent.least, extent.most
    if not low <= high or low == high == 0:
        return (0, 1) if extent.has_floats else (0, 255)
    is_unit = NEARLY_BLACK / 255 <= max(high, -low) <= 1 + _OVERSHOOT
    if is_unit:
        return (0, 1) if low >= -_OVERSHOOT else (-1, 1)
    if low < -_OVERSHOOT * high:
        return low, high if high > low else 0
    if _DIM <= high < 256:
        return 0, 255
    if extent.has_floats:
        # Such as temperatures in kelvin, which would all be white.
        return (low, high) if _WELL_USED * high < low < high else (0, high)
    if 2 ** _SENSOR_BITS[-1] <= high < 2**16:
        return 0, 65535
    full = (2**bits - 1 for bits in _SENSOR_BITS)
    return 0, next((white for white in full if _WELL_USED * white <= high <= white), high)


def range_for(values: np.ndarray, value_range: Range) -> Range:
    """The set's range, unless that is one of fractions and these are counts."""
    if values.dtype.kind in "iu" and value_range[1] <= 1 < values.max():
        return (0, 255) if values.dtype == np.uint8 else (0, 65535)
    return value_range


def to_bytes(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Scale so that `low` is 0 and `high` is 255. NaN is black."""
    if values.dtype == np.uint8 and (low, high) == (0, 255):
        return values
    if values.dtype in (np.uint8, np.bool_) and (low, high) == (0, 1):
        return (values != 0).view(np.uint8) * np.uint8(255)
    floats = values.astype(np.result_type(values.dtype, np.float32))
    with np.errstate(over="ignore"):
        scaled = (floats - low) * (255 / (high - low))
    return np.rint(np.fmin(np.fmax(scaled, 0), 255)).astype(np.uint8)


def as_type(values: np.ndarray, dtype: np.dtype | type) -> np.ndarray:
    """Floats in another type. Integers are rounded, and held within the type's range."""
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    limits = np.iinfo(dtype)
    wide = values.astype(np.float64) if limits.bits > 16 else values
    return np.rint(np.nan_to_num(wide)).clip(limits.min, limits.max).astype(dtype)


def opaque_value(dtype: np.dtype) -> float:
    return 1 if dtype.kind == "f" else np.iinfo(dtype).max
