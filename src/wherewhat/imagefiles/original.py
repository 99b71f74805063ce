"""A file read whole, so that an edited copy of it can be written."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

from wherewhat.errors import DataError
from wherewhat.imagefiles.intensity import Range, find_range
from wherewhat.imagefiles.metadata import Metadata, read_metadata
from wherewhat.imagefiles.raster import Raster
from wherewhat.imagefiles.reading import open_image, own_pixel_limit
from wherewhat.imagefiles.writing import file_bytes, jpeg_with_metadata

MAX_STACK_BYTES = 4 * 10**9


@dataclass(frozen=True)
class Original:
    content: bytes
    pages: list[Raster]
    """Scaled, and with all their channels."""
    metadata: Metadata
    is_animated: bool
    use_channels: Sequence[int] | None

    def copy_with(self, pages: Sequence[Raster], kind: str, background: str) -> bytes:
        """A file of the format `kind` with these pages in place of the original's."""
        is_unedited = all(new is old for new, old in zip(pages, self.pages, strict=True))
        if is_unedited and kind == self.metadata.format:
            if self.metadata.is_complete:
                return self.content
            if kind == "JPEG":  # Compressing it again would alter it.
                return jpeg_with_metadata(self.content, pages[0].profile, self.metadata)
        if kind != "TIFF":
            pages = [p if _is_ordinary(p) else p.shown(self.use_channels) for p in pages]
        return file_bytes(pages, self.metadata, kind, background)


def read_original(
    content: bytes,
    value_range: Range | None = None,
    use_channels: Sequence[int] | None = None,
    keep_location: bool = False,
) -> Original:
    """Decode every page of a file, and collect the metadata that a copy may have.

    Args:
        content: the whole file.
        value_range: black and white in a deep image. By default they are found from the file.
        use_channels: the channels that a model gets.
        keep_location: keep GPS positions, place names and serial numbers.

    Returns:
        The pages and the metadata, with `copy_with` to write them again.

    Example:
        >>> original = read_original(Path("cells.tif").read_bytes())
        >>> copy = original.copy_with(original.pages, "TIFF", "white")
    """
    with own_pixel_limit(), open_image(io.BytesIO(content)) as image:
        pages = [image.read()]
        if image.pages > 1 and image.pages * pages[0].values.nbytes > MAX_STACK_BYTES:
            raise DataError(
                f"its {image.pages:,} pages unpack to more than {MAX_STACK_BYTES // 10**9} GB, "
                "the limit for a stack that is held whole. Split it first"
            )
        pages += map(image.read, range(1, image.pages))
        if value_range is None and image.is_deep:
            value_range = find_range(p.extent(use_channels) for p in pages if not p.value_range)
        pages = [page.scaled(value_range) for page in pages]
        metadata = read_metadata(content, keep_location)
    return Original(content, pages, metadata, image.is_animated, use_channels)


def _is_ordinary(page: Raster) -> bool:
    """Whether any format can hold its channels."""
    return page.space != "channels" and page.channels == len(page.shown_channels(None))
