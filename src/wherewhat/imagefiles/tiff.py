"""Reading TIFF: stacks, ImageJ hyperstacks and OME-TIFF, with channels in pages or in samples.

What the format calls a page is a *plane* here, since one image may take several of them.
"""

import math
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from wherewhat.errors import DataError
from wherewhat.imagefiles.intensity import opaque_value
from wherewhat.imagefiles.pillow import open_with_pillow, raster_of
from wherewhat.imagefiles.raster import ImageFile, Raster, Space, check_picture_size, upright

MAX_CHANNELS = 512

_PLAIN = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_PREVIEWS = ("thumbnail", "label", "macro")  # as slide scanners name them
_NO_DATA_TAG = 42113


@dataclass(frozen=True)
class Page:
    """Where one image lies."""

    series: Any
    planes: list[int]
    """Within the series: one for each channel, or one that holds them all."""
    depth: int = 0
    """In a plane that is itself a volume."""

    @property
    def is_plain(self) -> bool:
        """Whether its samples are intensities. Pillow interprets the other kinds."""
        first = self.series.keyframe
        if first.photometric == PHOTOMETRIC.PALETTE:  # ImageJ's lookup tables only tint a display
            return first.bitspersample > 8 or len(self.planes) > 1
        is_photograph = first.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
        if is_photograph and first.bitspersample == 8 and len(self.planes) == 1:
            return False
        return first.photometric in _PLAIN and first.bitspersample >= 8


def open_tiff(file: IO[bytes]) -> tifffile.TiffFile:
    """An OME-TIFF may name other files. Those are never opened."""
    file.seek(0)
    return tifffile.TiffFile(file, name="picture", _multifile=False)


def pages_of(tiff: tifffile.TiffFile) -> list[Page]:
    """Every image in order, without thumbnails, masks and the smaller levels of a pyramid."""
    pages = []
    for number, series in enumerate(tiff.series):
        first = series.keyframe
        if number and (first.is_reduced or first.is_mask or series.name.lower() in _PREVIEWS):
            continue
        check_picture_size(first.imagewidth, first.imagelength, "it has")
        count = max(series.size // first.size, 1)
        if count > tiff.filehandle.size:
            raise DataError(f"its header promises {count:,} pages, which the file cannot hold")
        # The leading axes run over the planes, and the others lie within each.
        leading = next(
            (n for n in range(series.ndim + 1) if math.prod(series.shape[:n]) == count), 0
        )
        planes = np.arange(count).reshape(series.shape[:leading] or count)
        if "C" in series.axes[:leading] and first.samplesperpixel == 1:
            planes = np.moveaxis(planes, series.axes.index("C"), -1)
        else:
            planes = planes[..., None]
        groups = planes.reshape(-1, planes.shape[-1]).tolist()
        pages += [Page(series, group, z) for group in groups for z in range(first.imagedepth)]
    if not pages:
        raise ValueError("it holds no image")
    return pages


class TiffStack(ImageFile):
    format = "TIFF"

    def __init__(self, tiff: tifffile.TiffFile, file: IO[bytes]) -> None:
        self._tiff, self._file, self._pages = tiff, file, pages_of(tiff)
        page = self._pages[0]
        first = page.series.keyframe
        count = len(page.planes) * first.samplesperpixel - _declares_alpha(first)
        if count > MAX_CHANNELS:
            raise DataError(f"it has {count:,} channels, past the limit of {MAX_CHANNELS}")
        self.pages, self.size = len(self._pages), (first.imagewidth, first.imagelength)
        self.channel_planes = len(page.planes)
        self.is_grey = count == 1 and (page.is_plain or first.photometric in _PLAIN)
        self.is_deep = any(p.is_plain and p.series.dtype != np.uint8 for p in self._pages)
        if not page.is_plain or first.photometric == PHOTOMETRIC.RGB:
            self.mode = PHOTOMETRIC(first.photometric).name.replace("SEPARATED", "CMYK")
        else:
            self.mode = "L" if count == 1 else f"{count} channels"
        self.mode += f" {page.series.dtype.name}" if self.is_deep else ""

    def read(self, page: int = 0, least_side: int | None = None) -> Raster:
        place = self._pages[page]
        first = place.series.keyframe
        if not place.is_plain:
            picture = open_with_pillow(self._file)
            picture.seek(place.series[place.planes[0]].index)
            picture.load()  # which also turns it upright
            return raster_of(picture, picture.info.get("icc_profile"))
        parts = [part for plane in place.planes for part in self._plane(place, plane)]
        values = np.concatenate(parts, axis=-1)
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        if values.dtype.kind not in "iuf":
            raise DataError(f"its samples are of type {values.dtype}, not intensities")
        if values.dtype.kind == "f" and _NO_DATA_TAG in first.tags:
            values[values == first.nodata] = np.nan
        return _interpreted(upright(values, first.tags.valueof("Orientation", 1)), first)

    def _plane(self, page: Page, plane: int) -> np.ndarray:
        """Separate samples × H × W × interleaved samples. One of the two counts is 1."""
        series, first = page.series, page.series.keyframe
        if len(series) * first.size >= series.size:
            if series[plane] is None:
                raise ValueError(f"plane {plane} is missing")
            return series[plane].asarray(squeeze=False)[:, page.depth]
        # ImageJ describes only the first plane of a large stack. The others follow it.
        dtype = self._tiff.byteorder + series.dtype.char
        self._tiff.filehandle.seek(series.dataoffset + plane * first.nbytes)
        values = self._tiff.filehandle.read_array(dtype, first.size)
        return values.reshape(first.shaped)[:, page.depth]


def _declares_alpha(first: Any) -> bool:
    if first.photometric == PHOTOMETRIC.RGB and first.samplesperpixel == 4:
        return not first.extrasamples or first.extrasamples[0] in _ALPHA
    return bool(first.extrasamples) and first.extrasamples[0] in _ALPHA


def _is_measured(alpha: np.ndarray) -> bool:
    """tifffile calls the last of four channels alpha, also where it holds counts."""
    if alpha.dtype.kind == "f":
        return bool(alpha.max() > 1.5)
    return alpha.dtype != np.uint8 and alpha.min() < alpha.max() <= opaque_value(alpha.dtype) / 4


def _interpreted(values: np.ndarray, first: Any) -> Raster:
    is_rgb = first.photometric == PHOTOMETRIC.RGB
    at = 3 if is_rgb else values.shape[2] - len(first.extrasamples)
    has_alpha = _declares_alpha(first)
    if has_alpha and _is_measured(values[..., at]):
        has_alpha = is_rgb = False
    if has_alpha and at < values.shape[2] - 1:
        values = np.dstack([np.delete(values, at, axis=-1), values[..., at]])
    count, is_float = values.shape[2] - has_alpha, values.dtype.kind == "f"
    white = 1 if is_float else 2**first.bitspersample - 1
    if first.photometric == PHOTOMETRIC.MINISWHITE:
        values[..., :count] = (-1 if values.dtype.kind == "i" else white) - values[..., :count]
    if has_alpha and first.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,):
        opaque = opaque_value(values.dtype)
        straight = values[..., :-1] * np.float64(opaque) / np.maximum(values[..., -1:], 1e-9)
        values[..., :-1] = straight if is_float else straight.clip(0, opaque)
    space: Space = "rgb" if is_rgb else "grey" if count == 1 else "channels"
    profile = first.iccprofile if space != "channels" else None
    if values.dtype == np.uint8:
        return Raster(values, space, has_alpha, profile)
    is_declared = profile or first.bitspersample % 8 or first.photometric == PHOTOMETRIC.MINISWHITE
    return Raster(values, space, has_alpha, profile, None, white if is_declared else None)
