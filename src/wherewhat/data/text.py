"""Bytes as text, in the encodings that editors and spreadsheets save."""

import io
from collections.abc import Sequence
from typing import IO

from wherewhat.errors import DataError

# Left to choose among all code pages, a detector misreads a short file with one accent.
_USUAL = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp932", "gb18030", "cp949"),
)


def decode_text(content: bytes, encodings: Sequence[str] = _USUAL, name: str = "The file") -> str:
    return content.decode(_encoding(content, encodings, name))


def text_lines(content: bytes, name: str) -> IO[str]:
    """The same a line at a time, since a large table takes several times the memory as text."""
    return io.TextIOWrapper(io.BytesIO(content), _encoding(content, _USUAL, name))


def _encoding(content: bytes, encodings: Sequence[str], name: str) -> str:
    import bytesense

    found = bytesense.from_bytes(content, cp_isolation=list(encodings), use_hints=False)
    if found.encoding is None:
        raise DataError(f"{name} is not a text file in a known encoding. Save it as UTF-8.")
    return found.encoding
