"""Which pictures of a long edit are done, so that it can be continued.

The journal lies in the cache, so that a catalogue's folder holds only its pictures. Its first line
stands for what was asked. Each other line is written before its picture's files are.
"""

import hashlib
import json
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from wherewhat.data.fitting import Box
from wherewhat.editing.inputs import InputImage
from wherewhat.errors import SettingsError
from wherewhat.files import cache_dir, write_atomic

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    file: str
    """The first of the picture's results."""
    original: str
    sizes: list[int]
    fit: float
    box: Box


class Journal:
    def __init__(self, out: Path, request: str, resume: bool) -> None:
        """`request` is any text that differs between edits with different results."""
        self._path = cache_dir() / "edits" / f"{_digest(os.fsencode(out.resolve()))}.jsonl"
        self._request = _digest(request.encode(errors="replace"))
        self._entries: dict[str, Entry] = {}
        first, *lines = self._path.read_text().split("\n") if self._path.exists() else [""]
        self.can_continue, self._started = first == self._request, False
        if resume and first and out.exists() and not self.can_continue:
            raise SettingsError(
                f"The last edit into {out} had another model or other values, so --resume "
                "would mix two edits. Give the same ones, or another --out."
            )
        for line in lines if resume and self.can_continue else ():
            with suppress(ValueError):  # cut off by a crash
                entry = Entry(**json.loads(line))
                self._entries[entry.file] = entry
        if resume and not self._entries:
            logger.warning("There is no edit into %s to continue, so this starts one.", out)

    def wrote(self, paths: Sequence[Path]) -> bool:
        return bool(paths) and str(paths[0].resolve()) in self._entries

    def finished(self, given: InputImage, paths: Sequence[Path]) -> Entry | None:
        """Its entry, if the files are whole and the original is as it was."""
        entry = self._entries[str(paths[0].resolve())] if self.wrote(paths) else None
        sizes = [path.stat().st_size for path in paths if path.exists()]
        return entry if entry and (entry.original, entry.sizes) == (_state(given), sizes) else None

    def add(
        self, given: InputImage, paths: Sequence[Path], sizes: list[int], fit: float, box: Box
    ) -> None:
        if not (self._started or self._entries):
            write_atomic(self._path, self._request)
        self._started = True
        entry = Entry(str(paths[0].resolve()), _state(given), sizes, fit, box)
        with self._path.open("a") as file:
            file.write("\n" + json.dumps(asdict(entry)))


def _state(given: InputImage) -> str:
    if not isinstance(source := given.source, Path):
        return _digest(source if isinstance(source, bytes) else source.numpy(force=True).tobytes())
    status = source.stat()
    return f"{source.resolve()} {status.st_size} {status.st_mtime_ns}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
