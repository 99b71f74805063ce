"""StyleGAN's TFRecords: one tf.train.Example a picture, with `shape` (C, H, W) and `data`."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from google.protobuf.descriptor_pb2 import SourceCodeInfo
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from wherewhat.data.findings import first_few
from wherewhat.data.fitting import Size
from wherewhat.data.limits import MAX_FILE_BYTES
from wherewhat.data.readers.array import ArrayReader, Stream
from wherewhat.data.readers.base import BATCH_BYTES, Batch, Reader
from wherewhat.data.settings import Preprocessing, Request
from wherewhat.errors import DataError

_HEAD_BYTES, _TAIL_BYTES = 12, 4  # a length and its checksum; the payload's checksum
_LENGTH_DELIMITED = 2
_Int64List = SourceCodeInfo.Location  # has the same layout: its field 1, `path`, lists integers


class RecordReader(Reader):
    """A set that is stored at several sizes. The smallest file that is large enough is read."""

    def __init__(self, paths: Sequence[Path], request: Request) -> None:
        sets = sorted({re.sub(r"-r\d+\.tfrecords?$", "", path.name) for path in paths})
        if len(sets) > 1:
            raise DataError(
                f"{paths[0].parent} holds several sets of TFRecords ({first_few(sets)}). "
                "Give the path of one file."
            )
        request = replace(request, layout="nchw", value_range=(0, 255))
        readers = [ArrayReader(str(path), "TFRecords", _stream(path), request) for path in paths]
        self._by_side = {min(reader.sample()[0][0]): reader for reader in readers}
        self._largest = self._by_side[max(self._by_side)]
        super().__init__(self._largest.name, "TFRecords", self._largest.count)
        self.findings = self._largest.findings

    def sample(self) -> tuple[list[Size], int]:
        return self._largest.sample()

    def batches(self, to: Preprocessing) -> Iterator[Batch]:
        enough = [side for side in self._by_side if side >= max(to.size)]
        return self._by_side[min(enough, default=max(self._by_side))].batches(to)


def _stream(path: Path) -> Stream:
    with path.open("rb") as file:
        shape = _next_picture(file, path).shape
        record_bytes = file.tell()
    # Pictures of one shape give records of one length.
    count, left_over = divmod(path.stat().st_size, record_bytes)
    if left_over:
        raise EOFError(f"{path.name} ends within a record, or its pictures differ in size")

    def blocks() -> Iterator[np.ndarray]:
        step = max(BATCH_BYTES // record_bytes, 1)
        with path.open("rb") as file:
            for start in range(0, count, step):
                yield np.stack([_next_picture(file, path) for _ in range(min(step, count - start))])

    return Stream((count, *shape), np.dtype(np.uint8), blocks)


def _next_picture(file: BinaryIO, path: Path) -> np.ndarray:
    length = int.from_bytes(file.read(_HEAD_BYTES)[:8], "little")
    if length > MAX_FILE_BYTES or len(record := file.read(length + _TAIL_BYTES)) <= length:
        raise EOFError(f"{path.name} ends within a record")
    try:
        # Example{1: Features{1: repeated {1: name, 2: Feature{1: BytesList, 3: Int64List}}}}
        features = {_field(entry, 1)[0]: entry for entry in _field(record[:length], 1, 1)}
        shape = list(_Int64List.FromString(_field(features[b"shape"], 2, 3)[0]).path)
        data = _field(features[b"data"], 2, 1, 1)[0]
    except (LookupError, DecodeError):
        shape, data = [], b""
    if len(shape) != 3 or math.prod(shape) != len(data):
        raise DataError(
            f"{path} has a record without StyleGAN's `shape` and `data`. It is damaged, or from "
            "another program; export its pictures to a folder."
        )
    return np.frombuffer(data, np.uint8).reshape(shape)


def _field(message: bytes, number: int, *inner: int) -> list[bytes]:
    """The values of a protocol buffer's field, or of the `inner` fields within its first value."""
    fields = UnknownFieldSet(Empty.FromString(message))
    values = [
        f.data for f in fields if (f.field_number, f.wire_type) == (number, _LENGTH_DELIMITED)
    ]
    return _field(values[0], *inner) if inner else values
