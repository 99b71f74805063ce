"""Picture files: a folder tree, a zip, or a list."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np

from wherewhat.data.decoding import (
    Decoded,
    OutOfMemoryError,
    decode,
    is_grey,
    open_picture,
    own_pixel_limit,
)
from wherewhat.data.fitting import Size, with_channels
from wherewhat.data.parallel import ordered_map
from wherewhat.data.readers.base import Batch, Reader, nothing_readable, some, strict_stop
from wherewhat.data.readers.listing import Entry, Listing
from wherewhat.data.settings import Preprocessing, Request, ValueRange
from wherewhat.errors import DataError, WherewhatError
from wherewhat.sizes import pixel_count

SAMPLED = 100
# Small files go to a thread in groups, since handing one over costs as much as decoding it.
_GROUP_FILES = 32
_GROUP_BYTES = 2**20


class EncodedReader(Reader):
    """Pictures in the formats of picture files, each decoded by itself."""

    def __init__(self, name: str, kind: str, count: int, request: Request) -> None:
        super().__init__(name, kind, count)
        self._request = request

    @abstractmethod
    def entries(self, rows: np.ndarray) -> Iterator[tuple[int, Entry]]:
        """The files of these ascending rows."""

    def sampled_rows(self) -> np.ndarray:
        return self.rows[:: max(len(self.rows) // SAMPLED, 1)]

    @own_pixel_limit()
    def sample(self) -> tuple[list[Size], int]:
        value_range = self._request.deep_range
        unreadable: dict[str, str] = {}
        for rows in (self.sampled_rows(), self.rows):
            headers = []
            for _, entry in self.entries(rows):
                try:
                    with entry.open() as file, open_picture(file, value_range) as picture:
                        headers.append((picture.size, picture.mode != "P" and is_grey(picture)))
                except (WherewhatError, OSError) as error:
                    unreadable[entry.name] = _reason(entry, error)
            if headers:
                sizes, grey = zip(*headers, strict=True)
                return list(sizes), 1 if all(grey) else 3
        raise nothing_readable(self.name, unreadable)

    def batches(self, to: Preprocessing) -> Iterator[Batch]:
        def decode_group(group: list[tuple[int, Entry]]) -> list[tuple[int, str, Decoded | str]]:
            value_range = self._request.deep_range
            return [(row, entry.name, decode_entry(entry, to, value_range)) for row, entry in group]

        dark, animated = [], []
        with own_pixel_limit(), closing(ordered_map(decode_group, self._groups(to))) as groups:
            for group in groups:
                good = []
                for row, name, result in group:
                    if isinstance(result, str):
                        self._skip(name, result)
                        continue
                    self.findings.sizes[result.size] += 1
                    self.findings.modes[result.mode] += 1
                    dark += [name] * result.nearly_black
                    animated += [name] * result.has_more_frames
                    good.append((row, result.pixels))
                if good:
                    yield _join(good)
        if dark:
            self.findings.warnings.append(
                f"{len(dark):,} picture(s) of more than 8 bits come out nearly black: "
                f"{some(dark)}. If they use part of the range, say which, as in "
                "--value-range 0,4095."
            )
        if animated:
            self.findings.warnings.append(f"Only the first frame is used of {some(animated)}.")

    def _groups(self, to: Preprocessing) -> Iterator[list[tuple[int, Entry]]]:
        group, size = [], 0
        for row, entry in self.entries(self.rows):
            group.append((row, entry))
            size += entry.size + pixel_count(to.resolution)
            if size >= _GROUP_BYTES or len(group) == _GROUP_FILES:
                yield group
                group, size = [], 0
        yield group

    def _skip(self, name: str, reason: str) -> None:
        self.findings.skipped[name] = reason
        if self._request.strict:
            raise strict_stop(self.name, self.findings.skipped)


class PictureReader(EncodedReader):
    def __init__(self, name: str, kind: str, listing: Listing, request: Request) -> None:
        if not listing.pictures:
            raise DataError(
                f"No usable picture in {name}: {_describe(listing.others)}. Give a folder or zip "
                "of PNG, JPEG, WebP, BMP, GIF, TIFF or HEIC files, or an array file."
            )
        super().__init__(name, kind, len(listing.pictures), request)
        self._entries = listing.pictures
        self.listing, self.names = listing, [entry.name for entry in listing.pictures]

    def entries(self, rows: np.ndarray) -> Iterator[tuple[int, Entry]]:
        return ((row, self._entries[row]) for row in rows)


def decode_entry(entry: Entry, to: Preprocessing, value_range: ValueRange | None) -> Decoded | str:
    """The fitted picture, or why it cannot be read."""
    try:
        with entry.open() as file, open_picture(file, value_range) as picture:
            return decode(picture, to, value_range)
    except (WherewhatError, OSError) as error:
        return _reason(entry, error)


def _reason(entry: Entry, error: Exception) -> str:
    if isinstance(error, OutOfMemoryError):  # no fault of the file's, so it must not be skipped
        raise OutOfMemoryError(f"Cannot read {some([entry.name])}: {error}") from error
    return getattr(error, "strerror", None) or str(error).rstrip(".")


def _join(pictures: Sequence[tuple[int, np.ndarray]]) -> Batch:
    channels = max(pixels.shape[-1] for _, pixels in pictures)
    return Batch(
        np.concatenate([with_channels(pixels, channels) for _, pixels in pictures]),
        np.array([row for row, pixels in pictures for _ in pixels]),
    )


def _describe(files: Sequence[Entry]) -> str:
    if not files:
        return "it holds no files, apart from any hidden ones"
    kinds = Counter(entry.suffix or "without an ending" for entry in files).most_common()
    counts = some([f"{count:,} {suffix}" for suffix, count in kinds], 6)
    return f"it holds only other files ({counts}), such as {some([e.name for e in files[:3]])}"
