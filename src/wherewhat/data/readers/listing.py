"""The files of a folder tree or a zip, sorted into pictures and the rest."""

import hashlib
import io
import logging
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any

from wherewhat.data.limits import MAX_FILE_BYTES, check_unpacked_size, format_bytes
from wherewhat.data.sniff import PICTURE_NAME, is_clutter
from wherewhat.data.store import MANIFEST
from wherewhat.errors import DataError
from wherewhat.files import PathLike
from wherewhat.imagefiles.reading import is_picture

logger = logging.getLogger(__name__)

OWN_TEXT_LABELS = ("labels.csv", "labels.tsv")

_TABLE = r"\.(csv|tsv|txt|jsonl|parquet|xlsx|xls|ods)(\.(txt|csv|gz|zip))?"
_OWN_LABELS = re.compile(f"labels{_TABLE}")
# Hugging Face's image folders, CelebA, and StyleGAN2-ADA.
_PUBLISHED_LABELS = re.compile(
    rf"metadata\.(csv|jsonl|parquet)|(list_attr_celeba|identity_celeba|list_eval_partition){_TABLE}"
    r"|dataset\.json"
)
# Windows writes the names in a zip in its own country's code page, and does not say which.
# The last two match a table so short that it was itself taken for Western text.
_ZIP_ENCODINGS = (
    "cp932",
    "gb18030",
    "cp949",
    "cp950",
    "cp866",
    "cp852",
    "cp850",
    "cp1252",
    "latin-1",
)
# These begin like TIFF, which would give their thumbnails.
_RAW_PHOTOS = (".arw", ".cr2", ".dng", ".nef", ".nrw", ".orf", ".pef", ".rw2", ".srw")


@dataclass(frozen=True, slots=True)
class Entry:
    name: str  # relative, with forward slashes
    size: int
    open: Callable[[], IO[bytes]]
    changed: tuple[int, ...] = ()
    raw_name: bytes | None = None  # if its encoding is not known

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

    def only(self, rows: Iterable[int]) -> "Listing":
        return Listing([self.pictures[row] for row in rows], self.others)

    def label_files(self) -> list[Entry]:
        """The user's own, or else those that were published with the pictures."""
        own = [entry for entry in self.others if _OWN_LABELS.fullmatch(entry.base_name)]
        text = [entry for entry in own if entry.base_name.startswith(OWN_TEXT_LABELS)]
        return text or own or [entry for entry in self.others if is_label_file(entry.base_name)]

    def other_spellings(self) -> list[list[str]]:
        """The pictures' names in each code page that could be theirs."""
        spellings = []
        for encoding in _ZIP_ENCODINGS if any(e.raw_name for e in self.pictures) else ():
            with suppress(UnicodeDecodeError):
                names = [
                    e.raw_name.decode(encoding) if e.raw_name else e.name for e in self.pictures
                ]
                spellings.append(list(map(_tidy, names)))
        return spellings


def is_label_file(name: str) -> bool:
    return any(known.fullmatch(name.lower()) for known in (_OWN_LABELS, _PUBLISHED_LABELS))


def list_folder(folder: Path) -> Listing:
    return _sort(_walk(str(folder), "", set()))


def list_zip(name: str, archive: zipfile.ZipFile) -> Listing:
    members = [member for member in archive.infolist() if not member.is_dir()]
    check_unpacked_size(name, len(members), sum(member.file_size for member in members))
    if any(member.flag_bits & 1 for member in members):
        raise DataError(f"{name} needs a password. Unpack it, and give the folder instead.")
    entries = (_member_entry(archive, member) for member in members)
    return _sort(entry for entry in entries if not is_clutter(entry.name))


def file_entry(path: PathLike, name: str | None = None) -> Entry:
    name = name or os.fspath(path)
    opener: Callable[[], IO[Any]] = partial(open, path, "rb")
    try:
        status = os.stat(path)  # noqa: PTH116 (pathlib doubles the time to list a large folder)
    except OSError:  # a broken link, which is reported when it is read
        return Entry(name, 0, opener)
    return Entry(name, status.st_size, opener, (status.st_mtime_ns, status.st_ctime_ns))


def hash_of_metadata(entries: Iterable[Entry]) -> str:
    state = hashlib.sha256()
    for entry in entries:
        state.update(ascii((entry.name, entry.size, entry.changed)).encode())
    return state.hexdigest()


def _walk(folder: str, prefix: str, visited: set[Path]) -> Iterator[Entry]:
    real = Path(folder).resolve()
    if real in visited:  # a link back into the tree
        return
    visited.add(real)
    if prefix and not os.access(folder, os.R_OK | os.X_OK):
        logger.warning("Left out %s, which may not be read.", folder)
        return
    with os.scandir(folder) as scan:
        children = {child.name: child for child in scan if not is_clutter(child.name)}
    is_run = {"config.toml", "log.jsonl"} <= children.keys()
    if prefix and (MANIFEST in children or is_run):
        return  # our own output: an import, or a run with its sample pictures
    if is_run:  # A run that was written into the folder of its own pictures.
        children.pop("progress", None)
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


def _member_entry(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Entry:
    name, raw = member.filename, None
    if not (name.isascii() or member.flag_bits & 0x800):  # macOS writes UTF-8 without this flag
        raw = member.orig_filename.encode("cp437")
        with suppress(UnicodeDecodeError):
            name = raw.decode()
    return Entry(_tidy(name), member.file_size, partial(_open_member, archive, member), (), raw)


def _tidy(name: str) -> str:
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
