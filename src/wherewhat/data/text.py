"""Bytes as text, in the encodings that editors and spreadsheets save."""

import io
from collections.abc import Sequence
from typing import IO, BinaryIO, cast

from wherewhat.errors import DataError

# Left to choose among all code pages, a detector misreads a short file with one accent.
_USUAL = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp932", "gb18030", "cp949"),
)


def decode_text(content: bytes, encodings: Sequence[str] = _USUAL, name: str = "The file") -> str:
    return content.decode(_encoding(io.BytesIO(content), encodings, name))


def text_lines(file: IO[bytes], name: str) -> IO[str]:
    """A file of any length, a line at a time."""
    encoding = _encoding(file, _USUAL, name)
    file.seek(0)
    return io.TextIOWrapper(file, encoding)


def _encoding(file: IO[bytes], encodings: Sequence[str], name: str) -> str:
    import bytesense

    found = bytesense.from_fp(cast(BinaryIO, file), cp_isolation=list(encodings), use_hints=False)
    if found.encoding is None:
        raise DataError(f"{name} is not a text file in a known encoding. Save it as UTF-8.")
    return found.encoding
