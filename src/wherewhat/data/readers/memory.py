"""Pictures that a Python program already holds."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wherewhat.data.dataset import Dataset
from wherewhat.data.labels import Labels
from wherewhat.data.readers.array import ArrayReader, Stream
from wherewhat.data.readers.base import BATCH_BYTES, Reader
from wherewhat.data.settings import Request


def read_memory(source: Any, request: Request) -> Reader:
    array = source.detach().cpu().numpy() if hasattr(source, "detach") else np.asarray(source)
    return ArrayReader("the array", "array", Stream.of(array), request)


def read_dataset(dataset: Dataset) -> Reader:
    """An open Dataset as a source, to bring it to another size."""
    shape = (len(dataset), dataset.resolution, dataset.resolution, dataset.channels)

    def blocks() -> Iterator[np.ndarray]:
        step = max(BATCH_BYTES // (dataset.resolution**2 * dataset.channels), 1)
        for start in range(0, len(dataset), step):
            yield dataset.pixels(np.arange(start, min(start + step, len(dataset))))

    stream = Stream(shape, np.dtype(np.uint8), blocks)
    reader = stored_pixels(dataset.source or "the data set", dataset.manifest.kind, stream)
    reader.names = dataset.names
    if dataset.factors is not None and dataset.factor_names and dataset.factor_values:
        reader.labels = Labels(dataset.factors, dataset.factor_names, dataset.factor_values)
    return reader


def stored_pixels(name: str, kind: str, stream: Stream) -> Reader:
    """A reader of N×H×W×C bytes, about which nothing has to be guessed."""
    return ArrayReader(name, kind, stream, Request(layout="nhwc", value_range=(0, 255)))
