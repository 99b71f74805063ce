"""Bytes as text, in the encodings that editors and spreadsheets save."""

import io
from collections.abc import Sequence
from typing import IO

# Left to choose among all code pages, a detector misreads a short file with one accent.
_USUAL = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "latin-1", "cp932", "gb18030", "cp949"),
)
_BLOCK_BYTES = 2**18


def decode_text(content: bytes, encodings: Sequence[str] = _USUAL) -> str:
    return content.decode(_encoding(content, encodings), errors="replace")


def text_stream(file: IO[bytes]) -> IO[str]:
    """A file of any length as lines. The first block that is not plain ASCII tells the encoding."""
    blocks = iter(lambda: file.read(_BLOCK_BYTES), b"")
    telling = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    file.seek(0)
    return io.TextIOWrapper(file, _encoding(telling, _USUAL) if telling else "ascii", "replace")


def _encoding(content: bytes, encodings: Sequence[str]) -> str:
    import chardet

    found = chardet.detect(content, include_encodings=encodings, max_bytes=len(content) + 1)
    return found["encoding"] or "utf-8"
