"""Finding a source of pictures, and its reader: by what a file or folder holds, not by its name."""

import errno
import importlib.util
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tokenize import TokenError
from typing import Any

from wherewhat.data import builtin
from wherewhat.data.dataset import Dataset
from wherewhat.data.findings import first_few
from wherewhat.data.readers.array_files import labels_file, read_hdf5, read_idx, read_npy, read_npz
from wherewhat.data.readers.base import Reader, Sidecars
from wherewhat.data.readers.listing import (
    Listing,
    file_entry,
    hash_of_metadata,
    is_label_file,
    is_picture_entry,
    list_folder,
    list_zip,
)
from wherewhat.data.readers.memory import read_dataset, read_memory
from wherewhat.data.readers.pictures import PictureReader, read_picture_file
from wherewhat.data.settings import Request
from wherewhat.data.sniff import PICTURE_NAME, file_kind, is_clutter
from wherewhat.data.store import IMPORT_FILES, Store, is_imported
from wherewhat.errors import DataError, WherewhatError, import_extra
from wherewhat.imagefiles.reading import OutOfMemoryError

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
# What NumPy, h5py, gzip and zipfile raise on a broken file.
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    KeyError,
    RuntimeError,
    SyntaxError,
    TokenError,
    zlib.error,
    zipfile.BadZipFile,
)

# A path, "builtin:NAME", a Dataset, an array or tensor, or a torch Dataset or list of pictures.
Source = Any


def locate(source: Source) -> Source:
    """A path as an absolute Path, or as a Dataset if it is an imported folder. Others as given."""
    if not isinstance(source, str | os.PathLike) or str(source).startswith(builtin.PREFIX):
        return str(source) if isinstance(source, os.PathLike) else source
    path = Path(source).expanduser().resolve()
    if not str(source) or not path.exists():
        raise DataError(
            f"There is no file or folder {os.fspath(source)!r}. Give the path of your pictures, "
            f"or one of {', '.join(builtin.PREFIX + name for name in builtin.NAMES)}."
        )
    return Dataset(Store(path), str(path)) if is_imported(path) else path


def source_files(*sources: Any) -> Iterator[Path]:
    """The files behind whatever a command reads, which its results must not replace.

    A source is a path, a Dataset, a model, an open file, a Pillow image, or a list or mapping of
    these. Anything else has no file.
    """
    for source in sources:
        if isinstance(source, Mapping):
            yield from source_files(*source.values())
        elif isinstance(source, list | tuple | set):
            yield from source_files(*source)
        elif isinstance(source, Dataset):
            yield from source_files(source.source, source.read_options.get("labels"))
        elif isinstance(source, str | os.PathLike):
            path = Path(source).expanduser()
            if is_imported(path):
                yield from (path / name for name in IMPORT_FILES)
            elif str(source) and path.exists():
                yield from _files_read(path)
        else:
            for attribute in ("path", "filename", "name"):
                if isinstance(file := getattr(source, attribute, None), str | os.PathLike):
                    yield Path(file)


def _files_read(path: Path) -> list[Path]:
    """The files that opening `path` may read: pictures, data files, and the labels with them."""
    if not path.is_dir():
        return _with_partners([path]) + [Path(table.name) for table in _sidecars(path).tables]
    files = list_folder(path)
    entries = files.pictures + [entry for entry in files.others if is_label_file(entry.base_name)]
    return _with_partners(list(_data_files(path, files))) + [path / e.name for e in entries]


def signatures(source: Path | str) -> tuple[str, str]:
    """Of the pictures and of their label files. Each changes with any of those files."""
    if isinstance(source, str):
        return builtin.signature(source), ""
    if source.is_dir():
        files = list_folder(source)
        entries, labels = files.pictures, Sidecars(files.label_files())
        data_files = list(_data_files(source, files))
    else:
        entries, labels, data_files = [], _sidecars(source), [source]
    entries += [file_entry(file, file.name) for file in _with_partners(data_files)]
    # Files that were skipped for want of the extra are read once it is there.
    has_heic = importlib.util.find_spec("pillow_heif") is not None
    of_labels = f"{hash_of_metadata(labels.tables)} {labels.is_shared}"
    return f"{hash_of_metadata(entries)} {has_heic}", of_labels


def _with_partners(data_files: list[Path]) -> list[Path]:
    """With the file of labels that goes with each IDX file."""
    partners = (labels_file(file) for file in data_files if "idx3" in file.name)
    return [*data_files, *filter(None, partners)]


@contextmanager
def reader_of(source: Source, request: Request) -> Iterator[Reader]:
    """For a located source. Damage that shows in the block becomes a DataError."""
    try:
        with ExitStack() as cleanup:
            if isinstance(source, Path) and source.is_dir():
                yield _read_folder(source, request, cleanup)
            elif isinstance(source, Path):
                reader = _read_file(source, request, cleanup)
                reader.sidecars = _sidecars(source)
                yield reader
            elif isinstance(source, str):
                yield builtin.open_reader(source)
            elif isinstance(source, Dataset):
                yield read_dataset(source, request.crop)
            else:
                yield read_memory(source, request)
    except WherewhatError:
        raise
    except MemoryError as error:
        name = source if isinstance(source, Path | str) else "the pictures"
        raise OutOfMemoryError(f"Cannot read {name}: {OutOfMemoryError()}") from error
    except _DAMAGE as error:
        if not isinstance(source, Path):
            raise
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise  # the disk or the permissions, not the content
        raise DataError(
            f"{source} is damaged or incomplete ({error}). Copy or download it again."
        ) from error


def _read_file(path: Path, request: Request, cleanup: ExitStack) -> Reader:
    kind = file_kind(path) if path.is_file() else None
    if kind == "npy":
        return read_npy(path, request)
    if kind == "zip":
        return _read_zip(path, cleanup.enter_context(zipfile.ZipFile(path)), request)
    if kind == "hdf5":
        return read_hdf5(path, request, cleanup)
    if kind == "idx":
        return read_idx(path, request)
    if kind in _SHARDED:
        return _read_shards(kind, path, [path], request)
    entry = file_entry(path, path.name)
    if kind is None and path.is_file() and is_picture_entry(entry):
        return read_picture_file(str(path), entry, request)
    if is_label_file(path.name):
        raise DataError(f"{path} holds only labels. Give the folder that it lies in.")
    raise DataError(f"{path} {_REFUSALS[kind]}")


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
    if sharded := [kind for kind in _SHARDED if kind in files.values()]:
        chosen = [file for file, kind in files.items() if kind == sharded[0]]
        reader = _read_shards(sharded[0], folder, chosen, request)
    else:
        training = [file for file, kind in files.items() if kind == "idx" and "train" in file.name]
        chosen = training or list(files)
        if len({str(file).removesuffix(".gz") for file in chosen}) > 1:
            found = first_few([str(file.relative_to(folder)) for file in chosen])
            raise DataError(
                f"{folder} holds no pictures, but several data files: {found}. Give one."
            )
        reader = _read_file(chosen[0], request, cleanup)
        reader.kind += f" ({chosen[0].relative_to(folder)})"
    tables = [folder / entry.name for entry in listing.label_files()]
    above = [table for table in tables if table.parent in chosen[0].parents and table not in files]
    reader.sidecars = Sidecars([file_entry(table) for table in above])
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
            is_document = kind == "zip" and entry.suffix not in (".zip", ".npz")
            is_shard = kind == "parquet" and _SHARD.search(entry.name)
            if kind and (kind in wanted or is_shard) and not is_document:
                files[folder / entry.name] = kind
    # metadata.parquet holds the pictures only if nothing else does.
    return {file: kind for file, kind in files.items() if not is_label_file(file.name)} or files


def _sidecars(file: Path) -> Sidecars:
    if PICTURE_NAME.match(file.name):
        return Sidecars([])
    neighbours = sorted(file.parent.glob("*"))
    others = [p for p in neighbours if p != file and not is_clutter(p.name)]
    tables = [file_entry(p, p.as_posix()) for p in others if is_label_file(p.name)]
    is_shared = any(
        PICTURE_NAME.match(p.name) or (p.suffix == file.suffix and not is_label_file(p.name))
        for p in others
    )
    return Sidecars(Listing(others=tables).label_files(), is_shared and bool(tables))
