"""Between the steps: the learning rate, and the basis in which the detail codes are N(0, I).

Nothing here depends on the length of the run, so a run can be extended or stopped at any step,
and the model that it leaves is complete.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from wherewhat.methods.phase import DecayingRates, Terms
from wherewhat.methods.photos.settings import PhotoConfig
from wherewhat.methods.pictures import PictureSample
from wherewhat.nets.photos.autoencoder import DetailEncoder, PhotoDecoder, set_basis

_INTERVAL, _PICTURES, _CHUNK = 16, 256, 64
# The moments remember about this share of the run, in which the encoder has changed little.
_REMEMBERED_SHARE = 0.2


class Memory(nn.Module):
    values: Tensor
    """For each training picture its controls, then the place of its spot."""
    products: Tensor
    """A decaying sum of rᵀr, for rows r of 1, the controls and the latents."""

    def __init__(self, values: Tensor, codes: int) -> None:
        super().__init__()
        self.register_buffer("values", values)
        self.register_buffer("products", torch.zeros(1 + codes, 1 + codes, dtype=torch.float64))


class PhotoSchedule(DecayingRates):
    memory: Memory

    def __init__(
        self,
        config: PhotoConfig,
        sample: PictureSample,
        values: Tensor,
        encoder: DetailEncoder,
        decoder: PhotoDecoder,
        optimizers: Sequence[torch.optim.Optimizer],
    ) -> None:
        super().__init__(optimizers, config.batch, config.photos.decay)
        self._sample, self._encoder, self._decoder = sample, encoder, decoder
        self.memory = Memory(values, len(decoder.to_latents))

    @torch.no_grad()
    def after_step(self, step: int, terms: Terms) -> bool:
        self._encoder.geometry.flow.copy_(self._decoder.geometry.flow)
        if step % _INTERVAL == 0 or step < _INTERVAL:
            self._whiten(step // _INTERVAL)
        return False

    def _whiten(self, turn: int) -> None:
        """Every process reads the same pictures, so all get the same basis."""
        count, products = min(_PICTURES, len(self._sample)), self.memory.products
        positions = (turn * count + np.arange(count)) % len(self._sample)
        rows = torch.cat(
            [self._rows(some) for some in np.array_split(positions, -(-count // _CHUNK))]
        )
        if not rows.isfinite().all():  # The loop reports that training diverged.
            return
        products.mul_(1 - 1 / (1 + _REMEMBERED_SHARE * turn)).add_(rows.T @ rows)
        known = 1 + self._decoder.control_count
        moments = products / products[0, 0]
        given, cross = moments[:known, :known], moments[:known, known:]
        slopes = torch.linalg.solve(given + 1e-6 * torch.eye(known), cross)
        left = moments[known:, known:] - cross.T @ slopes
        # Latents that hardly vary are not blown up. A triangular basis changes only gradually.
        ridge = 1e-3 * left.diagonal().mean() + 1e-6
        basis = torch.linalg.cholesky(left + ridge * torch.eye(len(left)), upper=True)
        set_basis(self._encoder, self._decoder, slopes[0], slopes[1:], basis)

    def _rows(self, positions: np.ndarray) -> Tensor:
        geometry = self._encoder.geometry
        controls, place = self.memory.values[positions].tensor_split([-2], dim=1)
        images = geometry.unposed(self._sample.images(positions).to(controls.device), controls)
        latents = self._encoder.latents_with_spot(images, controls, place)
        columns = [geometry.appearance(controls), latents]
        return nn.functional.pad(torch.cat(columns, dim=1).cpu().double(), (1, 0), value=1.0)
