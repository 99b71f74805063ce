"""What the importer needs from a source."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from wherewhat.data.fitting import Size
from wherewhat.data.labels import Labels
from wherewhat.data.readers.listing import Entry, Listing
from wherewhat.data.settings import Preprocessing
from wherewhat.errors import DataError, printable

BATCH_BYTES = 4 * 2**20


@dataclass
class Batch:
    """Fitted pictures, n×H×W×C uint8 with 1 or 3 channels, and each one's row in the source."""

    pixels: np.ndarray
    rows: np.ndarray


@dataclass
class Findings:
    """What a reader met. Sizes and modes are those of the source, before any conversion."""

    sizes: Counter[Size] = field(default_factory=Counter)
    modes: Counter[str] = field(default_factory=Counter)
    skipped: dict[str, str] = field(default_factory=dict)  # path: reason
    warnings: list[str] = field(default_factory=list)
    stacks: dict[int, int] = field(default_factory=dict)  # row: the pages that were read of it


@dataclass(frozen=True)
class Beside:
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
        self.beside: Beside | None = None
        self.rows = np.arange(count)  # those that are wanted; a reader may pass over the others
        self.most_pages: int | None = None  # that are wanted of each stack
        self.findings = Findings()
        # Black and white in all but 8-bit pictures. If none was given, `batches` finds it.
        self.value_range: tuple[float, float] | None = None
        self.recipe_applied = False  # true of pictures that were imported before
        self.crop: str | None = None  # in place of the request's, for such pictures
        self.photographic: bool | None = None  # known of those too

    @abstractmethod
    def sample(self) -> tuple[list[Size], int]:
        """The sizes of some pictures, and the most channels among those, without decoding."""

    @abstractmethod
    def batches(self, to: Preprocessing) -> Iterator[Batch]:
        """Every usable picture, in order. The importer sees to `to.channels` and `rows`."""


def page_name(name: str, page: int | None) -> str:
    """Such as "stack.tif#0" for a stack's first page."""
    return name if page is None else f"{name}#{page}"


def some(items: Sequence[str], shown: int = 3) -> str:
    """The first few items, for a message."""
    more = f" and {len(items) - shown:,} more" if len(items) > shown else ""
    return printable(", ".join(items[:shown]) + more)


def nothing_readable(name: str, skipped: dict[str, str]) -> DataError:
    return DataError(
        f"No usable picture in {name}: none of its {len(skipped):,} picture files can be read. "
        f"Found {describe_skipped(skipped, 2)}."
    )


def describe_skipped(skipped: dict[str, str], shown: int) -> str:
    return some([f"{path} ({reason})" for path, reason in skipped.items()], shown)


def strict_stop(name: str, skipped: dict[str, str]) -> DataError:
    return DataError(
        f"In {name}, cannot read {describe_skipped(skipped, 3)}. "
        "Remove or replace it, or drop --strict to skip it."
    )
