"""HDF5 files, read in whole chunks: one picture of 3DShapes is spread over 184 MB of them."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from wherewhat.data.readers.array import Stream
from wherewhat.data.readers.base import BATCH_BYTES, Reader
from wherewhat.data.readers.named_arrays import read_named_arrays
from wherewhat.data.settings import Request

# Two blocks are alive at a time. Chunks that span more than this are unpacked more than once.
_MOST_BLOCK_BYTES = 400 * 2**20


def read_hdf5(path: Path, request: Request, cleanup: ExitStack) -> Reader:
    file = cleanup.enter_context(h5py.File(path, "r", locking=False))
    arrays = {}

    def collect(key: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset) and item.shape:
            text = h5py.check_string_dtype(item.dtype) is not None
            dtype = np.dtype("U1") if text else item.dtype
            arrays[key] = Stream(item.shape, dtype, partial(_texts if text else _blocks, item))

    file.visititems(collect)
    return read_named_arrays(str(path), "HDF5", arrays, request)


def _texts(array: h5py.Dataset) -> Iterator[np.ndarray]:
    yield array.asstr(errors="replace")[()].astype(str)


def _blocks(array: h5py.Dataset) -> Iterator[np.ndarray]:
    row_bytes = math.prod(array.shape[1:]) * array.dtype.itemsize
    chunk_rows = array.chunks[0] if array.chunks else 1
    if chunk_rows * row_bytes > _MOST_BLOCK_BYTES:
        step = max(_MOST_BLOCK_BYTES // row_bytes, 1)
    else:
        step = chunk_rows * max(BATCH_BYTES // (chunk_rows * row_bytes), 1)
    for start in range(0, len(array), step):
        yield array[start : start + step]
