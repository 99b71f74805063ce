"""Writing an npy file of pictures whose number and channels are known only at the end."""

import hashlib
from typing import BinaryIO

import numpy as np

from wherewhat.data.fitting import with_channels

_HEADER_BYTES = 128  # NumPy pads the header of any shape that the limits allow to this length
_STEP_BYTES = 2**22


class PixelFile:
    """Appends pictures to `file`. It holds them as grey until the first one in colour arrives."""

    def __init__(self, file: BinaryIO, height: int, width: int) -> None:
        self._file = file
        self._height, self._width = height, width
        self._hash = hashlib.sha256()
        self.channels = 1
        self.count = 0
        self.brightest = 0
        file.seek(_HEADER_BYTES)

    def append(self, pixels: np.ndarray) -> None:
        if pixels.shape[-1] > self.channels:
            self._widen()
        pixels = np.ascontiguousarray(with_channels(pixels, self.channels))
        self._file.write(pixels.data)
        self._hash.update(pixels.data)
        self.count += len(pixels)
        if self.brightest < 255:
            self.brightest = max(self.brightest, int(pixels.max()))

    def finish(self) -> str:
        """Write the header, and return a hash of the pixels and their shape."""
        shape = (self.count, self._height, self._width, self.channels)
        self._file.seek(0)
        header = {"descr": "|u1", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(self._file, header)
        assert self._file.tell() == _HEADER_BYTES
        self._hash.update(repr(shape).encode())
        return self._hash.hexdigest()[:32]

    def _widen(self) -> None:
        """Turn what was written into RGB in place, from the end so that nothing unread is lost."""
        file, size = self._file, self.count * self._height * self._width
        for start in reversed(range(0, size, _STEP_BYTES)):
            file.seek(_HEADER_BYTES + start)
            grey = np.frombuffer(file.read(min(_STEP_BYTES, size - start)), np.uint8)
            file.seek(_HEADER_BYTES + 3 * start)
            file.write(grey.repeat(3).data)
        self.channels = 3
        self._hash = hashlib.sha256()
        file.seek(_HEADER_BYTES)
        while content := file.read(_STEP_BYTES):
            self._hash.update(content)
