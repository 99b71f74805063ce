"""StyleGAN's TFRecords: one tf.train.Example a picture, with `shape` (C, H, W) and `data`."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from wherewhat.data.fitting import Size
from wherewhat.data.limits import MAX_FILE_BYTES
from wherewhat.data.readers.array import ArrayReader, Stream
from wherewhat.data.readers.base import BATCH_BYTES, Batch, Reader, some
from wherewhat.data.settings import Preprocessing, Request
from wherewhat.errors import DataError

_HEAD_BYTES, _TAIL_BYTES = 12, 4  # a length and its checksum; the payload's checksum


class RecordReader(Reader):
    """A set that is stored at several sizes. The smallest file that is large enough is read."""

    def __init__(self, paths: Sequence[Path], request: Request) -> None:
        sets = sorted({re.sub(r"-r\d+\.tfrecords?$", "", path.name) for path in paths})
        if len(sets) > 1:
            raise DataError(
                f"{paths[0].parent} holds several sets of TFRecords ({some(sets)}). "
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
        features = _features(memoryview(record)[:length])
        shape = _integers(_fields(features[b"shape"])[3][0])
        data = _fields(_fields(features[b"data"])[1][0])[1][0]
    except (KeyError, IndexError):
        shape, data = [], memoryview(b"")
    if len(shape) != 3 or math.prod(shape) != len(data):
        raise DataError(
            f"{path} has a record without StyleGAN's `shape` and `data`. It is damaged, or from "
            "another program; export its pictures to a folder."
        )
    return np.frombuffer(data, np.uint8).reshape(shape)


def _features(example: memoryview) -> dict[bytes, memoryview]:
    """Example{1: Features{1: repeated {1: name, 2: Feature}}}."""
    entries = map(_fields, _fields(_fields(example)[1][0])[1])
    return {bytes(entry[1][0]): entry[2][0] for entry in entries}


def _integers(int64_list: memoryview) -> list[int]:
    values = []
    for packed in _fields(int64_list)[1]:
        at = 0
        while at < len(packed):
            value, at = _varint(packed, at)
            values.append(value)
    return values


def _fields(message: memoryview) -> dict[int, list[memoryview]]:
    """The bytes of each field of a protocol buffer, by the field's number."""
    fields: dict[int, list[memoryview]] = {}
    at = 0
    while at < len(message):
        tag, start = _varint(message, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == 0:
            at = _varint(message, start)[1]
        elif wire_type == 2:
            length, start = _varint(message, start)
            at = start + length
        else:
            at = start + {1: 8, 5: 4}[wire_type]
        fields.setdefault(number, []).append(message[start:at])
    return fields


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte, at = message[at], at + 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value, at
