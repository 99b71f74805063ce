"""What `edit` wrote into a folder, and which pictures of a long edit are done.

Both records lie in the cache, so that a catalogue's folder holds only its pictures. The journal's
first line stands for what was asked. Each other line is written before its picture's files are.
"""

import json
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wherewhat.data.fitting import Box
from wherewhat.editing.inputs import InputImage
from wherewhat.errors import SettingsError
from wherewhat.files import Ledger, cache_dir, short_hash, write_atomic

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Written:
    """A picture that is done."""

    given: InputImage
    paths: list[Path]
    fit: float
    box: Box


def ledger_of(out: Path) -> Ledger:
    """Of every edit into `out`, whatever was asked."""
    return Ledger(out, _record_file(out, ".written"))


class Journal:
    def __init__(self, out: Path, request: str, resume: bool) -> None:
        """`request` is any text that differs between edits with different results."""
        self._path = _record_file(out, ".journal")
        self._request = short_hash(request.encode(errors="replace"))
        self._entries: dict[str, dict[str, Any]] = {}
        """By the first of each picture's results."""
        first, *lines = self._path.read_text().split("\n") if self._path.exists() else [""]
        self.can_continue = first == self._request
        if resume and first and out.exists() and not self.can_continue:
            raise SettingsError(
                f"The last edit into {out} had another model or other values, so --resume "
                "would mix two edits. Give the same ones, or another --out."
            )
        for line in lines if resume and self.can_continue else ():
            with suppress(ValueError):  # cut off by a crash
                entry = json.loads(line)
                self._entries[entry["file"]] = entry
        if resume and not self._entries:
            logger.warning("There is no edit into %s to continue, so this starts one.", out)
        self.is_resumed = self._started = bool(self._entries)

    def finished(self, given: InputImage, paths: list[Path]) -> Written | None:
        """The picture, if it is done, and the original and all its results are as they were."""
        entry = self._entries.get(str(paths[0].resolve()))
        if entry is None or entry["original"] != _state(given):
            return None
        if entry["hashes"] != [short_hash(path.read_bytes()) for path in paths if path.is_file()]:
            return None
        return Written(given, paths, entry["fit"], entry["box"])

    def add(self, written: Written, contents: Sequence[bytes]) -> None:
        """Note a picture, with the content of each of its results."""
        if not self._started:
            write_atomic(self._path, self._request)
            self._started = True
        entry = {
            "file": str(written.paths[0].resolve()),
            "original": _state(written.given),
            "hashes": [short_hash(content) for content in contents],
            "fit": written.fit,
            "box": written.box,
        }
        with self._path.open("a") as file:
            file.write("\n" + json.dumps(entry))


def _record_file(out: Path, suffix: str) -> Path:
    return cache_dir() / "edits" / f"{short_hash(os.fsencode(out.resolve()))}{suffix}"


def _state(given: InputImage) -> str:
    source = given.source
    if isinstance(source, Path):
        status = source.stat()
        return f"{source.resolve()} {status.st_size} {status.st_mtime_ns}"
    return short_hash(source if isinstance(source, bytes) else source.numpy(force=True).tobytes())
