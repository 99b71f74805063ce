"""Bytes as text, in the encodings that editors and spreadsheets save."""

import codecs
import io
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from wherewhat.errors import DataError

logger = logging.getLogger(__name__)

# Left to choose among all code pages, a detector misreads a short file with one accent.
_ENCODINGS = (
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "gb18030", "euc-kr"),
)
# A few accents fit several code pages about equally, and the Western one is the most common.
_PRIOR: dict[str | None, int] = {"cp1252": 2}


@contextmanager
def open_text(file: IO[bytes], name: str) -> Iterator[IO[str]]:
    """A file of any length as lines. A byte that does not decode is an error."""
    try:
        yield io.TextIOWrapper(file, _encoding(file, name))
    except UnicodeError as error:
        raise DataError(
            f"{name} is not a text file in a known encoding. Save it as UTF-8."
        ) from error


def _encoding(file: IO[bytes], name: str) -> str:
    import chardet

    text = _without_repeats(file)
    file.seek(0)
    if text.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    guesses = chardet.detect_all(
        text,
        ignore_threshold=True,
        max_bytes=len(text) + 1,
        include_encodings=_ENCODINGS,
        compat_names=False,
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * _PRIOR.get(guess["encoding"], 1))
    if (found := best["encoding"]) is None:
        raise UnicodeError
    if not (text.isascii() or found.startswith("utf")):
        logger.warning("%s was read as %s. If its words look wrong, save it as UTF-8.", name, found)
    return found


def _without_repeats(file: IO[bytes]) -> bytes:
    """The first line, and each cell of the whole file that is not ASCII, once.

    Labels repeat a few words, and chardet rules out Japanese or Chinese for text that does so.
    """
    first = file.readline()
    if b"\0" in first or first.startswith((codecs.BOM_LE, codecs.BOM_BE)):  # UTF-16 or UTF-32
        return first + file.read()
    cells = (cell for line in file if not line.isascii() for cell in re.split(rb"[\r\n,;\t]", line))
    return first + b"".join(cell + b"\n" for cell in dict.fromkeys(cells) if not cell.isascii())
