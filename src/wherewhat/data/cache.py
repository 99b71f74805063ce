"""Imports kept for reuse, under cache_dir()/data/<source>/<what it was made from>-<random>."""

import errno
import logging
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from wherewhat.data.limits import format_bytes
from wherewhat.data.readers.listing import file_entry, hash_of_metadata
from wherewhat.data.settings import Request
from wherewhat.data.store import FORMAT_VERSION, Store, read_manifest
from wherewhat.errors import DataError
from wherewhat.files import PARTIAL_SUFFIX, cache_dir, short_hash

logger = logging.getLogger(__name__)

# Raise this whenever the same source and settings would give other pixels or labels.
_READERS_VERSION = 5

_SPARE_DISK_BYTES = 50 * 10**6
_MAKE_ROOM = "Make room, lower --resolution, or use another disk (WHEREWHAT_CACHE moves the cache)"

Fill = Callable[[Path, list[Store]], None]


def cached(source: str, signatures: tuple[str, str], request: Request, fill: Fill) -> Store:
    """The import that answers `request`, while the pictures and labels have these signatures.

    If there is none, `fill` writes it into a folder, and is told which differ only in the options.
    """
    home = cache_dir() / "data" / _digest(source)
    tables = hash_of_metadata(map(file_entry, request.options.labels))
    state = _digest(f"{FORMAT_VERSION} {_READERS_VERSION} {signatures[0]}")
    reading = f"{state}-{_digest(str((request.read_options, request.first_release)))}"
    options = f"{reading}-{_digest(repr(request.options))}"
    whole = f"{options}-{_digest(f'{signatures[1]} {tables}')}"
    if found := next(_fitting(home, whole, request), None):
        return found
    with locked(source):
        if found := next(_fitting(home, whole, request), None):
            return found
        for entry in home.iterdir():
            if entry.is_dir() and not (entry.name.startswith(state) and _is_whole(entry)):
                shutil.rmtree(entry, ignore_errors=True)
        token = secrets.token_hex(6)
        with scratch_folder(home, token, cache_dir()) as partial:
            fill(partial, list(_fitting(home, reading, request)))
            for outdated in [store.folder for store in _fitting(home, options, request)]:
                shutil.rmtree(outdated, ignore_errors=True)
            return Store(partial.rename(home / f"{whole}-{token}"))


def uncached(fill: Callable[[Path], None]) -> Store:
    """An import that nothing could find again. Its files vanish once they are no longer mapped."""
    with scratch_folder(cache_dir() / "data", secrets.token_hex(6), cache_dir()) as partial:
        fill(partial)
        return Store(partial)


@contextmanager
def scratch_folder(parent: Path, name: str, place: Path) -> Iterator[Path]:
    """An empty, hidden folder for the length of the block. A full disk is reported for `place`."""
    folder = parent / f".{name}{PARTIAL_SUFFIX}"
    shutil.rmtree(folder, ignore_errors=True)  # left by an import that was killed
    try:
        folder.mkdir(parents=True)
        yield folder
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(error.errno, f"{error.strerror}. {_MAKE_ROOM}", str(place)) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def check_free_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed + _SPARE_DISK_BYTES > free:
        raise DataError(
            f"The pictures need {format_bytes(needed)} of disk space, but {folder} has "
            f"{format_bytes(free)} free. {_MAKE_ROOM}."
        )


@contextmanager
def locked(source: str) -> Iterator[None]:
    home = cache_dir() / "data" / _digest(source)
    home.mkdir(parents=True, exist_ok=True)
    lock = FileLock(home / "lock")
    try:
        held = lock.acquire(timeout=1)
    except Timeout:
        logger.info("Waiting for another process that is importing %s.", source)
        held = lock.acquire()
    with held:
        yield


def _fitting(home: Path, start: str, request: Request) -> Iterator[Store]:
    """The entries whose names have this start, and whose pictures are prepared as requested."""
    for entry in sorted(home.glob(f"{start}-*")):
        with suppress(DataError):  # a damaged entry is imported again
            made = read_manifest(entry)
            used = made.preprocessing.value_range
            wanted = request.resolve(made.own_resolution, made.own_channels, used)
            # The import that a model was trained on found the very scale that the model asks for.
            scales = (made.model_range, used or made.model_range)
            if made.preprocessing == wanted and request.model_range in scales:
                yield Store(entry)


def _is_whole(entry: Path) -> bool:
    try:
        Store(entry)
    except DataError:
        return False
    return True


def _digest(text: str) -> str:
    return short_hash(text.encode(errors="backslashreplace"))[:16]
