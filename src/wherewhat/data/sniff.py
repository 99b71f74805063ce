"""Telling what a file is from its first bytes. For pictures, `imagefiles` does so."""

import gzip
import re
import zlib
from contextlib import suppress
from pathlib import Path

PICTURE_ENDING = r"\.(?i:png|jpe?g|jpe|jfif|webp|bmp|gif|tiff?|hei[cf]|avif|p[gp]m)"
PICTURE_NAME = re.compile(rf".*{PICTURE_ENDING}\Z", re.DOTALL)

_CLUTTER = ("__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin")
_HEAD_BYTES = 520
# Libraries of magic numbers know none of the array formats.
_SIGNATURES = {
    "tfrecords": rb".{4}\0{4}.{4}\n",  # a 64-bit length, its checksum, and an Example's first tag
    "parquet": rb"PAR1",
    "npy": rb"\x93NUMPY",
    "zip": rb"PK\x03\x04|PK\x05\x06",
    "archive": rb"\x1f\x8b|7z\xbc\xaf|Rar!|BZh|\xfd7zXZ|.{257}ustar",
    "hdf5": rb"(.{512})?\x89HDF\r\n",  # MATLAB writes a user block first
    "idx": rb"\0\0[\x08\x09\x0b-\x0e][\x03\x04]",
    "idx labels": rb"\0\0[\x08\x09\x0b-\x0e]\x01",
    "pickle": rb"\x80[\x02-\x05]",
}


def is_clutter(path: str) -> bool:
    """Whether this is hidden, or is what a file manager leaves behind."""
    return any(
        (part.startswith(".") and part not in (".", "..")) or part.lower() in _CLUTTER
        for part in path.split("/")
    )


def file_kind(path: Path) -> str | None:
    """A key of _SIGNATURES. IDX files and pickles are also known inside gzip."""
    with path.open("rb") as file:
        kind = _kind(file.read(_HEAD_BYTES))
    if kind == "archive":
        with suppress(OSError, EOFError, zlib.error), gzip.open(path) as unpacked:
            if (inner := _kind(unpacked.read(_HEAD_BYTES))) in ("idx", "idx labels", "pickle"):
                return inner
    return kind


def _kind(head: bytes) -> str | None:
    kinds = (kind for kind, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL))
    return next(kinds, None)
