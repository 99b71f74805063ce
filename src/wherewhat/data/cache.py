"""Imports kept for reuse, under cache_dir()/data/<source>/<what it was made from>-<random>."""

import hashlib
import logging
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from wherewhat.data.limits import naming_full_disk
from wherewhat.data.readers.detect import hash_of_metadata
from wherewhat.data.readers.listing import file_entry
from wherewhat.data.settings import Request
from wherewhat.data.store import FORMAT_VERSION, Store, read_manifest
from wherewhat.errors import DataError
from wherewhat.files import PARTIAL_SUFFIX, cache_dir

logger = logging.getLogger(__name__)

# Raise this whenever the same source and settings would give other pixels or labels.
_READERS_VERSION = 5

Fill = Callable[[Path, list[Path]], None]


def cached(source: str, signatures: tuple[str, str], request: Request, fill: Fill) -> Store:
    """The import that answers `request`, while the pictures and labels have these signatures.

    If there is none, `fill` writes it into a folder, and is told which differ only in the options.
    """
    home = cache_dir() / "data" / _digest(source)
    tables = hash_of_metadata(file_entry(file, file) for file in request.options.labels)
    state = _digest(f"{FORMAT_VERSION} {_READERS_VERSION} {signatures[0]}")
    reading = f"{state}-{_digest(str((request.read_options, request.first_release)))}"
    options = f"{reading}-{_digest(repr(request.options))}"
    whole = f"{options}-{_digest(f'{signatures[1]} {tables}')}"
    if found := _find(home, whole, request):
        return found
    with locked(source):
        if found := _find(home, whole, request):
            return found
        for entry in home.iterdir():
            if entry.is_dir() and not (entry.name.startswith(state) and _is_whole(entry)):
                shutil.rmtree(entry, ignore_errors=True)
        with naming_full_disk(cache_dir()), scratch_folder(home) as partial:
            fill(partial, list(_fitting(home, reading, request)))
            for outdated in list(_fitting(home, options, request)):
                shutil.rmtree(outdated, ignore_errors=True)
            return Store(partial.rename(home / f"{whole}-{partial.stem.lstrip('.')}"))


def uncached(fill: Callable[[Path], None]) -> Store:
    """An import that nothing could find again. Its files vanish once they are no longer mapped."""
    with naming_full_disk(cache_dir()), scratch_folder(cache_dir() / "data") as partial:
        fill(partial)
        return Store(partial)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    folder = parent / f".{secrets.token_hex(6)}{PARTIAL_SUFFIX}"
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def locked(source: str) -> Iterator[None]:
    path = cache_dir() / "data" / _digest(source) / "lock"
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        logger.info("Waiting for another process that is importing %s.", source)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _find(home: Path, start: str, request: Request) -> Store | None:
    for entry in _fitting(home, start, request):
        with suppress(DataError):  # a damaged entry is imported again
            return Store(entry)
    return None


def _fitting(home: Path, start: str, request: Request) -> Iterator[Path]:
    """The entries whose names have this start, and whose pictures are prepared as requested."""
    for entry in sorted(home.glob(f"{start}-*")):
        with suppress(DataError):
            made = read_manifest(entry)
            used = made.preprocessing.value_range
            wanted = request.resolve(made.own_resolution, made.own_channels, used)
            # The import that a model was trained on found the very scale that the model asks for.
            asked = request.model_range
            if made.preprocessing == wanted and asked in (
                made.model_range,
                used or made.model_range,
            ):
                yield entry


def _is_whole(entry: Path) -> bool:
    try:
        Store(entry)
    except DataError:
        return False
    return True


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
