"""Choosing a reader by what a file holds, not by its name."""

import zipfile
from contextlib import ExitStack
from pathlib import Path

from wherewhat.data.readers.base import Reader
from wherewhat.data.readers.numpy_files import read_npy, read_npz
from wherewhat.data.settings import Request


def open_reader(path: Path, request: Request, cleanup: ExitStack) -> Reader:
    if zipfile.is_zipfile(path):
        return read_npz(path, cleanup.enter_context(zipfile.ZipFile(path)), request)
    return read_npy(path, request)


def signature(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"
