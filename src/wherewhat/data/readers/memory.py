"""Pictures that a Python program already holds: arrays, tensors, torch Datasets and lists."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from wherewhat.data.cropping import UNCROPPED, crop_box, in_shares, is_in_pixels
from wherewhat.data.dataset import Dataset
from wherewhat.data.fitting import Size
from wherewhat.data.labels import Labels, rank_columns
from wherewhat.data.readers.array import ArrayReader, Stream
from wherewhat.data.readers.base import BATCH_BYTES, Batch, Reader
from wherewhat.data.readers.listing import Listing, file_entry
from wherewhat.data.readers.pages import decode_pages
from wherewhat.data.readers.pictures import PictureReader
from wherewhat.data.settings import Preprocessing, Request
from wherewhat.errors import DataError
from wherewhat.imagefiles.intensity import Extent, find_range
from wherewhat.imagefiles.pillow import PillowFile
from wherewhat.sizes import height_width, pixel_count, width_height

_NAME = "the given data"
_PICTURE_KEYS = ("image", "img", "images", "pixel_values", "x")
_LABEL_KEYS = ("factors", "label", "labels", "target", "y")


def read_memory(source: Any, request: Request) -> Reader:
    if hasattr(source, "shape") and hasattr(source, "dtype"):
        return ArrayReader(
            "the array", "array", Stream.of(_as_array(source)), request, in_memory=True
        )
    if isinstance(source, Mapping) and hasattr(source, "column_names"):  # a DatasetDict
        if len(source) > 1:
            first = next(iter(source))
            raise DataError(f"This has the splits {list(source)}. Give one, as in data[{first!r}].")
        (source,) = source.values()
    if isinstance(source, Mapping | bytes) or not all(
        hasattr(source, method) for method in ("__len__", "__getitem__")
    ):
        raise DataError(
            f"Cannot read pictures from a {type(source).__name__}. Give a path, builtin:NAME, "
            "an array, or a torch Dataset or list that has a length."
        )
    if len(source) == 0:
        raise DataError(f"The {type(source).__name__} holds no pictures.")
    if hasattr(getattr(source, "features", None), "arrow_schema"):
        from wherewhat.data.readers.arrow import read_hugging_face  # pyarrow is slow to import

        if reader := read_hugging_face(source, request):
            return reader
    if isinstance(source[0], str | os.PathLike):
        entries = [file_entry(path) for path in source]
        return PictureReader("the list of files", "files", Listing(entries), request)
    return _ItemReader(source, request)


def read_dataset(dataset: Dataset, crop: str) -> Reader:
    """An open Dataset as a source, to bring it to another size."""
    shape = (len(dataset), *height_width(dataset.resolution), dataset.channels)

    def blocks() -> Iterator[np.ndarray]:
        step = max(BATCH_BYTES // (pixel_count(dataset.resolution) * dataset.channels), 1)
        for start in range(0, len(dataset), step):
            yield dataset.pixels(range(len(dataset))[start : start + step])

    stream = Stream(shape, np.dtype(np.uint8), blocks)
    reader = stored_pixels(dataset.source or _NAME, dataset.manifest.kind, stream)
    reader.cutting = {"recipe": "none", "crop": _remaining_crop(dataset, crop)}
    reader.names = dataset.names
    reader.value_range = dataset.preprocessing.value_range
    reader.labels, reader.photographic = dataset.labels, dataset.photographic
    return reader


def _remaining_crop(dataset: Dataset, crop: str) -> str:
    """What is still to be cut from the stored pictures, for the originals to be cropped so."""
    had = dataset.preprocessing
    if crop == had.crop:
        return UNCROPPED
    if had.crop == UNCROPPED and not dataset.manifest.is_fitted:
        size, *other_sizes = (width_height(size) for size in dataset.manifest.sizes)
        if not is_in_pixels(crop):
            return crop
        if not other_sizes:
            return in_shares(crop_box(size, crop), size)
    how = f"--fit {had.fit}" if had.crop == UNCROPPED else f"--crop {had.crop}"
    raise DataError(
        f"These pictures were imported with {how}, so --crop {crop} cannot be applied to them. "
        f"Give the original files, or import them again with --crop {crop}"
    )


def stored_pixels(name: str, kind: str, stream: Stream) -> Reader:
    """A reader of N×H×W×C bytes, about which nothing has to be guessed."""
    return ArrayReader(name, kind, stream, Request(layout="nhwc", value_range=(0, 255)))


class _ItemReader(Reader):
    """Items that are a picture, a tuple (picture, label, …), or a dict with such keys."""

    def __init__(self, items: Any, request: Request) -> None:
        super().__init__(_NAME, type(items).__name__, len(items))
        self._items = items
        self._request = request
        self._item_labels: list[Any] = []
        self._arrays = None
        self.value_range = request.given_range or request.model_range
        self._first = self._picture(0)
        if not isinstance(self._first, Image.Image):
            first = _as_array(self._first)
            stream = Stream((self.count, *first.shape), first.dtype, self._array_blocks)
            if request.layout is None and first.ndim == 2:
                request = replace(request, layout="nhw")
            self._arrays = ArrayReader(self.name, self.kind, stream, request, in_memory=True)
            self.findings = self._arrays.findings
        if request.options.given():  # these need the labels first; otherwise one pass does both
            self.labels = _item_labels([_split(items[row])[1] for row in range(self.count)])

    def sample(self) -> tuple[list[Size], int]:
        if self._arrays:
            return self._arrays.sample()
        rows = range(0, self.count, self.count // 20 + 1)
        return [self._picture(row).size for row in rows], 1 if self._first.mode == "L" else 3

    def batches(self, to: Preprocessing) -> Iterator[Batch]:
        yield from self._arrays.batches(to) if self._arrays else self._decoded(to)
        self.labels = _item_labels(self._item_labels)
        if self._arrays:
            self.value_range = self._arrays.value_range

    def _picture(self, row: int) -> Any:
        return _split(self._items[row])[0]

    def _pictures(self) -> Iterator[Any]:
        self._item_labels = []
        for index in range(self.count):
            picture, label = _split(self._items[index])
            if type(picture) is not type(self._first) and not isinstance(picture, Image.Image):
                raise DataError(f"Item {index} is a {type(picture).__name__}, unlike the first.")
            self._item_labels.append(label)
            yield picture

    def _array_blocks(self) -> Iterator[np.ndarray]:
        first = _as_array(self._first)
        for index, picture in enumerate(map(_as_array, self._pictures())):
            if (picture.shape, picture.dtype) != (first.shape, first.dtype):
                raise DataError(
                    f"Item {index} is {picture.dtype} {picture.shape}, but item 0 is {first.dtype} "
                    f"{first.shape}. Give arrays of one shape and type, or PIL images of any."
                )
            yield picture[None]

    def _extents(self) -> Iterator[Extent]:
        for row in range(self.count):
            yield from PillowFile(self._picture(row).copy()).extents(self._request.use_channels)

    def _decoded(self, to: Preprocessing) -> Iterator[Batch]:
        for row, picture in enumerate(self._pictures()):
            image = PillowFile(picture.copy())
            if image.is_deep and self.value_range is None:
                self.value_range = find_range(self._extents())
            how = {"value_range": self.value_range, "use_channels": self._request.use_channels}
            decoded = next(decode_pages(image, to.model_copy(update=how)))
            self.findings.sizes[decoded.size] += 1
            self.findings.modes[decoded.mode] += 1
            yield Batch(decoded.pixels, np.full(len(decoded.pixels), row))


def _as_array(value: Any) -> np.ndarray:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        return (value.float() if value.is_floating_point() else value).numpy()
    return np.asarray(value)


def _split(item: Any) -> tuple[Any, Any]:
    """An item's picture, and its label if that is one value or a row of them."""
    if isinstance(item, Mapping):
        picture = next((item[key] for key in _PICTURE_KEYS if key in item), None)
        if picture is None:
            raise DataError(f"The items have the keys {list(item)}. Name the picture 'image'.")
        label = next((item[key] for key in _LABEL_KEYS if key in item), None)
    elif isinstance(item, tuple | list) and item and np.ndim(_as_array(item[0])) >= 2:
        picture, label = item[0], item[1] if len(item) > 1 else None
    else:
        return item, None
    label = _as_array(label)
    is_plain = label.ndim < 2 and label.dtype.kind in "biufU"
    return picture, label.ravel() if is_plain else None


def _item_labels(labels: list[np.ndarray | None]) -> Labels | None:
    rows = [label for label in labels if label is not None]
    if len(rows) < len(labels) or len({len(row) for row in rows}) != 1:
        return None
    columns = np.stack(rows).T
    if len(columns) == 1:
        return rank_columns({"label": columns[0]})
    return rank_columns({f"label_{k}": column for k, column in enumerate(columns)})
