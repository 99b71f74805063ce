"""Opening an image file of any format, with one clear reason for whatever goes wrong."""

import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

import numpy as np
from PIL import Image, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError

from wherewhat.errors import DataError, WherewhatError
from wherewhat.imagefiles.pillow import PillowFile, import_heif, open_with_pillow
from wherewhat.imagefiles.raster import ImageFile, check_picture_size

_HEIF_START = re.compile(rb"....ftyp(hei|hev|m[is]f1)", re.DOTALL)
_DECODER_BYTES = 12  # a pixel, at the most


class _NoPictureError(DataError):
    """No decoder makes sense of the file, as opposed to a picture that is refused."""


class OutOfMemoryError(DataError):
    def __init__(self, message: str | None = None) -> None:
        super().__init__(
            message or "too little memory is free. Close other programs, or use smaller pictures."
        )


@contextmanager
def own_pixel_limit() -> Iterator[None]:
    """Lift Pillow's limits, which refuse the largest phone pictures and an editor's long history.

    `open_image` has our own limit on pixels. These settings are global, so enter this block
    around a pool of threads, and not in each.
    """
    before = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
    Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = None, PngImagePlugin.MAX_TEXT_MEMORY
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")  # odd metadata that is not used
            yield
    finally:
        Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = before


@contextmanager
def open_image(file: IO[bytes]) -> Iterator[ImageFile]:
    """Read an image's header. Any failure in the block becomes a DataError with the reason.

    Args:
        file: a seekable file in any supported format, which is recognised by its content.

    Yields:
        The open file, whose `read` decodes a page.

    Example:
        >>> with open("stack.tif", "rb") as file, open_image(file) as image:
        ...     pages = [image.read(page) for page in range(image.pages)]
    """
    pixels = 0
    try:
        with ExitStack() as cleanup:
            image = _identify(file, cleanup)
            check_picture_size(*image.size, "it has")
            pixels = image.size[0] * image.size[1]
            yield image
    except WherewhatError:
        raise
    except Exception as error:  # each decoder fails in its own way
        if isinstance(error, MemoryError) or not _has_room(_DECODER_BYTES * pixels):
            raise OutOfMemoryError from error
        reason = " ".join(str(error).split())
        raise _NoPictureError(f"a damaged picture file: {reason}") from error


def is_picture(file: IO[bytes]) -> bool:
    """Whether the content is that of a picture, even one that cannot be used."""
    try:
        with own_pixel_limit(), open_image(file):
            return True
    except WherewhatError as error:
        return not isinstance(error, _NoPictureError)


def is_tiff(head: bytes) -> bool:
    return head.startswith(tuple(TiffImagePlugin.PREFIXES))


def _identify(file: IO[bytes], cleanup: ExitStack) -> ImageFile:
    file.seek(0)
    head = file.read(12)
    file.seek(0)
    if is_tiff(head):
        from wherewhat.imagefiles.tiff import TiffStack, open_tiff  # tifffile is slow to import

        return TiffStack(cleanup.enter_context(open_tiff(file)), file)
    with suppress(UnidentifiedImageError):
        return PillowFile(open_with_pillow(file), file)
    if _HEIF_START.match(head):
        import_heif()
    raise _NoPictureError(
        "not a picture in a known format, or damaged" if head else "the file is empty"
    )


def _has_room(size: int) -> bool:
    """The JPEG and WebP libraries report a failed allocation as they do a damaged file."""
    try:
        np.empty(size, np.uint8)
    except MemoryError:
        return False
    return True
