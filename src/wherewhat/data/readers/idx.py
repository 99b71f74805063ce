"""IDX files, as MNIST and Fashion-MNIST come: gzipped or not, with the labels in a second file."""

import gzip
import struct
from functools import partial
from pathlib import Path
from typing import IO, cast

import numpy as np

from wherewhat.data.labels import rank_columns
from wherewhat.data.readers.array import ArrayReader, Stream
from wherewhat.data.readers.base import Reader
from wherewhat.data.readers.numpy_files import raw_stream
from wherewhat.data.settings import Request
from wherewhat.data.sniff import file_kind

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(path: Path, request: Request) -> Reader:
    reader = ArrayReader(str(path), "IDX", _stream(path), request)
    if partner := labels_file(path):
        labels = _stream(partner)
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


def _open(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if packed else path.open("rb")


def _stream(path: Path) -> Stream:
    with _open(path) as file:
        _, _, type_code, rank = file.read(4)
        sizes = file.read(4 * rank)
    if len(sizes) < 4 * rank:
        raise EOFError("it ends within its header")
    shape = struct.unpack(f">{rank}I", sizes)
    return raw_stream(partial(_open, path), 4 + 4 * rank, shape, np.dtype(_DTYPES[type_code]))
