"""Picture files: a folder tree, a zip, or a list."""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import chain, islice

import numpy as np

from wherewhat.data.findings import first_few, nothing_readable, strict_stop
from wherewhat.data.fitting import Size, with_channels
from wherewhat.data.readers.base import BATCH_BYTES, Batch, Reader, ordered_map, page_name
from wherewhat.data.readers.listing import Entry, Listing
from wherewhat.data.readers.pages import Decoded, decode_entry, extents_of, open_entry, reason_for
from wherewhat.data.settings import Preprocessing, Request
from wherewhat.errors import DataError, WherewhatError
from wherewhat.imagefiles.intensity import Extent, find_range
from wherewhat.imagefiles.reading import own_pixel_limit
from wherewhat.progress import progress_bar
from wherewhat.sizes import pixel_count

SAMPLED = 100
# Small files go to a thread in groups, since handing one over costs as much as decoding it.
_GROUP_FILES = 32
_GROUP_BYTES = 2**20
# The rest of a long stack is decoded as it is written, so that it need not fit in memory.
_PAGES_AHEAD = 32

Pages = Iterable[Decoded | str]


class EncodedReader(Reader):
    """Pictures in the formats of picture files, each decoded by itself."""

    def __init__(self, name: str, kind: str, count: int, request: Request) -> None:
        super().__init__(name, kind, count)
        self._request = request
        self.value_range = request.given_range or request.model_range

    @abstractmethod
    def entries(self, rows: np.ndarray) -> Iterator[tuple[int, Entry]]:
        """The files of these ascending rows."""

    def sampled_rows(self) -> np.ndarray:
        return self.rows[:: max(len(self.rows) // SAMPLED, 1)]

    @own_pixel_limit()
    def sample(self) -> tuple[list[Size], int]:
        unreadable: dict[str, str] = {}
        for rows in (self.sampled_rows(), self.rows):
            headers = []
            for _, entry in self.entries(rows):
                try:
                    with open_entry(entry) as image:
                        headers.append((image.size, image.is_grey))
                except (WherewhatError, OSError) as error:
                    unreadable[entry.name] = reason_for(entry, error)
            if headers:
                sizes, grey = zip(*headers, strict=True)
                is_grey = all(grey) or len(self._request.use_channels or ()) == 1
                return list(sizes), 1 if is_grey else 3
        raise nothing_readable(self.name, unreadable)

    def batches(self, to: Preprocessing) -> Iterator[Batch]:
        warnings: dict[str, list[str]] = defaultdict(list)
        good: list[tuple[int, np.ndarray]] = []
        size = 0
        with own_pixel_limit():
            for row, name, decoded in self._pictures(to):
                self.findings.sizes[decoded.size] += 1
                self.findings.modes[decoded.mode] += 1
                for warning in decoded.warnings:
                    warnings[warning].append(page_name(name, decoded.page))
                good.append((self._row_of(row, decoded), decoded.pixels))
                size += decoded.pixels.nbytes
                if size >= BATCH_BYTES or len(good) == _GROUP_FILES:
                    yield _join(good)
                    good, size = [], 0
        if good:
            yield _join(good)
        self.findings.warnings += [
            warning.format(first_few(names)) for warning, names in warnings.items()
        ]

    def _row_of(self, row: int, decoded: Decoded) -> int:
        """The pages of a stack share its row, and so its labels."""
        if decoded.page is not None:
            self.findings.stacks[row] = decoded.page + 1
        return row

    def _pictures(self, to: Preprocessing) -> Iterator[tuple[int, str, Decoded]]:
        def start(entry: Entry) -> tuple[Pages, bool]:
            """The entry's pages, and whether they lacked the set's intensity scale."""
            how = {
                "value_range": self.value_range,
                "use_channels": self._request.use_channels,
                "channels": self._request.channels or 3,  # `to` has only seen a few files
            }
            decoded = decode_entry(entry, to.model_copy(update=how), self._request)
            pages = islice(decoded, self.most_pages)
            ahead = list(islice(pages, _PAGES_AHEAD))
            is_deep = any(isinstance(page, Decoded) and page.is_deep for page in ahead)
            return chain(ahead, pages), is_deep and how["value_range"] is None

        def start_group(group: list[tuple[int, Entry]]) -> list[tuple[int, Entry, Pages, bool]]:
            return [(row, entry, *start(entry)) for row, entry in group]

        with closing(ordered_map(start_group, self._groups(to))) as groups:
            for row, entry, pages, lacks_scale in chain.from_iterable(groups):
                if lacks_scale:  # Only now, so that a set of 8-bit pictures is read just once.
                    self.value_range = self.value_range or find_range(self._extents())
                    pages = start(entry)[0]
                for number, page in enumerate(pages):
                    if isinstance(page, str):
                        self._skip(page_name(entry.name, number or None), page)
                    else:
                        yield row, entry.name, page

    def _extents(self) -> Iterator[Extent]:
        entries = (entry for _, entry in self.entries(self.rows))
        with progress_bar("Finding the range of values", len(self.rows)) as bar:
            for extents in ordered_map(partial(extents_of, request=self._request), entries):
                yield from extents
                bar.advance()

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


class _StackReader(EncodedReader):
    """A stack that is the whole set. Each page is a row, and can have labels of its own."""

    def __init__(self, name: str, entry: Entry, pages: int, request: Request) -> None:
        super().__init__(name, "stack", pages, request)
        self._entry = entry
        self.names = [page_name(entry.name, page) for page in range(pages)]

    def entries(self, rows: np.ndarray) -> Iterator[tuple[int, Entry]]:
        yield 0, self._entry

    def batches(self, to: Preprocessing) -> Iterator[Batch]:
        self.most_pages = int(self.rows[-1]) + 1
        return super().batches(to)

    def _row_of(self, row: int, decoded: Decoded) -> int:
        return decoded.page or 0


def read_picture_file(name: str, entry: Entry, request: Request) -> Reader:
    """A source that is one file."""
    pages = 1
    # The reader says what is wrong with a file that does not open.
    with suppress(WherewhatError, OSError), own_pixel_limit(), open_entry(entry, request) as image:
        pages = image.pages
    if pages > 1:
        return _StackReader(name, entry, pages, request)
    return PictureReader(name, "picture", Listing([entry]), request)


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
    counts = first_few([f"{count:,} {suffix}" for suffix, count in kinds], 6)
    return f"it holds only other files ({counts}), such as {first_few([e.name for e in files[:3]])}"
