"""npy, npz, HDF5 and MNIST's IDX files, read as streams so that none has to fit in memory."""

import gzip
import math
import struct
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from wherewhat.data.findings import first_few
from wherewhat.data.labels import Labels, grid_labels, rank_columns
from wherewhat.data.limits import MAX_TABLE_BYTES
from wherewhat.data.readers.array import ArrayReader, Stream
from wherewhat.data.readers.base import BATCH_BYTES, Reader
from wherewhat.data.settings import Request
from wherewhat.data.sniff import file_kind
from wherewhat.errors import DataError

DSPRITES_FACTORS = ("shape", "scale", "orientation", "x", "y")
SHAPES3D_FACTORS = ("floor_hue", "wall_hue", "object_hue", "scale", "shape", "orientation")
_MPI3D_FACTORS = (
    "object_color",
    "object_shape",
    "object_size",
    "camera_height",
    "background_color",
    "horizontal_axis",
    "vertical_axis",
)
_MPI3D_GRIDS = {1_036_800: (6, 6, 2, 3, 3, 40, 40), 460_800: (4, 4, 2, 3, 3, 40, 40)}

_PICTURE_KEYS = ("imgs", "images", "x_train", "train_images", "x", "data")
_DSPRITES_KEYS = ("latents_classes", "latents/classes", "latents_values", "latents/values")
_TABLE_KEYS = ("factors", "labels", "latents", "targets", "y")
_MOST_TABLE_COLUMNS = 256

Opener = Callable[[], Any]
_IDX_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
# Two blocks are alive at a time. HDF5 chunks that span more than this are unpacked more than once.
_MOST_BLOCK_BYTES = 400 * 2**20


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


def read_hdf5(path: Path, request: Request, cleanup: ExitStack) -> Reader:
    import h5py  # slow to import

    arrays = {}

    def collect(key: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset) and item.shape:
            if h5py.check_string_dtype(item.dtype):
                arrays[key] = Stream(item.shape, np.dtype("U1"), partial(_hdf5_texts, item))
            else:
                arrays[key] = Stream(item.shape, item.dtype, partial(_hdf5_blocks, item))

    cleanup.enter_context(h5py.File(path, "r", locking=False)).visititems(collect)
    return read_named_arrays(str(path), "HDF5", arrays, request)


def _hdf5_texts(array: Any) -> Iterator[np.ndarray]:
    yield array.asstr(errors="replace")[()].astype(str)


def _hdf5_blocks(array: Any) -> Iterator[np.ndarray]:
    """In whole chunks: one picture of 3DShapes is spread over 184 MB of them."""
    row_bytes = math.prod(array.shape[1:]) * array.dtype.itemsize
    chunk_rows = array.chunks[0] if array.chunks else 1
    step = chunk_rows * max(BATCH_BYTES // (chunk_rows * row_bytes), 1)
    step = min(step, max(_MOST_BLOCK_BYTES // row_bytes, 1))
    for start in range(0, len(array), step):
        yield array[start : start + step]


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


def _idx_stream(path: Path) -> Stream:
    with path.open("rb") as file:
        opener: Opener = partial(gzip.open if file.read(2) == b"\x1f\x8b" else open, path, "rb")
    with opener() as file:
        _, _, type_code, rank = file.read(4)
        sizes = file.read(4 * rank)
    if len(sizes) < 4 * rank:
        raise EOFError("it ends within its header")
    shape = struct.unpack(f">{rank}I", sizes)
    return _raw_stream(opener, 4 + 4 * rank, shape, np.dtype(_IDX_DTYPES[type_code]))


def read_named_arrays(
    name: str, kind: str, arrays: Mapping[str, Stream], request: Request
) -> Reader:
    key = _picture_key(name, arrays)
    reader = ArrayReader(name, kind, arrays[key], request)
    if others := [k for k, array in arrays.items() if k != key and len(array.shape) > 2]:
        reader.findings.warnings.append(
            f"Read {key!r} from {name}, and left out {first_few(others)}."
        )
    beside = {
        k: array
        for k, array in arrays.items()
        if len(array.shape) in (1, 2)
        and array.shape[0] == reader.count
        and array.dtype.kind in "biufUS"
        and 0 < math.prod(array.shape[1:]) <= _MOST_TABLE_COLUMNS
        and math.prod(array.shape) * array.dtype.itemsize <= MAX_TABLE_BYTES
    }
    reader.labels = _published_labels(key, arrays[key], beside) or _plain_labels(beside)
    return reader


def _picture_key(name: str, arrays: Mapping[str, Stream]) -> str:
    candidates = [key for key, array in arrays.items() if len(array.shape) in (3, 4)]
    if len(candidates) == 1:
        return candidates[0]
    if usual := [key for key in candidates if key.lower() in _PICTURE_KEYS]:
        return min(usual, key=lambda key: _PICTURE_KEYS.index(key.lower()))
    found = first_few([f"{key} {array.shape}" for key, array in arrays.items()], 6)
    if candidates:
        raise DataError(
            f"{name} holds several arrays that could be the pictures: {found}. "
            "Name the right one 'images', or save it alone."
        )
    raise DataError(
        f"{name} holds no array of pictures (found: {found or 'no plain array'}). Save them as "
        "one N×H×W, N×H×W×C or N×C×H×W array of numbers; pickled objects are never loaded."
    )


def _published_labels(key: str, pictures: Stream, beside: Mapping[str, Stream]) -> Labels | None:
    for table in (beside[k] for k in _DSPRITES_KEYS if k in beside):
        if table.shape[1:] in ((5,), (6,)):  # the first of six is the constant colour
            return rank_columns(dict(zip(DSPRITES_FACTORS, table.read().T[-5:], strict=True)))
    if key != "images" or pictures.shape[1:] != (64, 64, 3):
        return None
    if "labels" in beside and beside["labels"].shape[1:] == (6,):
        return rank_columns(dict(zip(SHAPES3D_FACTORS, beside["labels"].read().T, strict=True)))
    if not beside and (sizes := _MPI3D_GRIDS.get(pictures.shape[0])):
        return grid_labels(dict(zip(_MPI3D_FACTORS, map(range, sizes), strict=True)))
    return None


def _plain_labels(beside: Mapping[str, Stream]) -> Labels | None:
    """Arrays with a usual name for labels, and any other column whose values repeat."""
    columns = {}
    for key, array in beside.items():
        named_as_labels = key.lower() in _TABLE_KEYS
        if math.prod(array.shape[1:]) == 1:
            column = array.read().ravel()
            if named_as_labels or len(np.unique(column)) < len(column):
                columns[key] = column
        elif named_as_labels:
            columns |= {f"{key}_{k}": column for k, column in enumerate(array.read().T)}
    return rank_columns(columns)
