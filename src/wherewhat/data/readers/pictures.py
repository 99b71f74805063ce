"""Picture files: a folder tree, a zip, or a list."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np

from wherewhat.data.decoding import Decoded, decode, is_grey, open_picture, own_pixel_limit
from wherewhat.data.fitting import Size, with_channels
from wherewhat.data.parallel import ordered_map
from wherewhat.data.readers.base import Batch, Reader, nothing_readable, some, strict_stop
from wherewhat.data.readers.label_files import read_labels
from wherewhat.data.readers.listing import Entry, Listing
from wherewhat.data.settings import Preprocessing, Request, ValueRange
from wherewhat.errors import DataError, WherewhatError
from wherewhat.sizes import pixel_count

_SAMPLED = 100
# Small files go to a thread in groups, since handing one over costs as much as decoding it.
_GROUP_FILES = 32
_GROUP_BYTES = 2**20


class PictureReader(Reader):
    def __init__(self, name: str, kind: str, listing: Listing, request: Request) -> None:
        if not listing.pictures:
            raise DataError(
                f"No usable picture in {name}: {_describe(listing.others)}. Give a folder or zip "
                "of PNG, JPEG, WebP, BMP, GIF, TIFF or HEIC files, or an array file."
            )
        super().__init__(name, kind, len(listing.pictures))
        self._entries = listing.pictures
        self._request = request
        self.names = [entry.name for entry in self._entries]
        self.labels = read_labels(name, self.names, listing.others, self.findings)

    @own_pixel_limit()
    def sample(self) -> tuple[list[Size], int]:
        spread = self._entries[:: max(self.count // _SAMPLED, 1)]
        value_range = self._request.value_range
        unreadable: dict[str, str] = {}
        for entries in (spread, self._entries):
            headers = []
            for entry in entries:
                try:
                    with entry.open() as file, open_picture(file, value_range) as picture:
                        headers.append((picture.size, picture.mode != "P" and is_grey(picture)))
                except (WherewhatError, OSError) as error:
                    unreadable[entry.name] = _reason(error)
            if headers:
                sizes, grey = zip(*headers, strict=True)
                return list(sizes), 1 if all(grey) else 3
        raise nothing_readable(self.name, unreadable)

    def batches(self, to: Preprocessing) -> Iterator[Batch]:
        def decode_group(rows: range) -> list[tuple[int, Decoded | str]]:
            value_range = self._request.value_range
            return [(row, decode_entry(self._entries[row], to, value_range)) for row in rows]

        dark, animated = [], []
        with own_pixel_limit(), closing(ordered_map(decode_group, self._groups(to))) as groups:
            for group in groups:
                good = []
                for row, result in group:
                    name = self._entries[row].name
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
                f"{len(dark):,} picture(s) of more than 8 bits come out nearly black: {some(dark)}. If they use "
                "part of the range, say which, as in --value-range 0,4095."
            )
        if animated:
            self.findings.warnings.append(f"Only the first frame is used of {some(animated)}.")

    def _groups(self, to: Preprocessing) -> Iterator[range]:
        start = size = 0
        for row, entry in enumerate(self._entries, 1):
            size += entry.size + pixel_count(to.resolution)
            if size >= _GROUP_BYTES or row - start == _GROUP_FILES or row == self.count:
                yield range(start, row)
                start, size = row, 0

    def _skip(self, name: str, reason: str) -> None:
        self.findings.skipped[name] = reason
        if self._request.strict:
            raise strict_stop(self.name, self.findings.skipped)


def decode_entry(entry: Entry, to: Preprocessing, value_range: ValueRange | None) -> Decoded | str:
    """The fitted picture, or why it cannot be read."""
    try:
        with entry.open() as file, open_picture(file, value_range) as picture:
            return decode(picture, to, value_range)
    except (WherewhatError, OSError) as error:
        return _reason(error)


def _reason(error: Exception) -> str:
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
