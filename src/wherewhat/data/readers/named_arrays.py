"""Finding the pictures and their labels among the named arrays of an npz or HDF5 file."""

import math
from collections.abc import Mapping

import numpy as np

from wherewhat.data.findings import first_few
from wherewhat.data.labels import Labels, grid_labels, rank_columns
from wherewhat.data.limits import MAX_TABLE_BYTES
from wherewhat.data.readers.array import ArrayReader, Stream
from wherewhat.data.readers.base import Reader
from wherewhat.data.settings import Request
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
    for usual in _PICTURE_KEYS:
        for key in candidates:
            if key.lower() == usual:
                return key
    found = (
        first_few([f"{key} {array.shape}" for key, array in arrays.items()], 6) or "no plain array"
    )
    if candidates:
        raise DataError(
            f"{name} holds several arrays that could be the pictures: {found}. "
            "Name the right one 'images', or save it alone."
        )
    raise DataError(
        f"{name} holds no array of pictures (found: {found}). Save them as one N×H×W, N×H×W×C or "
        "N×C×H×W array of numbers; pickled objects are never loaded."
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
