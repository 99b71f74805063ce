"""What every decoder offers for an open file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from wherewhat.imagefiles.intensity import Extent, Range, find_range
from wherewhat.imagefiles.raster import Raster


class ImageFile(ABC):
    """A file whose header has been read. Its attributes describe the first page."""

    format: str
    """As Pillow names it."""
    size: tuple[int, int]
    """Width and height as stored, which the orientation may yet swap."""
    mode: str
    """For people to read, such as "RGB" or "5 channels uint16"."""
    is_grey: bool
    is_deep: bool
    """Whether any page leaves it to its set which values are black and white."""
    pages: int = 1
    """The images in a TIFF stack. Channels do not count."""
    channel_planes: int = 1
    """Over how many of a TIFF's planes the channels are spread."""
    is_animated: bool = False
    """Whether there are further frames, which are not read."""

    @abstractmethod
    def read(self, page: int = 0, least_side: int | None = None) -> Raster:
        """Decode a page. With `least_side`, a JPEG may come smaller, which is much faster."""

    def stack_range(self, given: Range | None, chosen: Sequence[int] | None) -> Range | None:
        """The scale for `Raster.scaled`. Without a given one, a stack is a set of its own."""
        return find_range(self.extents(chosen)) if given is None and self.pages > 1 else given

    def extents(self, chosen: Sequence[int] | None) -> Iterator[Extent]:
        """For `find_range`: one for each page that has no scale of its own."""
        for page in range(self.pages if self.is_deep else 0):
            if (raster := self.read(page)).value_range is None:
                yield raster.extent(chosen)
