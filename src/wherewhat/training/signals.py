"""Ctrl-C and SIGTERM, held back until the run is saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def noting_signals() -> Iterator[list[int]]:
    """Collect the signals that arrive in the block. Python hands them to the main thread only."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return
    before: list[Any] = [
        signal.signal(kind, lambda number, _: received.append(number)) for kind in _SIGNALS
    ]
    try:
        yield received
    finally:
        for kind, handler in zip(_SIGNALS, before, strict=True):
            signal.signal(kind, handler or signal.SIG_DFL)


def leave_as_asked(number: int) -> NoReturn:
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
