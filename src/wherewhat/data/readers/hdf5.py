"""HDF5 files, read in whole chunks: one picture of 3DShapes is spread over 184 MB of them."""

import math
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path

import h5py
import numpy as np

from wherewhat.data.parallel import ordered_map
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
    elif chunk_rows * row_bytes > BATCH_BYTES and _is_plain_gzip(array):
        yield from map(partial(_inflate_rows, array), range(0, len(array), chunk_rows))
        return
    else:
        step = chunk_rows * max(BATCH_BYTES // (chunk_rows * row_bytes), 1)
    for start in range(0, len(array), step):
        yield array[start : start + step]


def _is_plain_gzip(array: h5py.Dataset) -> bool:
    """Whether every chunk was written, and with no filter but gzip."""
    chunks = math.prod(
        -(-size // step) for size, step in zip(array.shape, array.chunks, strict=True)
    )
    return (
        array.compression == "gzip"
        and array.id.get_create_plist().get_nfilters() == 1
        and array.id.get_num_chunks() == chunks
    )


def _inflate_rows(array: h5py.Dataset, start: int) -> np.ndarray:
    """One chunk's worth of rows. HDF5 itself would unpack the chunks on a single thread."""
    shape, chunk_shape, dtype = array.shape, array.chunks, array.dtype
    count = min(chunk_shape[0], shape[0] - start)
    # With the picture's index last, a chunk lands in long runs instead of single bytes.
    block = np.empty((*shape[1:], count), dtype)

    def place(packed: tuple[tuple[int, ...], tuple[int, bytes]]) -> None:
        corner, (unfiltered, content) = packed
        content = content if unfiltered else zlib.decompress(content)
        chunk = np.moveaxis(np.frombuffer(content, dtype).reshape(chunk_shape), 0, -1)
        target = block[tuple(slice(c, c + n) for c, n in zip(corner, chunk_shape[1:], strict=True))]
        target[...] = chunk[tuple(map(slice, target.shape))]

    corners = product(
        *(range(0, n, step) for n, step in zip(shape[1:], chunk_shape[1:], strict=True))
    )
    for _ in ordered_map(place, ((c, array.id.read_direct_chunk((start, *c))) for c in corners)):
        pass
    return np.moveaxis(block, -1, 0)
