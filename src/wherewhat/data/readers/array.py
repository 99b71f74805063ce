"""Pictures held as one array, whatever file it lies in: its layout and its range of values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from wherewhat.data.fitting import Size, fit_block, to_bytes
from wherewhat.data.limits import check_picture_size, check_unpacked_size
from wherewhat.data.parallel import ordered_map
from wherewhat.data.readers.base import BATCH_BYTES, Batch, Reader
from wherewhat.data.settings import Preprocessing, Request, parse_colour, parse_value_range
from wherewhat.errors import DataError
from wherewhat.progress import progress_bar
from wherewhat.sizes import pixel_count

_MODES = {1: "grey", 3: "RGB", 4: "RGBA"}
_OVERSHOOT = 0.05  # resampled floats stray a little past their range
_DIM = 32  # of 255


@dataclass(frozen=True)
class Stream:
    """An array that can be read from its start, any number of times, in blocks of whole rows."""

    shape: tuple[int, ...]
    dtype: np.dtype
    blocks: Callable[[], Iterator[np.ndarray]]

    @classmethod
    def of(cls, array: np.ndarray) -> "Stream":
        return cls(array.shape, array.dtype, lambda: iter([array]))

    def read(self) -> np.ndarray:
        return np.concatenate(list(self.blocks()))


class ArrayReader(Reader):
    def __init__(self, name: str, kind: str, stream: Stream, request: Request) -> None:
        shape = stream.shape
        if stream.dtype.kind not in "biuf":
            raise DataError(
                f"{name} holds values of type {stream.dtype}, not pixels. "
                "Save the pictures as one array of numbers."
            )
        self._layout = _layout(name, shape, request.layout)
        if 0 in shape:
            raise DataError(f"{name} holds no pictures: its shape is {shape}.")
        super().__init__(name, kind, shape[0])
        height, width = shape[2:] if self._layout == "nchw" else shape[1:3]
        self._size = (width, height)
        self._channels = {"nhw": 1, "nhwc": shape[-1], "nchw": shape[1]}[self._layout]
        self._row_bytes = width * height * self._channels * stream.dtype.itemsize
        check_picture_size(width, height, f"The pictures of {name} have")
        check_unpacked_size(name, self.count, self.count * self._row_bytes)
        self._stream = stream
        self._given_range, self._model_range = request.value_range, request.model_range
        self.findings.sizes[self._size] = self.count
        self.findings.modes[f"{_MODES[self._channels]} {stream.dtype.name}"] = self.count

    def sample(self) -> tuple[list[Size], int]:
        return [self._size], min(self._channels, 3)

    def batches(self, to: Preprocessing) -> Iterator[Batch]:
        given = self._given_range
        low, high = self._detect_range() if given is None else parse_value_range(given)

        def convert(piece: tuple[int, np.ndarray]) -> Batch:
            start, block = piece
            block = _contiguous(block.transpose(0, 2, 3, 1) if self._layout == "nchw" else block)
            block = to_bytes(self._finite(block), low, high)
            block = block.reshape(*block.shape[:3], self._channels)
            if self._channels == 4:
                block = _composite(block, to.background)
            pixels = fit_block(block, to)
            rows = np.arange(start, start + len(block)).repeat(len(pixels) // len(block))
            return Batch(pixels, rows)

        return ordered_map(
            convert, self._pieces(max(self._row_bytes, 3 * pixel_count(to.resolution)))
        )

    def _pieces(self, row_bytes: int) -> Iterator[tuple[int, np.ndarray]]:
        step, start = max(BATCH_BYTES // row_bytes, 1), 0
        for block in self._stream.blocks():
            for offset in range(0, len(block), step):
                yield start + offset, block[offset : offset + step]
            start += len(block)

    def _finite(self, block: np.ndarray) -> np.ndarray:
        if block.dtype.kind == "f" and not np.isfinite(block).all():
            raise DataError(
                f"{self.name} holds NaN or infinite pixels. Replace them, as np.nan_to_num does."
            )
        return block

    def _detect_range(self) -> tuple[float, float]:
        dtype = self._stream.dtype
        if dtype.kind == "b":
            return 0, 1
        least, most = np.inf, -np.inf
        with progress_bar("Finding the range of values", self.count) as bar:
            for _, block in self._pieces(self._row_bytes):
                least = min(least, float(self._finite(block).min()))
                most = max(most, float(block.max()))
                if dtype == np.uint8 and most > 1 and not self._model_range:
                    return 0, 255
                bar.advance(len(block))
        usual = _usual_range(dtype, least, most)
        if self._model_range:
            # It is not for pictures that are scaled already, such as floats in [0, 1].
            low, high = self._model_range
            scaled = (
                usual and usual[1] - usual[0] < high - low and dtype.str[1:] not in ("u2", "i2")
            )
            if not (scaled or (dtype == np.uint8 and most > 2 * high - low)):
                return low, high
        if usual:
            return usual
        raise DataError(
            f"The values of {self.name} run from {least:g} to {most:g}, which is none of 0..1, "
            f"-1..1 and 0..255. Say which are black and white: --value-range={least:g},{most:g}"
        )


def _usual_range(dtype: np.dtype, least: float, most: float) -> tuple[float, float] | None:
    if least >= -_OVERSHOOT and most <= 1 + _OVERSHOOT:
        return 0, 1
    if least >= -1 - _OVERSHOOT and most <= 1 + _OVERSHOOT:
        return -1, 1
    if dtype == np.uint8 or (least >= 0 and _DIM <= most < 256):
        return 0, 255
    if dtype.kind == "u" and dtype.itemsize == 2 and most > 255:
        return 0, 65535
    return None


def _layout(name: str, shape: tuple[int, ...], given: str | None) -> str:
    fitting = []
    if len(shape) == 3:
        fitting = ["nhw"]
    elif len(shape) == 4:
        fitting = [layout for layout, axis in (("nhwc", 3), ("nchw", 1)) if shape[axis] in _MODES]
    if not fitting:
        raise DataError(
            f"{name} has shape {shape}, which fits no --layout. Reshape it to N×H×W, N×H×W×C "
            "or N×C×H×W, with 1, 3 or 4 channels."
        )
    if given is not None:
        if given.lower() not in fitting:
            raise DataError(
                f"{name} has shape {shape}, which is not {given}. "
                f"Use --layout {' or '.join(fitting)}."
            )
        return given.lower()
    if len(fitting) > 1:
        raise DataError(
            f"{name} has shape {shape}: its channels could come first or last. "
            "Settle it with --layout nchw or --layout nhwc."
        )
    if len(shape) == 3 and shape[2] in (3, 4) and shape[1] > 4:
        raise DataError(
            f"{name} has shape {shape}, like a single colour picture. Stack several, or pass "
            f"--layout nhw if these are grey pictures {shape[2]} pixels wide."
        )
    return fitting[0]


def _contiguous(block: np.ndarray) -> np.ndarray:
    if block.flags.c_contiguous:
        return block
    packed = np.empty(block.shape, block.dtype)
    for y in range(block.shape[1]):  # a row at a time stays in the processor's cache
        packed[:, y] = block[:, y]
    return packed


def _composite(rgba: np.ndarray, background: str) -> np.ndarray:
    alpha = rgba[..., 3:].astype(np.uint16)
    behind = np.array(parse_colour(background), dtype=np.uint16)
    return ((rgba[..., :3] * alpha + behind * (255 - alpha) + 127) // 255).astype(np.uint8)
