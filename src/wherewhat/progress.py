"""Progress on stderr: a live bar on a terminal, and an occasional plain line elsewhere."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)

_SECONDS_BETWEEN_PLAIN_LINES = 15.0

T = TypeVar("T")


class Bar:
    """The state of one task. `note` is free text after the percentage, such as a rate."""

    def __init__(self, description: str, total: float, done: float, live: Progress | None) -> None:
        self._description = description
        self._total = max(total, 1e-9)
        self._done = self._done_at_start = done
        self._started = self._last_line = time.monotonic()
        self._live = live
        if live:
            self._task = live.add_task(description, total=self._total, status="")
            self.update(done)

    def advance(self, amount: float = 1) -> None:
        self.update(self._done + amount)

    def update(self, done: float, note: str = "") -> None:
        self._done = done
        now = time.monotonic()
        if self._live:
            self._live.update(self._task, completed=done, status=self._status(now, note))
        elif now - self._last_line >= _SECONDS_BETWEEN_PLAIN_LINES:
            self._last_line = now
            console.print(f"{self._description}: {self._status(now, note)}")

    def _status(self, now: float, note: str) -> str:
        parts = [f"{min(self._done / self._total, 1):.0%}", note]
        if (gained := self._done - self._done_at_start) > 0:
            left = max(self._total - self._done, 0) * (now - self._started) / gained
            parts.append(f"{timedelta(seconds=round(left))} left")
        return ", ".join(filter(None, parts))


@contextmanager
def progress_bar(description: str, total: float, done: float = 0) -> Iterator[Bar]:
    """Show a task's progress while the block runs. Bars may be nested."""
    if not console.is_terminal:
        yield Bar(description, total, done, live=None)
        return
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        TextColumn("{task.fields[status]}", markup=False),
    )
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=2, redirect_stdout=False
    ) as live:
        yield Bar(description, total, done, live)


def tracked(description: str, items: Sequence[T]) -> Iterator[T]:
    """Each item in turn, under a bar that counts those that are done."""
    with progress_bar(description, len(items)) as bar:
        for item in items:
            yield item
            bar.advance()
