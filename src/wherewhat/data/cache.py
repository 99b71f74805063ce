"""Imports kept for reuse, under cache_dir()/data/<source>/<state of the source>-<random>."""

import hashlib
import logging
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from wherewhat.data.limits import naming_full_disk
from wherewhat.data.settings import Request
from wherewhat.data.store import FORMAT_VERSION, Manifest, Store, read_manifest
from wherewhat.errors import DataError
from wherewhat.files import PARTIAL_SUFFIX, cache_dir

logger = logging.getLogger(__name__)

# Raise this whenever the same source and settings would give other pixels or labels.
_READERS_VERSION = 1

Fill = Callable[[Path], None]


def cached(source: str, signature: str, request: Request, fill: Fill) -> Store:
    """The import that answers `request`. If there is none, `fill` writes it into a folder."""
    home = cache_dir() / "data" / _digest(source)
    state = _digest(f"{FORMAT_VERSION} {_READERS_VERSION} {signature}")
    if found := _find(home, state, request):
        return found
    with locked(source):
        if found := _find(home, state, request):
            return found
        for entry in home.iterdir():
            if entry.is_dir() and not (entry.name.startswith(state) and _is_whole(entry)):
                shutil.rmtree(entry, ignore_errors=True)
        with naming_full_disk(cache_dir()), scratch_folder(home) as partial:
            fill(partial)
            return Store(partial.rename(home / f"{state}-{partial.stem.lstrip('.')}"))


def uncached(fill: Fill) -> Store:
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


def _find(home: Path, state: str, request: Request) -> Store | None:
    for entry in sorted(home.glob(f"{state}-*")):
        with suppress(DataError):  # a damaged entry is imported again
            made = read_manifest(entry)
            wanted = request.resolve(made.own_resolution, made.own_channels)
            same = (made.preprocessing, made.read_options) == (wanted, request.read_options)
            if same and _is_current(made):
                return Store(entry)
    return None


def _is_current(made: Manifest) -> bool:
    """Earlier imports ignored --value-range for colour files, and skipped float ones."""
    affected = "value_range" in made.read_options or made.skipped
    return made.reads_deep_colour or not (made.has_names and affected)


def _is_whole(entry: Path) -> bool:
    try:
        Store(entry)
    except DataError:
        return False
    return True


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
