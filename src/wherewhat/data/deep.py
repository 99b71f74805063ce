"""Pictures with more than 8 bits a sample. Pillow keeps that depth only for plain grey."""

from contextlib import suppress
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageChops
from PIL.ImageFile import ImageFile

from wherewhat.data.fitting import as_picture, to_bytes
from wherewhat.data.limits import check_picture_size
from wherewhat.data.settings import ValueRange, parse_value_range
from wherewhat.errors import DataError

_HIGHLIGHTS = 0.05
_BRIGHTEST_HIGHLIGHT = 20


def scale_values(values: np.ndarray, value_range: ValueRange | None) -> np.ndarray:
    """As bytes. Without a range, floats run to 1 or to 255, and integers to 65535."""
    values = np.nan_to_num(values)
    if value_range is not None:
        return to_bytes(values.astype(np.float32), *parse_value_range(value_range))
    return to_bytes(values.astype(np.float32), 0, usual_white(values))


def usual_white(values: np.ndarray) -> int:
    least, most, white = np.nanmin(values), np.nanmax(values), 65535
    if values.dtype.kind == "f" and most < 256:
        # A photo editor's floats leave a few highlights above white.
        plain = most < 1.5 or np.count_nonzero(values >= 1.5) < _HIGHLIGHTS * values.size
        white, most = (1, 1) if plain and most < _BRIGHTEST_HIGHLIGHT else (255, most)
    scale = most if values.dtype.kind == "f" and white == 65535 else white
    if least < -0.05 * scale or most > 1.5 * white:
        raise DataError(
            f"its values run from {least:g} to {most:g}; "
            "say which are black and white with --value-range LOW,HIGH"
        )
    return white


def read_again(header: ImageFile, value_range: ValueRange | None) -> Image.Image:
    """A PNG or TIFF that Pillow has opened but not loaded, scaled from all of its bits."""
    import imagecodecs

    assert header.fp
    if header.format == "TIFF":
        return read_tiff(header.fp, value_range)
    header.fp.seek(0)
    samples = imagecodecs.png_decode(header.fp.read())  # a transparent colour becomes alpha
    picture = _as_picture(samples, samples.shape[-1] in (2, 4), value_range)
    with suppress(Exception):  # broken EXIF is no reason to lose a picture
        picture.getexif().update(header.getexif())
    picture.info["icc_profile"] = header.info.get("icc_profile")
    return picture


def read_tiff(file: IO[bytes], value_range: ValueRange | None) -> Image.Image:
    """The first page of a TIFF, scaled to 8 bits, with its profile and orientation.

    A microscope's two or three channels become red, green and blue.
    """
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file, name="picture") as tiff:
        page = tiff.pages.first
        check_picture_size(page.imagewidth, page.imagelength, "it has")
        has_alpha = page.extrasamples[:1] in ((1,), (2,))  # premultiplied, or not
        kind, channels = tifffile.PHOTOMETRIC(page.photometric).name, page.samplesperpixel
        colours = 3 if kind == "RGB" else channels - has_alpha
        if kind not in ("RGB", "MINISBLACK", "MINISWHITE") or colours > 3:
            raise DataError("a TIFF file whose channels are neither grey nor RGB")
        # Channels lie in separate planes or side by side; the other axis has length 1.
        planes = page.asarray(squeeze=False)[:, 0]
        samples = np.concatenate(list(planes), axis=-1)[..., : colours + has_alpha]
        if colours == 2:
            samples = np.insert(samples, 2, 0, axis=-1)
        if value_range is None and 8 < page.bitspersample < 16:
            value_range = (0, 2**page.bitspersample - 1)
        picture = _as_picture(samples, has_alpha, value_range)
        if kind == "MINISWHITE" and not has_alpha:
            picture = ImageChops.invert(picture)
        if page.extrasamples[:1] == (1,):
            premultiplied = picture.mode.replace("A", "a")
            picture = Image.frombytes(premultiplied, picture.size, picture.tobytes())
            picture = picture.convert(premultiplied.upper())
        picture.getexif()[ExifTags.Base.Orientation] = int(page.tags.valueof("Orientation", 1))
        picture.info |= {"icc_profile": page.iccprofile, "more_frames": len(tiff.pages) > 1}
    return picture


def _as_picture(
    samples: np.ndarray, has_alpha: bool, value_range: ValueRange | None
) -> Image.Image:
    colours = samples[..., :-1] if has_alpha else samples
    is_deep = samples.dtype != np.uint8
    picture = as_picture(scale_values(colours, value_range) if is_deep else colours)
    if has_alpha:
        opaque = 1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max
        picture.putalpha(as_picture(to_bytes(samples[..., -1:], 0, opaque)))
    picture.info["deep"] = is_deep
    return picture
