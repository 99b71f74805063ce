"""Real pictures for each step: shuffled anew every epoch, as a function of the images seen."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from wherewhat.data.dataset import Dataset
from wherewhat.devices import upload
from wherewhat.seeds import derive_seed
from wherewhat.sizes import height_width

_SHARE_OF_FREE_GPU_MEMORY = 0.25
_UPLOAD_BYTES = 2**28


class Feed:
    """Sees only pixels: labels cannot reach training."""

    def __init__(
        self,
        pictures: Dataset,
        seed: int,
        mirror: bool,
        device: torch.device,
        rows: np.ndarray | None = None,
    ) -> None:
        self._rows = np.arange(len(pictures)) if rows is None else rows
        self._pixels, self._count = pictures.pixels, len(self._rows)
        self._seed, self._mirror, self._device = seed, mirror, device
        self._resident = (
            _resident_copy(pictures, self._rows, device) if device.type == "cuda" else None
        )

    def images(self, start: int, stop: int) -> Tensor:
        """Positions start to stop of the endless stream, in [−1, 1], channels last."""
        indices, flips = self._plan(start, stop)
        if self._resident is None:
            pixels = self._send(self._pixels(self._rows[indices]))
        else:
            pixels = self._resident[self._send(indices)]
        if self._mirror:
            flipped = self._send(flips.astype(bool)).view(-1, 1, 1, 1)
            pixels = torch.where(flipped, pixels.flip(2), pixels)
        return pixels.permute(0, 3, 1, 2).float().div_(127.5).sub_(1)

    def indices(self, start: int, stop: int) -> Tensor:
        """Which pictures stand at these positions. Mirror images are counted after the others."""
        indices, flips = self._plan(start, stop)
        return self._send(indices + self._count * flips if self._mirror else indices)

    def _plan(self, start: int, stop: int) -> np.ndarray:
        epochs, places = np.divmod(np.arange(start, stop), self._count)
        plan = np.empty((2, stop - start), np.int64)
        for epoch in np.unique(epochs):
            here = epochs == epoch
            plan[:, here] = _epoch_plan(self._seed, int(epoch), self._count)[:, places[here]]
        return plan

    def _send(self, array: np.ndarray) -> Tensor:
        return upload(torch.from_numpy(array), self._device)


@lru_cache(maxsize=2)
def _epoch_plan(seed: int, epoch: int, count: int) -> np.ndarray:
    """2×count: the order of the pictures, and whether each would be mirrored."""
    generator = torch.Generator().manual_seed(derive_seed(seed, epoch, "data"))
    order = torch.randperm(count, generator=generator)
    return torch.stack([order, torch.randint(2, (count,), generator=generator)]).numpy()


def _resident_copy(pictures: Dataset, rows: np.ndarray, device: torch.device) -> Tensor | None:
    """All the pixels in the GPU's memory, if they take little enough of it."""
    shape = (*height_width(pictures.resolution), pictures.channels)
    picture_bytes = int(np.prod(shape))
    free_bytes, _ = torch.cuda.mem_get_info(device)
    if len(rows) * picture_bytes > _SHARE_OF_FREE_GPU_MEMORY * free_bytes:
        return None
    resident = torch.empty((len(rows), *shape), dtype=torch.uint8, device=device)
    for indices in torch.arange(len(rows)).split(max(_UPLOAD_BYTES // picture_bytes, 1)):
        resident[indices] = torch.from_numpy(pictures.pixels(rows[indices.numpy()])).to(device)
    return resident
