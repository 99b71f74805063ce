"""Bytes as text, in the encodings that editors and spreadsheets save."""

from collections.abc import Sequence

# Left to choose among all code pages, a detector misreads a short file with one accent.
_USUAL = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "latin-1")


def decode_text(content: bytes, encodings: Sequence[str] = _USUAL) -> str:
    import chardet

    found = chardet.detect(content, include_encodings=encodings, max_bytes=len(content) + 1)
    return content.decode(found["encoding"] or "utf-8", errors="replace")
