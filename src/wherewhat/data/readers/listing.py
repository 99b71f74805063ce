"""The files of a folder tree or a zip, sorted into pictures and the rest."""

import io
import logging
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

from wherewhat.data.decoding import is_picture
from wherewhat.data.limits import MAX_FILE_BYTES, check_unpacked_size, format_bytes
from wherewhat.data.sniff import PICTURE_NAME
from wherewhat.data.store import MANIFEST
from wherewhat.data.text import decode_text
from wherewhat.errors import DataError

logger = logging.getLogger(__name__)

_CLUTTER = ("__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin")
# These begin like TIFF, which would give their thumbnails.
_RAW_PHOTOS = (".arw", ".cr2", ".dng", ".nef", ".nrw", ".orf", ".pef", ".rw2", ".srw")


@dataclass(frozen=True, slots=True)
class Entry:
    name: str  # relative, with forward slashes
    size: int
    open: Callable[[], IO[bytes]]
    changed: tuple[int, ...] = ()

    @property
    def base_name(self) -> str:
        return self.name.rpartition("/")[2].lower()

    @property
    def suffix(self) -> str:
        _, dot, ending = self.base_name.rpartition(".")
        return dot + ending if dot else ""


@dataclass
class Listing:
    pictures: list[Entry] = field(default_factory=list)
    others: list[Entry] = field(default_factory=list)


def list_folder(folder: Path) -> Listing:
    return _sort(_walk(str(folder), "", set()))


def list_zip(name: str, archive: zipfile.ZipFile) -> Listing:
    members = [member for member in archive.infolist() if not member.is_dir()]
    check_unpacked_size(name, len(members), sum(member.file_size for member in members))
    if any(member.flag_bits & 1 for member in members):
        raise DataError(f"{name} needs a password. Unpack it, and give the folder instead.")
    entries = (
        Entry(_member_name(member), member.file_size, partial(_open_member, archive, member))
        for member in members
    )
    return _sort(e for e in entries if not any(map(_is_clutter, e.name.split("/"))))


def file_entry(path: str, name: str) -> Entry:
    opener = partial(open, path, "rb")
    try:
        status = os.stat(path)  # noqa: PTH116 (pathlib doubles the time to list a large folder)
    except OSError:  # a broken link, which is reported when it is read
        return Entry(name, 0, opener)
    return Entry(name, status.st_size, opener, (status.st_mtime_ns, status.st_ctime_ns))


def _is_clutter(part: str) -> bool:
    return (part.startswith(".") and part not in (".", "..")) or part.lower() in _CLUTTER


def _walk(folder: str, prefix: str, visited: set[Path]) -> Iterator[Entry]:
    real = Path(folder).resolve()
    if real in visited:  # a link back into the tree
        return
    visited.add(real)
    if prefix and not os.access(folder, os.R_OK | os.X_OK):
        logger.warning("Left out %s, which may not be read.", folder)
        return
    with os.scandir(folder) as scan:
        children = {child.name: child for child in scan if not _is_clutter(child.name)}
    if prefix and (MANIFEST in children or {"config.toml", "log.jsonl"} <= children.keys()):
        return  # our own output: an import, or a run with its sample pictures
    for name, child in sorted(children.items()):
        if child.is_dir():
            yield from _walk(child.path, f"{prefix}{name}/", visited)
        elif child.is_file() or (child.is_symlink() and not Path(child.path).exists()):
            yield file_entry(child.path, prefix + name)


def _sort(entries: Iterator[Entry]) -> Listing:
    listing = Listing()
    for entry in sorted(entries, key=lambda entry: entry.name):
        (listing.pictures if is_picture_entry(entry) else listing.others).append(entry)
    return listing


def is_picture_entry(entry: Entry) -> bool:
    """By name, so that a damaged picture gets reported; otherwise by content."""
    if PICTURE_NAME.match(entry.name):
        return True
    if entry.suffix not in _RAW_PHOTOS:
        with suppress(OSError, DataError), entry.open() as file:
            return is_picture(file)
    return False


def _member_name(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not (name.isascii() or member.flag_bits & 0x800):  # macOS writes UTF-8 without this flag
        name = decode_text(name.encode("cp437"), ("utf-8", "cp437"))
    return name.replace("\\", "/").removeprefix("./")


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.file_size > MAX_FILE_BYTES:
        raise DataError(
            f"it unpacks to {format_bytes(member.file_size)}, past the limit of "
            f"{format_bytes(MAX_FILE_BYTES)} for one file"
        )
    try:
        if member.file_size > 2**24:  # streamed, so that only what is needed gets unpacked
            return archive.open(member)
        return io.BytesIO(archive.read(member))
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise DataError(f"it cannot be unpacked: {error}") from error
