"""Bounds on input, set above the largest that people really bring."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wherewhat.errors import DataError

MAX_RESOLUTION = 4096
MAX_UNPACKED_BYTES = 10**12  # FFHQ at 1024 px unpacks to 220 GB
MAX_PICTURES = 100_000_000
MAX_FILE_BYTES = 2 * 10**9  # one picture file, or one record
MAX_TABLE_BYTES = 10**9

_SPARE_DISK_BYTES = 50 * 10**6
_MAKE_ROOM = "Make room, lower --resolution, or use another disk (WHEREWHAT_CACHE moves the cache)"


def format_bytes(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def check_unpacked_size(name: str, pictures: int, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise DataError(
            f"{name} unpacks to {format_bytes(size)}, past the limit of "
            f"{format_bytes(MAX_UNPACKED_BYTES)}. Use a part of it."
        )
    if pictures > MAX_PICTURES:
        raise DataError(
            f"{name} holds {pictures:,} pictures, past the limit of {MAX_PICTURES:,}. "
            "Use a part of it."
        )


def check_free_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed + _SPARE_DISK_BYTES > free:
        raise DataError(
            f"The pictures need {format_bytes(needed)} of disk space, but {folder} has "
            f"{format_bytes(free)} free. {_MAKE_ROOM}."
        )


@contextmanager
def naming_full_disk(place: Path) -> Iterator[None]:
    """A write to an open file fails without a path, or with that of a temporary folder."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(error.errno, f"{error.strerror}. {_MAKE_ROOM}", str(place)) from error


def check_table_size(name: str, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise DataError(
            f"{name} holds {format_bytes(size)}, past the limit of {format_bytes(MAX_TABLE_BYTES)} "
            "for a table. Keep only the rows and columns you need."
        )
