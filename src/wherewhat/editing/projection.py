"""Finding the codes whose picture is nearest to a real one."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real

import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.editing.inputs import InputImage
from wherewhat.errors import ModelError, SettingsError
from wherewhat.features import Distance, preferred_distance
from wherewhat.metrics.batches import batch_for, require_count
from wherewhat.model.pictures import preprocessing_of
from wherewhat.priors import UNIFORM_LIMIT, sample_prior
from wherewhat.progress import progress_bar
from wherewhat.protocols import CodeModel

STEPS = 100
PULL = 0.01

logger = logging.getLogger(__name__)

Mismatch = Callable[[Tensor], Tensor]

_STARTS = 4
_SHARE_WITH_ALL_STARTS = 0.4
_LEARNING_RATE = 0.15
_PERCEPTUAL_WEIGHT = 0.1
_BANK_PIXELS = 1024 * 32**2
_SMALLEST_BANK = 64
_SCALE_PAIRS = 16
_COARSE_SIDES = (16, 8, 4)


@dataclass(frozen=True)
class Projection:
    codes: Tensor
    """N×d."""
    images: Tensor
    """N×C×H×W: what the model draws for the codes."""
    error: Tensor
    """N: the mean squared difference between each picture and its drawing."""
    names: list[str]
    """N: each picture's file, seed or number."""


class Projector:
    """Minimises, for each picture x on its own,

        pixel(G(c), x) + 0.1 · perceptual(G(c), x) + pull · mean_i c_i²

    with each distance in units of its mean between two of the model's pictures.

    A small object that does not overlap its target gets no gradient towards it. So the search
    starts from Q(x) and from the nearest of many random pictures, and first follows a blurred
    pixel distance from each; only the best start goes on to the full objective.
    """

    def __init__(self, model: CodeModel, distance: Distance, pull: float, batch_size: int) -> None:
        self._model, self._distance, self._pull = model, distance, pull
        self._batch_size = batch_size
        self._bank = self._random_codes()
        with torch.no_grad():
            pictures = map(model.generate, self._bank.split(batch_size))
            self._bank_thumbnails = torch.cat([_thumbnails(images) for images in pictures])
            some = self._bank[: 2 * _SCALE_PAIRS].split(max(batch_size // 2, 1) * 2)
            pairs = (model.generate(codes).chunk(2) for codes in some)
            found = [torch.stack([pixel_error(*p), _coarse(*p), distance(*p)], 1) for p in pairs]
            self._pixel_unit, self._coarse_unit, self._perceptual_unit = (
                torch.cat(found).mean(0).clamp_min(1e-8)
            )

    def __call__(self, images: Tensor, steps: int) -> Tensor:
        """N×d codes for N×C×H×W images, on their device."""
        if steps and not self._has_gradient():
            logger.warning(
                "generate gives no gradient for the codes, so they are not refined. "
                "To allow that, return a tensor from it, without no_grad() or detach()."
            )
            steps = 0
        codes = []
        with progress_bar("projecting", len(images)) as bar:
            for targets in images.split(max(self._batch_size // _STARTS, 1)):
                codes.append(self._search(targets.to(self._model.device), steps))
                bar.advance(len(targets))
        return torch.cat(codes).to(images.device)

    def _search(self, targets: Tensor, steps: int) -> Tensor:
        starts = self._starts(targets)
        if not steps:
            return starts[:, 0]
        repeated = targets.repeat_interleave(_STARTS, dim=0)

        def rough(images: Tensor) -> Tensor:
            blurred = _coarse(images, repeated) / self._coarse_unit
            return pixel_error(images, repeated) / self._pixel_unit + blurred

        early = round(steps * _SHARE_WITH_ALL_STARTS)
        codes, losses = self._descend(starts.flatten(0, 1), rough, early, _LEARNING_RATE)
        winners = losses.view(-1, _STARTS).argmin(1)
        best = codes.view_as(starts)[torch.arange(len(starts)), winners]
        features = self._distance.features(targets)

        def full(images: Tensor) -> Tensor:
            perceptual = (self._distance.features(images) - features).square().sum(1)
            pixel = pixel_error(images, targets) / self._pixel_unit
            return pixel + _PERCEPTUAL_WEIGHT * perceptual / self._perceptual_unit

        return self._descend(best, full, steps - early, _LEARNING_RATE / 2)[0]

    @torch.no_grad()
    def _starts(self, targets: Tensor) -> Tensor:
        """N×starts×d: Q's codes if there is a Q, then the nearest random pictures' codes."""
        gaps = [(self._bank_thumbnails - row).square().sum(1) for row in _thumbnails(targets)]
        starts = self._bank[torch.stack(gaps).argsort(dim=1, stable=True)[:, :_STARTS]]
        if not self._model.can_encode:
            return starts
        return torch.cat([self._model.encode(targets)[:, None], starts[:, :-1]], dim=1)

    def _descend(
        self, start: Tensor, mismatch: Mismatch, steps: int, rate: float
    ) -> tuple[Tensor, Tensor]:
        """Each row's best codes along the way, and their loss. Adam keeps the rows apart."""
        codes = start.clone().requires_grad_()
        optimizer = torch.optim.Adam([codes], betas=(0.8, 0.99))
        best, lowest = start, start.new_full((len(start),), math.inf)
        for step in range(steps + 1):
            if self._model.prior == "uniform":
                codes.detach().clamp_(-UNIFORM_LIMIT, UNIFORM_LIMIT)
            with torch.enable_grad():
                losses = mismatch(self._model.generate(codes)) + self._pull * codes.square().mean(1)
                if step < steps:
                    # Not backward(), which would leave gradients in a wrapped model's weights.
                    (codes.grad,) = torch.autograd.grad(losses.sum(), codes)
            better = losses.detach() < lowest
            best = torch.where(better[:, None], codes.detach(), best)
            lowest = torch.where(better, losses.detach(), lowest)
            if step < steps:
                optimizer.param_groups[0]["lr"] = rate * (1 + math.cos(math.pi * step / steps)) / 2
                optimizer.step()
        return best, lowest

    def _random_codes(self) -> Tensor:
        model = self._model
        with torch.no_grad():
            pixels = model.generate(torch.zeros(1, model.latent_dim))[0, 0].numel()
        count = min(max(_BANK_PIXELS // pixels, _SMALLEST_BANK), 1024)
        generator = torch.Generator().manual_seed(0)
        return sample_prior(model.prior, count, model.latent_dim, generator).to(model.device)

    def _has_gradient(self) -> bool:
        codes = self._bank[:2].clone().requires_grad_()
        try:
            with torch.enable_grad():
                torch.autograd.grad(self._model.generate(codes).sum(), codes)
        except (RuntimeError, ModelError):  # The second: a wrapped function called .numpy().
            return False
        return True


def pixel_error(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).square().mean((1, 2, 3))


def _thumbnails(images: Tensor) -> Tensor:
    """N×F: the pictures at several small sizes, each size with the same total weight."""
    levels = []
    for side in _COARSE_SIDES:
        images = functional.adaptive_avg_pool2d(images, side)
        levels.append(images.flatten(1) / side)
    return torch.cat(levels, dim=1)


def _coarse(a: Tensor, b: Tensor) -> Tensor:
    return _thumbnails(a - b).square().sum(1)


def project_inputs(
    model: CodeModel, inputs: Sequence[InputImage], steps: int, pull: float, distance: str | None
) -> Projection:
    """Results lie where the first picture does. A seed's codes are known, and need no search."""
    require_count("steps", steps, 0, 100_000)
    if not (isinstance(pull, Real) and 0 <= pull < math.inf):
        raise SettingsError(f"pull must be a number, 0 or more, not {pull!r}.")
    if not inputs:
        raise SettingsError("No picture was given. Give at least one.")
    images = _stacked([given.image for given in inputs])
    batch_size = batch_for(max(images.shape[-2:]), model.device)
    codes = images.new_empty(len(images), model.latent_dim)
    unknown = []
    for row, given in enumerate(inputs):
        if given.codes is None:
            unknown.append(row)
        else:
            codes[row] = given.codes
    if unknown:
        measure = preferred_distance(distance or (None if steps else "pixel"), model.device)
        projector = Projector(model, measure, float(pull), batch_size)
        codes[unknown] = projector(images[unknown], int(steps))
    drawn = drawings(model, codes)
    return Projection(codes, drawn, pixel_error(drawn, images), [s.label for s in inputs])


@torch.no_grad()
def drawings(model: CodeModel, codes: Tensor) -> Tensor:
    """...×C×H×W for ...×d codes."""
    batches = codes.flatten(0, -2).split(
        batch_for(preprocessing_of(model).resolution, model.device)
    )
    return torch.cat([model.generate(batch) for batch in batches]).unflatten(0, codes.shape[:-1])


def _stacked(images: Sequence[Tensor]) -> Tensor:
    return torch.stack([image.to(images[0].device) for image in images])
