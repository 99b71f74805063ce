"""What an import skipped, left out and paired, and telling the user of it."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from wherewhat.errors import DataError, printable

logger = logging.getLogger(__name__)


@dataclass
class Findings:
    """What a reader met. Sizes and modes are those of the source, before any conversion."""

    sizes: Counter[tuple[int, int]] = field(default_factory=Counter)
    modes: Counter[str] = field(default_factory=Counter)
    skipped: dict[str, str] = field(default_factory=dict)  # path: reason
    warnings: list[str] = field(default_factory=list)
    stacks: dict[int, int] = field(default_factory=dict)  # row: the pages that were read of it


class Join(BaseModel):
    """`matched` `of` the pictures have one of the table's `rows`."""

    table: str
    key: str
    matched: int
    of: int
    rows: int

    def sentence(self, subject: str = "picture") -> str:
        return (
            f"Paired {self.matched:,} of {self.of:,} {subject}s with the {self.rows:,} rows of "
            f"{self.table}, by {self.key}."
        )


class Matching(BaseModel):
    """What came of choosing pictures and attaching their labels."""

    left_out: dict[str, list[str]] = {}
    """Pictures, by the reason."""
    joins: list[Join] = []
    rows_without_picture: list[str] = []
    pictures_without_row: list[str] = []
    cautions: list[str] = []
    notes: list[str] = []


def report_matching(matching: Matching, subject: str = "picture") -> None:
    for reason, names in matching.left_out.items():
        logger.info("Left out %s %s(s): %s.", f"{len(names):,}", subject, reason)
    for line in (*(join.sentence(subject) for join in matching.joins), *matching.notes):
        logger.info("%s", line)
    # A table that covers every picture is often that of a larger set.
    if lacking := matching.pictures_without_row:
        if spare := matching.rows_without_picture:
            problem = "row(s) of labels name no picture, or several"
            logger.warning("%d %s: %s.", len(spare), problem, first_few(spare))
        logger.warning(
            "%d %s(s) have no row of labels: %s.", len(lacking), subject, first_few(lacking)
        )
    for warning in matching.cautions:
        logger.warning("%s", warning)


def first_few(items: Sequence[str], shown: int = 3) -> str:
    """The first few items, for a message."""
    more = f" and {len(items) - shown:,} more" if len(items) > shown else ""
    return printable(", ".join(items[:shown]) + more)


def nothing_readable(name: str, skipped: dict[str, str]) -> DataError:
    return DataError(
        f"No usable picture in {name}: none of its {len(skipped):,} picture files can be read. "
        f"Found {describe_skipped(skipped, 2)}."
    )


def describe_skipped(skipped: dict[str, str], shown: int) -> str:
    return first_few([f"{path} ({reason})" for path, reason in skipped.items()], shown)


def strict_stop(name: str, skipped: dict[str, str]) -> DataError:
    return DataError(
        f"In {name}, cannot read {describe_skipped(skipped, 3)}. "
        "Remove or replace it, or drop --strict to skip it."
    )
