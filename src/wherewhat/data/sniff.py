"""Telling what a file is from its first bytes. Pillow does so for pictures, in decoding.py."""

import gzip
import re
import zlib
from contextlib import suppress
from pathlib import Path

PICTURE_NAME = re.compile(
    r".*\.(png|jpe?g|jpe|jfif|webp|bmp|gif|tiff?|hei[cf]|avif|p[gp]m)\Z", re.IGNORECASE | re.DOTALL
)

_HEAD_BYTES = 520
# Libraries of magic numbers know none of the array formats.
_SIGNATURES = {
    "tfrecords": rb".{4}\0{4}.{4}\n",  # a 64-bit length, its checksum, and an Example's first tag
    "npy": rb"\x93NUMPY",
    "zip": rb"PK\x03\x04|PK\x05\x06",
    "archive": rb"\x1f\x8b|7z\xbc\xaf|Rar!|BZh|\xfd7zXZ|.{257}ustar",
    "hdf5": rb"(.{512})?\x89HDF\r\n",  # MATLAB writes a user block first
    "idx": rb"\0\0[\x08\x09\x0b-\x0e][\x03\x04]",
    "idx labels": rb"\0\0[\x08\x09\x0b-\x0e]\x01",
    "pickle": rb"\x80[\x02-\x05]",
}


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
