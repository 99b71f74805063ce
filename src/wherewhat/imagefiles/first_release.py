"""Images as version 0.1 read them, faults included, so that its runs find their pixels again.

A run resumes only on exactly the pixels that it began with. Nothing else reads files this way.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from PIL import ImageOps

from wherewhat.errors import DataError
from wherewhat.imagefiles.intensity import Extent, Range
from wherewhat.imagefiles.pillow import PillowFile, raster_of
from wherewhat.imagefiles.raster import ImageFile, Raster


class FirstReleaseFile(ImageFile):
    """Only the first plane of a TIFF, and each float image on a scale of its own."""

    def __init__(self, image: ImageFile, has_given_range: bool) -> None:
        self._image, self._has_given_range = image, has_given_range
        self.format, self.size, self.mode = image.format, image.size, image.mode
        self.is_grey, self.is_deep = image.is_grey, image.is_deep

    def read(self, page: int = 0, least_side: int | None = None) -> Raster:
        image = self._image
        if isinstance(image, PillowFile) and not (image.is_deep and self._has_given_range):
            picture = image.picture
            if least_side:
                picture.draft(None, (least_side, least_side))
            picture.load()
            with suppress(Exception):
                ImageOps.exif_transpose(picture, in_place=True)
            raster = raster_of(picture, picture.info.get("icc_profile"), image.packing)
        else:
            raster = image.read()
        if image.channel_planes > 1:
            raster = replace(raster, values=raster.values[..., :1], space="grey")
        if raster.space == "channels" and raster.channels == 3:
            raster = replace(raster, space="rgb")
        if raster.value_range or self._has_given_range:
            return raster
        if raster.values.dtype == np.uint16 and image.mode.startswith("RGB"):  # Pillow cut these
            return replace(raster, values=(raster.values >> 8).astype("u1"), value_range=(0, 255))
        if raster.full_scale and 255 < raster.full_scale < 65535:
            return replace(raster, value_range=(0, raster.full_scale))
        white = _white(np.nan_to_num(raster.values[..., : raster.channels]))
        return raster if white == 65535 else replace(raster, value_range=(0, white))

    def extents(self, chosen: Sequence[int] | None) -> Iterator[Extent]:
        yield Extent(0, 65535, 0, 65535)


def array_range(dtype: np.dtype, least: float, most: float) -> Range:
    if least >= -1.05 and most <= 1.05:
        return (0, 1) if least >= -0.05 else (-1, 1)
    return (0, 65535) if dtype.kind == "u" and most > 255 else (0, 255)


def _white(values: np.ndarray) -> int:
    least, most, white = values.min(), values.max(), 65535
    if values.dtype.kind == "f" and most < 256:
        is_plain = most < 1.5 or np.count_nonzero(values >= 1.5) < 0.05 * values.size
        white, most = (1, 1) if is_plain and most < 20 else (255, most)
    scale = most if values.dtype.kind == "f" and white == 65535 else white
    if least < -0.05 * scale or most > 1.5 * white:
        raise DataError("version 0.1, with which this run began, did not read it")
    return white
