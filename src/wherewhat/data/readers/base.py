"""What the importer needs from a source."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from wherewhat.data.findings import Findings
from wherewhat.data.fitting import Size
from wherewhat.data.labels import Labels
from wherewhat.data.readers.listing import Entry, Listing
from wherewhat.data.settings import Preprocessing

BATCH_BYTES = 4 * 2**20
Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 16


@dataclass
class Batch:
    """Fitted pictures, n×H×W×C uint8 with 1 or 3 channels, and each one's row in the source."""

    pixels: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True)
class Sidecars:
    """Label files that lie next to a zip or an array file, each named by its whole path."""

    tables: list[Entry]
    is_shared: bool = False
    """Whether other pictures lie there too, so that the tables could be theirs."""


class Reader(ABC):
    """A source of `count` pictures. `labels` and `names` have a row for each, if there are any."""

    def __init__(self, name: str, kind: str, count: int) -> None:
        self.name = name
        self.kind = kind
        self.count = count
        self.labels: Labels | None = None
        self.names: Sequence[str] | None = None
        self.listing: Listing | None = None
        self.sidecars: Sidecars | None = None
        self.rows = np.arange(count)  # those that are wanted; a reader may pass over the others
        self.most_pages: int | None = None  # that are wanted of each stack
        self.findings = Findings()
        # Black and white in all but 8-bit pictures. If none was given, `batches` finds it.
        self.value_range: tuple[float, float] | None = None
        # For pictures that were imported before: the recipe and the crop that remain to be applied.
        self.cutting: dict[str, Any] = {}
        self.photographic: bool | None = None  # known of those too

    @abstractmethod
    def sample(self) -> tuple[list[Size], int]:
        """The sizes of some pictures, and the most channels among those, without decoding."""

    @abstractmethod
    def batches(self, to: Preprocessing) -> Iterator[Batch]:
        """Every usable picture, in order. The importer sees to `to.channels`."""

    def wanted_batches(self, to: Preprocessing) -> Iterator[Batch]:
        """Only the pictures of `rows`."""
        wanted = np.zeros(self.count, bool)
        wanted[self.rows] = True
        for batch in self.batches(to):
            if batch.rows[0] > self.rows[-1]:
                break
            taken = wanted[batch.rows]
            if taken.all():
                yield batch
            elif taken.any():
                yield Batch(batch.pixels[taken], batch.rows[taken])


def page_name(name: str, page: int | None) -> str:
    """Such as "stack.tif#0" for a stack's first page."""
    return name if page is None else f"{name}#{page}"


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """`map` on threads, since Pillow, zlib and NumPy release the interpreter lock.

    Unlike Executor.map it takes few items ahead, which bounds memory.
    """
    from joblib import cpu_count  # slow to import

    threads = min(cpu_count(), _MOST_THREADS)
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
