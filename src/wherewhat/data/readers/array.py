"""Pictures held as one array, whatever file it lies in: its layout and its range of values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from wherewhat.data.fitting import Size, fit_block
from wherewhat.data.limits import check_unpacked_size
from wherewhat.data.readers.base import BATCH_BYTES, Batch, Reader, ordered_map
from wherewhat.data.settings import Preprocessing, Request, parse_colour
from wherewhat.errors import DataError
from wherewhat.imagefiles import first_release
from wherewhat.imagefiles.intensity import Extent, Range, extent_of, find_range, range_for, to_bytes
from wherewhat.imagefiles.raster import ChannelError, check_picture_size, choose_channels
from wherewhat.progress import progress_bar
from wherewhat.sizes import pixel_count

_MODES = {1: "grey", 3: "RGB", 4: "RGBA"}
_MOST_CHANNELS = 512
_OVERSHOOT = 0.05  # resampled floats stray a little past their range
_RGBA_RANGES = ((0, 1), (-1, 1), (0, 255), (0, 65535))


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
    """`in_memory`, floats within [0, 1] are images as the interface defines them, however dark."""

    def __init__(
        self, name: str, kind: str, stream: Stream, request: Request, in_memory: bool = False
    ) -> None:
        shape = stream.shape
        if stream.dtype.kind not in "biuf":
            raise DataError(
                f"{name} holds values of type {stream.dtype}, not pixels. "
                "Save the pictures as one array of numbers."
            )
        self._layout = _layout(name, shape, request.layout and request.layout.lower())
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
        self._request, self._in_memory = request, in_memory
        self._range = request.given_range
        self._is_rgba = self._channels == 4 and request.use_channels is None
        self._shown = [0, 1, 2, 3] if self._is_rgba else self._choose_channels()
        self.findings.sizes[self._size] = self.count
        mode = _MODES.get(self._channels, f"{self._channels} channels")
        self.findings.modes[f"{mode} {stream.dtype.name}"] = self.count

    def sample(self) -> tuple[list[Size], int]:
        return [self._size], 1 if len(self._shown) == 1 else 3

    def batches(self, to: Preprocessing) -> Iterator[Batch]:
        self._range = self._range or self._find_range()
        low, high = self._range
        is_deep = self._stream.dtype not in (np.uint8, np.bool_)
        if is_deep or self._range not in ((0, 1), (0, 255)):
            self.value_range = self._range
        missing = []

        def convert(piece: tuple[int, np.ndarray]) -> Batch:
            start, block = piece[0], self._channels_last(piece[1])
            if block.dtype.kind == "f":
                missing.append(np.count_nonzero(np.isnan(block)))
            block = to_bytes(block, low, high)
            if self._is_rgba:
                block = _composite(block, to.background)
            elif len(self._shown) == 2:  # red and green
                block = np.insert(block, 2, 0, axis=-1)
            pixels = fit_block(block, to)
            rows = np.arange(start, start + len(block)).repeat(len(pixels) // len(block))
            return Batch(pixels, rows)

        yield from ordered_map(
            convert, self._pieces(max(self._row_bytes, 3 * pixel_count(to.resolution)))
        )
        if sum(missing):
            self.findings.warnings.append(
                f"{sum(missing):,} value(s) of {self.name} are NaN, and are read as black."
            )

    def _choose_channels(self) -> list[int]:
        try:
            return choose_channels(self._channels, self._request.use_channels)
        except ChannelError as error:
            raise ChannelError(f"Cannot read {self.name}: {error}.") from None

    def _channels_last(self, block: np.ndarray) -> np.ndarray:
        """N×H×W×C, with the channels that are shown."""
        block = block.transpose(0, 2, 3, 1) if self._layout == "nchw" else block
        block = np.ascontiguousarray(block).reshape(*block.shape[:3], self._channels)
        return block if self._shown == list(range(self._channels)) else block[..., self._shown]

    def _pieces(self, row_bytes: int) -> Iterator[tuple[int, np.ndarray]]:
        step, start = max(BATCH_BYTES // row_bytes, 1), 0
        for block in self._stream.blocks():
            for offset in range(0, len(block), step):
                yield start + offset, block[offset : offset + step]
            start += len(block)

    def _find_range(self) -> Range:
        """The model's, unless these pictures are scaled already; or else the array's own."""
        dtype, model_range = self._stream.dtype, self._request.model_range
        if dtype.kind == "b":
            return 0, 1
        if dtype == np.uint8:
            return self._range_of_bytes()
        extent = Extent()
        with progress_bar("Finding the range of values", self.count) as bar:
            for _, block in self._pieces(self._row_bytes):
                extent |= extent_of(self._channels_last(block))
                bar.advance(len(block))
        if extent.least > extent.most:
            raise DataError(f"{self.name} holds only NaN or infinite pixels.")
        if self._request.first_release:
            return first_release.array_range(dtype, extent.least, extent.most)
        own = find_range([extent])
        is_unit = extent.least >= -_OVERSHOOT and extent.most <= 1 + _OVERSHOOT
        if is_unit and (self._in_memory or dtype.kind != "f"):
            return 0, 1
        if model_range and not (own == (0, 1) and model_range[1] >= 255):
            return range_for(np.array([extent.most]).astype(dtype), model_range)
        if self._is_rgba and own not in _RGBA_RANGES:
            self._choose_channels()  # raises: four channels of measurements have no alpha
        return own

    def _range_of_bytes(self) -> Range:
        low, high = self._request.model_range or (0, 255)
        enough = 2 * high - low if 1 < high < 255 else 1
        for _, block in self._pieces(self._row_bytes):
            if block.max() > enough:
                return 0, 255
        return (low, high) if enough > 1 else (0, 1)


def _layout(name: str, shape: tuple[int, ...], given: str | None) -> str:
    fitting = ["nhw"] if len(shape) == 3 else []
    if len(shape) == 4:
        channels = {"nhwc": shape[3], "nchw": shape[1]}
        if given in channels and channels[given] <= _MOST_CHANNELS:
            return given
        usual = [layout for layout, count in channels.items() if count in _MODES]
        fewest = min(*channels.values(), _MOST_CHANNELS)  # stains or spectral bands
        fitting = usual or [layout for layout, count in channels.items() if count == fewest]
    if not fitting:
        raise DataError(
            f"{name} has shape {shape}, which fits no --layout. Reshape it to N×H×W, N×H×W×C "
            "or N×C×H×W."
        )
    if given is not None:
        if given not in fitting:
            raise DataError(
                f"{name} has shape {shape}, which is not {given}. "
                f"Use --layout {' or '.join(fitting)}."
            )
        return given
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


def _composite(rgba: np.ndarray, background: str) -> np.ndarray:
    alpha = rgba[..., 3:].astype(np.uint16)
    behind = np.array(parse_colour(background), dtype=np.uint16)
    mixed = rgba[..., :3] * alpha + behind * (255 - alpha)
    return ((mixed + 127) // 255).astype(np.uint8)
