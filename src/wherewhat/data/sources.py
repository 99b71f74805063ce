"""Finding a source of pictures, and the reader for it."""

import errno
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

from wherewhat.data import builtin, store
from wherewhat.data.dataset import Dataset
from wherewhat.data.readers.base import Reader
from wherewhat.data.readers.detect import files_read, open_reader
from wherewhat.data.readers.memory import read_dataset, read_memory
from wherewhat.data.settings import Request
from wherewhat.data.store import Store, is_imported
from wherewhat.errors import DataError, WherewhatError
from wherewhat.imagefiles.reading import OutOfMemoryError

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

IMPORT_FILES = (store.MANIFEST, store.PIXELS, store.FACTORS, store.NAMES, store.VALUES)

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
                yield from files_read(path)
        else:
            for attribute in ("path", "filename", "name"):
                if isinstance(file := getattr(source, attribute, None), str | os.PathLike):
                    yield Path(file)


@contextmanager
def reader_of(source: Source, request: Request) -> Iterator[Reader]:
    """For a located source. Damage that shows in the block becomes a DataError."""
    try:
        with ExitStack() as cleanup:
            if isinstance(source, Path):
                yield open_reader(source, request, cleanup)
            elif isinstance(source, str):
                yield builtin.open_reader(source)
            elif isinstance(source, Dataset):
                yield read_dataset(source)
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
