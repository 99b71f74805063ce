"""npy, npz and MNIST's IDX files, read as streams so that none has to fit in memory."""

import gzip
import math
import struct
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, cast

import numpy as np
from numpy.lib import format as npy

from wherewhat.data.labels import rank_columns
from wherewhat.data.readers.array import ArrayReader, Stream
from wherewhat.data.readers.base import BATCH_BYTES, Reader
from wherewhat.data.readers.named_arrays import read_named_arrays
from wherewhat.data.settings import Request
from wherewhat.data.sniff import file_kind
from wherewhat.errors import DataError

Opener = Callable[[], IO[bytes]]
_IDX_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_npy(path: Path, request: Request) -> Reader:
    stream = _npy_stream(str(path), lambda: path.open("rb"), path.stat().st_size)
    return ArrayReader(str(path), "npy", stream, request)


def read_npz(path: Path, archive: zipfile.ZipFile, request: Request) -> Reader:
    arrays = {
        member.filename.removesuffix(".npy"): _npy_stream(
            str(path), partial(archive.open, member), member.file_size
        )
        for member in archive.infolist()
    }
    plain = {key: array for key, array in arrays.items() if not array.dtype.hasobject}
    return read_named_arrays(str(path), "npz", plain, request)


def _raw_stream(opener: Opener, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> Stream:
    """An array whose values lie in row order after `offset` bytes of header."""
    row_bytes = math.prod(shape[1:]) * dtype.itemsize

    def blocks() -> Iterator[np.ndarray]:
        step = max(BATCH_BYTES // row_bytes, 1)
        with opener() as file:
            file.read(offset)
            for start in range(0, shape[0], step):
                rows = min(step, shape[0] - start)
                content = file.read(rows * row_bytes)
                if len(content) < rows * row_bytes:
                    raise EOFError("it ends early")
                yield np.frombuffer(content, dtype).reshape(rows, *shape[1:])

    return Stream(shape, dtype, blocks)


def _npy_stream(name: str, opener: Opener, size: int) -> Stream:
    with opener() as file:
        first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        shape, column_order, dtype = read_header(file)
        offset = file.tell()
    if not dtype.hasobject and offset + math.prod(shape) * dtype.itemsize > size:
        raise DataError(
            f"{name} is cut short: it is too small for its array of shape {shape}. "
            "Copy or download it again."
        )
    if column_order and len(shape) > 1:
        # Every row is spread over the whole file, so this one has to be read at once.
        transposed = _raw_stream(opener, offset, shape[::-1], dtype)
        return Stream(shape, dtype, lambda: iter([transposed.read().T]))
    return _raw_stream(opener, offset, shape, dtype)


def read_idx(path: Path, request: Request) -> Reader:
    reader = ArrayReader(str(path), "IDX", _idx_stream(path), request)
    if partner := labels_file(path):
        labels = _idx_stream(partner)
        if labels.shape == (reader.count,):
            reader.labels = rank_columns({"label": labels.read()})
        else:
            reader.findings.warnings.append(
                f"{partner} is left out: it has {labels.shape[0]:,} labels for "
                f"{reader.count:,} pictures."
            )
    return reader


def labels_file(path: Path) -> Path | None:
    """train-labels-idx1-ubyte.gz for train-images-idx3-ubyte.gz, gzipped or not."""
    name = path.name.replace("images", "labels").replace("idx3", "idx1").removesuffix(".gz")
    partners = (path.with_name(name), path.with_name(f"{name}.gz"))
    return next((p for p in partners if p.is_file() and file_kind(p) == "idx labels"), None)


def _open_idx(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if packed else path.open("rb")


def _idx_stream(path: Path) -> Stream:
    with _open_idx(path) as file:
        _, _, type_code, rank = file.read(4)
        sizes = file.read(4 * rank)
    if len(sizes) < 4 * rank:
        raise EOFError("it ends within its header")
    shape = struct.unpack(f">{rank}I", sizes)
    return _raw_stream(
        partial(_open_idx, path), 4 + 4 * rank, shape, np.dtype(_IDX_DTYPES[type_code])
    )
