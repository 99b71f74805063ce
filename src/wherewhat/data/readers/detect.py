"""Choosing a reader by what a file or folder holds, not by its name."""

import hashlib
import importlib.util
import re
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from wherewhat.data.findings import first_few
from wherewhat.data.readers.base import Reader, Sidecars
from wherewhat.data.readers.listing import (
    Entry,
    Listing,
    file_entry,
    is_label_file,
    is_picture_entry,
    list_folder,
    list_zip,
)
from wherewhat.data.readers.numpy_files import labels_file, read_idx, read_npy, read_npz
from wherewhat.data.readers.pictures import PictureReader, read_picture_file
from wherewhat.data.settings import Request
from wherewhat.data.sniff import PICTURE_NAME, file_kind, is_clutter
from wherewhat.errors import DataError, import_extra

_DATA_FILES = ("npy", "zip", "hdf5", "idx", "tfrecords", "parquet")
_SHARDED = ("tfrecords", "parquet")
_MOST_PREVIEWS = 10  # pictures that may lie beside IDX files or TFRecords without being the set
_SHARD = re.compile(r"-\d+-of-\d+")
_REFUSALS = {
    "pickle": "is a pickle, which is never loaded because it can run code. "
    "Save the pictures with numpy.save.",
    "archive": "is an archive other than zip. Unpack it, and give the folder.",
    "idx labels": "holds only labels. Give the images file beside it.",
    None: "is in no format that can be read. Give a folder or zip of pictures, or an npy, npz, "
    "HDF5, Parquet, IDX or TFRecords file.",
}


def open_reader(path: Path, request: Request, cleanup: ExitStack) -> Reader:
    """`cleanup` closes whatever the reader keeps open."""
    if path.is_dir():
        return _read_folder(path, request, cleanup)
    reader = _read_file(path, request, cleanup)
    reader.sidecars = _sidecars(path)
    return reader


def _read_file(path: Path, request: Request, cleanup: ExitStack) -> Reader:
    kind = file_kind(path) if path.is_file() else None
    if kind == "npy":
        return read_npy(path, request)
    if kind == "zip":
        return _read_zip(path, cleanup.enter_context(zipfile.ZipFile(path)), request)
    if kind == "hdf5":
        from wherewhat.data.readers.hdf5 import read_hdf5  # h5py is slow to import

        return read_hdf5(path, request, cleanup)
    if kind == "idx":
        return read_idx(path, request)
    if kind in _SHARDED:
        return _read_shards(kind, path, [path], request)
    entry = file_entry(str(path), path.name)
    if kind is None and path.is_file() and is_picture_entry(entry):
        return read_picture_file(str(path), entry, request)
    if is_label_file(path.name):
        raise DataError(f"{path} holds only labels. Give the folder that it lies in.")
    raise DataError(f"{path} {_REFUSALS[kind]}")


def signatures(path: Path) -> tuple[str, str]:
    """Of the pictures and of their label files. Each changes with any of those files."""
    is_shared = False
    if path.is_dir():
        listing = list_folder(path)
        data_files = _data_files(path, listing)
        entries, labels = list(listing.pictures), listing.label_files()
    else:
        sidecars = _sidecars(path)
        data_files, entries, labels, is_shared = {path: ""}, [], sidecars.tables, sidecars.is_shared
    partners = filter(None, (labels_file(file) for file in data_files if "idx3" in file.name))
    entries += [file_entry(str(file), file.name) for file in (*data_files, *partners)]
    # Files that were skipped for want of the extra are read once it is there.
    has_heic = importlib.util.find_spec("pillow_heif") is not None
    return f"{hash_of_metadata(entries)} {has_heic}", f"{hash_of_metadata(labels)} {is_shared}"


def files_read(path: Path) -> list[Path]:
    """The files that opening `path` may read: pictures, data files, and the labels with them."""
    if path.is_dir():
        listing = list_folder(path)
        tables = [entry for entry in listing.others if is_label_file(entry.base_name)]
        files = [path / entry.name for entry in (*listing.pictures, *tables)]
        data_files = list(_data_files(path, listing))
    else:
        files, data_files = [Path(entry.name) for entry in _sidecars(path).tables], [path]
    partners = filter(None, (labels_file(file) for file in data_files if "idx3" in file.name))
    return [*data_files, *partners, *files]


def hash_of_metadata(entries: Iterable[Entry]) -> str:
    state = hashlib.sha256()
    for entry in entries:
        state.update(ascii((entry.name, entry.size, entry.changed)).encode())
    return state.hexdigest()


def _sidecars(file: Path) -> Sidecars:
    if PICTURE_NAME.match(file.name):
        return Sidecars([])
    others = [p for p in sorted(file.parent.glob("*")) if p != file and not is_clutter(p.name)]
    tables = [file_entry(str(p), p.as_posix()) for p in others if is_label_file(p.name)]
    is_shared = any(
        PICTURE_NAME.match(p.name) or (p.suffix == file.suffix and not is_label_file(p.name))
        for p in others
    )
    return Sidecars(Listing(others=tables).label_files(), is_shared and bool(tables))


def _read_shards(kind: str, source: Path, files: list[Path], request: Request) -> Reader:
    if kind == "tfrecords":
        module = import_extra("wherewhat.data.readers.tfrecords", "tfrecords", "Reading TFRecords")
        return module.RecordReader(files, request)
    from wherewhat.data.readers.arrow import read_parquet  # pyarrow is slow to import

    return read_parquet(source, files, request)


def _read_zip(path: Path, archive: zipfile.ZipFile, request: Request) -> Reader:
    names = archive.namelist()
    if names and all(name.endswith(".npy") for name in names):
        return read_npz(path, archive, request)
    if any(name.endswith("/data.pkl") for name in names):  # torch.save
        raise DataError(f"{path} {_REFUSALS['pickle']}")
    return PictureReader(str(path), "zip", list_zip(str(path), archive), request)


def _read_folder(folder: Path, request: Request, cleanup: ExitStack) -> Reader:
    listing = list_folder(folder)
    files = _data_files(folder, listing)
    if not files:
        return PictureReader(str(folder), "folder", listing, request)
    tables = [folder / entry.name for entry in listing.label_files()]

    def with_tables(reader: Reader, file: Path) -> Reader:
        above = [table for table in tables if table.parent in file.parents and table not in files]
        reader.sidecars = Sidecars([file_entry(str(table), table.as_posix()) for table in above])
        return reader

    for sharded in _SHARDED:
        if shards := [file for file, kind in files.items() if kind == sharded]:
            return with_tables(_read_shards(sharded, folder, shards, request), shards[0])
    training = [file for file, kind in files.items() if kind == "idx" and "train" in file.name]
    choices = training or list(files)
    if len({str(file).removesuffix(".gz") for file in choices}) > 1:
        found = first_few([str(file.relative_to(folder)) for file in choices])
        raise DataError(f"{folder} holds no pictures, but several data files: {found}. Give one.")
    reader = with_tables(_read_file(choices[0], request, cleanup), choices[0])
    reader.kind += f" ({choices[0].relative_to(folder)})"
    return reader


def _data_files(folder: Path, listing: Listing) -> dict[Path, str]:
    """The files to read instead of a folder's pictures, with their kinds."""
    if len(listing.pictures) > _MOST_PREVIEWS:
        return {}
    wanted = ("idx", "tfrecords") if listing.pictures else _DATA_FILES
    files = {}
    for entry in listing.others:
        with suppress(OSError):
            kind = file_kind(folder / entry.name)
            # Office documents are zips too.
            if (
                kind and kind in wanted and (kind != "zip" or entry.suffix in (".zip", ".npz"))
            ) or (kind == "parquet" and _SHARD.search(entry.name)):
                files[folder / entry.name] = kind
    # metadata.parquet holds the pictures only if nothing else does.
    return {file: kind for file, kind in files.items() if not is_label_file(file.name)} or files
