"""What tells the copies in a group of near-duplicates apart: their files' sizes and content."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from wherewhat.data.dataset import Dataset
from wherewhat.data.readers.listing import Entry, file_entry
from wherewhat.data.readers.pictures import EncodedReader
from wherewhat.data.settings import Request
from wherewhat.data.sources import reader_of
from wherewhat.data.store import is_imported
from wherewhat.errors import WherewhatError
from wherewhat.imagefiles.reading import open_image

_UNKNOWN = {"width": None, "height": None, "bytes": None}


def describe_copies(
    pictures: Dataset, groups: Sequence[Sequence[int]]
) -> list[list[dict[str, Any]]]:
    """For each row of each group: `width`, `height`, `bytes`, `identical_to` and `keep`.

    `identical_to` is the group's first row with the same bytes, if that is another one. Pictures
    without files are compared by their imported pixels. `keep` marks the one with the most pixels,
    and among those the largest file.
    """
    names = pictures.names
    files = _read_files(pictures, {names[row] for g in groups for row in g}) if names else {}
    described = []
    for group in groups:
        first_with: dict[bytes, int] = {}
        copies: list[dict[str, Any]] = []
        for row in group:
            if names and names[row] in files:
                sizes, digest = files[names[row]]
            else:
                sizes = _UNKNOWN
                digest = hashlib.sha256(pictures.pixels([row]).tobytes()).digest()
            first = first_with.setdefault(digest, row)
            copies.append({**sizes, "identical_to": None if first == row else first, "keep": False})
        largest = max(
            copies, key=lambda c: ((c["width"] or 0) * (c["height"] or 0), c["bytes"] or 0)
        )
        largest["keep"] = True
        described.append(copies)
    return described


def _read_files(pictures: Dataset, names: set[str]) -> dict[str, tuple[dict[str, Any], bytes]]:
    """The sizes and the hash of each of these files that can still be read."""
    files = {}
    with suppress(WherewhatError, OSError):
        for entry in _entries(pictures, names):
            with suppress(WherewhatError, OSError), entry.open() as file:
                sizes = _UNKNOWN | {"bytes": entry.size}
                files[entry.name] = sizes, hashlib.sha256(file.read()).digest()
                file.seek(0)
                with open_image(file) as image:
                    sizes["width"], sizes["height"] = image.size
    return files


def _entries(pictures: Dataset, names: set[str]) -> Iterator[Entry]:
    if pictures.manifest.kind == "files":
        yield from (file_entry(name, name) for name in names if Path(name).is_file())
    elif names and pictures.source and not is_imported(source := Path(pictures.source)):
        with reader_of(source, Request()) as reader:
            rows = np.flatnonzero([name in names for name in reader.names or ()])
            if isinstance(reader, EncodedReader) and len(rows):
                yield from (entry for _, entry in reader.entries(rows))
