"""Real pictures for the report: beside their reconstructions, and at the ends of each code."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wherewhat.metrics.labelled import Encodings
from wherewhat.metrics.many_codes import LEADING
from wherewhat.protocols import CodeModel, Pictures
from wherewhat.reporting import inline, tiles


@dataclass(frozen=True)
class Examples:
    pictures: Pictures
    rows: np.ndarray
    """N rows of `pictures`, in random order."""
    codes: Tensor
    """N×d: what the encoder reads from them."""

    @classmethod
    def of(cls, model: CodeModel, pictures: Pictures, rows: np.ndarray) -> "Examples":
        return cls(pictures, rows, torch.from_numpy(Encodings(model, pictures)(rows)).float())

    def tiles(self, chosen: np.ndarray | slice) -> np.ndarray:
        return tiles.as_tiles(self.pictures.images(self.rows[chosen]), inline.LARGEST_TILE)

    def typical_codes(self, count: int) -> Tensor:
        """The rows whose first codes lie nearest 0, and so have room to move both ways."""
        return self.codes[self.codes[:, :LEADING].norm(dim=1).argsort(stable=True)[:count]]

    def ends(self, code: int, count: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The `count` tiles lowest in a code and the `count` highest, each rising."""
        if len(self.rows) < 2 * count:
            return None
        order = self.codes[:, code].argsort(stable=True).numpy()
        return self.tiles(order[:count]), self.tiles(order[-count:])
