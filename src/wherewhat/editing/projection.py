"""Finding the codes whose picture is nearest to a real one."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import torch
from torch import Tensor

from wherewhat import display
from wherewhat.data.for_model import preprocessing_of
from wherewhat.editing.filters import averaged
from wherewhat.editing.fit import Fitter, warn_of_poor_fits
from wherewhat.editing.inputs import InputImage
from wherewhat.errors import ModelError, SettingsError, require_count
from wherewhat.features import Distance, preferred_distance
from wherewhat.metrics.batches import batch_size_of, decoded, encoded, generated_resolution
from wherewhat.priors import UNIFORM_LIMIT
from wherewhat.progress import tracked
from wherewhat.protocols import CodeModel
from wherewhat.sizes import pixel_count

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
_SHOWN = 6


@dataclass(frozen=True, repr=False)
class Projection:
    codes: Tensor
    """N×d."""
    images: Tensor
    """N×C×H×W: the reconstructions."""
    error: Tensor
    """N: the mean squared difference between each picture and its reconstruction."""
    names: list[str]
    """N: each picture's file, seed or number."""
    fit: Tensor
    """N: how well each reconstruction matches its picture, from 0 to 1."""
    originals: Tensor
    """N×C×H×W: the pictures as the model saw them."""

    def __repr__(self) -> str:
        return f"<Projection of {len(self.names):,} pictures, mean error {self.error.mean():.4g}>"

    def _repr_html_(self) -> str:
        pairs = torch.cat([self.originals[:_SHOWN], self.images[:_SHOWN]], dim=-1)
        captions = [f"{n}: fit {fit:.2f}" for n, fit in zip(self.names, self.fit, strict=True)]
        return display.block(
            display.heading(repr(self).strip("<>")),
            display.row(map(display.picture, pairs, captions)),
        )


class Projector:
    """Minimises, for each picture x on its own,

        pixel(G(c), x) + 0.1 · perceptual(G(c), x) + pull · mean_i c_i²

    with each distance in units of its mean between two of the model's pictures.

    A small object that does not overlap its target gets no gradient towards it. So the search
    starts from Q(x) and from the nearest of many random pictures, and first follows a blurred
    pixel distance from each; only the best start goes on to the full objective.

    Where a model has detail codes, its controls are measurements. They stay as the encoder reads
    them, and the search refines the detail codes from that one start.
    """

    def __init__(self, model: CodeModel, steps: int, pull: float, distance: str | None) -> None:
        require_count("steps", steps, 0, 100_000)
        _require_pull(pull)
        self._model = model
        self._steps = int(steps)
        self._pull = float(pull)
        self._distance_name = distance
        self._held = model.control_count if model.control_count < model.latent_dim else 0

    def __call__(self, images: Tensor, known: Sequence[Tensor | None]) -> Tensor:
        """N×d, where the images lie. Codes that are known, as a seed's are, need no search."""
        model = self._model
        codes = images.new_empty(len(images), model.latent_dim)
        unknown = []
        for row, given in enumerate(known):
            if given is None:
                unknown.append(row)
            else:
                codes[row] = given
        if not unknown:
            return codes
        if not self._steps and model.can_encode:
            codes[unknown] = encoded(model, images[unknown])
            return codes
        steps = self._steps if self._steps and self._has_gradient() else 0
        size = max(batch_size_of(model) // _STARTS, 1)
        for rows in tracked("projecting", torch.tensor(unknown).split(size)):
            codes[rows] = self._search(images[rows].to(model.device), steps).to(codes)
        return codes

    def _search(self, targets: Tensor, steps: int) -> Tensor:
        starts = self._starts(targets)
        if not steps:
            return starts[:, 0]
        count = starts.shape[1]
        pixel_unit, coarse_unit, perceptual_unit = self._units
        repeated = targets.repeat_interleave(count, dim=0)

        def rough(images: Tensor) -> Tensor:
            blurred = _coarse(images, repeated) / coarse_unit
            return pixel_error(images, repeated) / pixel_unit + blurred

        early = round(steps * _SHARE_WITH_ALL_STARTS)
        codes, losses = self._descend(starts.flatten(0, 1), rough, early, _LEARNING_RATE)
        winners = losses.view(-1, count).argmin(1)
        best = codes.view_as(starts)[torch.arange(len(starts)), winners]
        features = self._distance.features(targets)

        def full(images: Tensor) -> Tensor:
            perceptual = (self._distance.features(images) - features).square().sum(1)
            pixel = pixel_error(images, targets) / pixel_unit
            return pixel + _PERCEPTUAL_WEIGHT * perceptual / perceptual_unit

        return self._descend(best, full, steps - early, _LEARNING_RATE / 2)[0]

    @torch.no_grad()
    def _starts(self, targets: Tensor) -> Tensor:
        """N×starts×d: Q's codes if there is a Q, then the nearest random pictures' codes."""
        if self._held:
            return self._model.encode(targets)[:, None]
        gaps = [(self._bank_thumbnails - row).square().sum(1) for row in _thumbnails(targets)]
        starts = self._bank[torch.stack(gaps).argsort(dim=1, stable=True)[:, :_STARTS]]
        if not self._model.can_encode:
            return starts
        return torch.cat([self._model.encode(targets)[:, None], starts[:, :-1]], dim=1)

    def _descend(
        self, start: Tensor, mismatch: Mismatch, steps: int, rate: float
    ) -> tuple[Tensor, Tensor]:
        """Each row's best codes along the way, and their loss.

        Adam works on each number alone and the losses are summed, so no row affects another.
        """
        codes = start.clone().requires_grad_()
        optimizer = torch.optim.Adam([codes], lr=rate, betas=(0.8, 0.99))
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
        best, lowest = start, start.new_full((len(start),), math.inf)
        for step in range(steps + 1):
            if self._model.prior == "uniform":
                codes.detach().clamp_(-UNIFORM_LIMIT, UNIFORM_LIMIT)
            with torch.enable_grad():
                losses = mismatch(self._model.generate(codes)) + self._pull * codes.square().mean(1)
                total = losses.sum()
            better = losses.detach() < lowest
            best = torch.where(better[:, None], codes.detach(), best)
            lowest = torch.where(better, losses.detach(), lowest)
            if step < steps:
                optimizer.zero_grad()
                total.backward(inputs=[codes])  # A wrapped model's weights get no gradient.
                codes.grad[:, : self._held] = 0  # type: ignore[index]
                optimizer.step()
                schedule.step()
        return best, lowest

    @cached_property
    def _distance(self) -> Distance:
        return preferred_distance(self._distance_name, self._model.device)

    @cached_property
    def _bank(self) -> Tensor:
        """The codes of the random pictures."""
        model = self._model
        count = _BANK_PIXELS // pixel_count(generated_resolution(model))
        count = min(max(count, _SMALLEST_BANK), 1024)
        return model.prior_codes(count, seed=0).to(model.device)

    @cached_property
    def _bank_thumbnails(self) -> Tensor:
        batches = self._bank.split(batch_size_of(self._model))
        return torch.cat([_thumbnails(decoded(self._model, codes)) for codes in batches])

    @cached_property
    @torch.no_grad()
    def _units(self) -> Tensor:
        """The mean pixel, coarse and perceptual distance between two of the model's pictures."""
        some = self._bank[: 2 * _SCALE_PAIRS].split(batch_size_of(self._model) // 2 * 2)
        pairs = (self._model.generate(codes).chunk(2) for codes in some)
        found = [torch.stack([pixel_error(*p), _coarse(*p), self._distance(*p)], 1) for p in pairs]
        return torch.cat(found).mean(0).clamp_min(1e-8)

    def _has_gradient(self) -> bool:
        codes = self._bank[:2].clone().requires_grad_()
        try:
            with torch.enable_grad():
                torch.autograd.grad(self._model.generate(codes).sum(), codes)
        except (RuntimeError, ModelError):  # The second: a wrapped function called .numpy().
            logger.warning(
                "generate gives no gradient for the codes, so they are not refined. "
                "To allow that, return a tensor from it, without no_grad() or detach()."
            )
            return False
        return True


def pixel_error(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).square().mean((1, 2, 3))


def _thumbnails(images: Tensor) -> Tensor:
    """N×F: the pictures at several small sizes, each size with the same total weight."""
    levels = []
    for side in _COARSE_SIDES:
        images = averaged(images, side, side)
        levels.append(images.flatten(1) / side)
    return torch.cat(levels, dim=1)


def _coarse(a: Tensor, b: Tensor) -> Tensor:
    return _thumbnails(a - b).square().sum(1)


def _require_pull(pull: object) -> None:
    if not (isinstance(pull, Real) and 0 <= float(pull) < math.inf):
        raise SettingsError(f"pull must be a number, 0 or more, not {pull!r}.")


def project_inputs(model: CodeModel, inputs: Sequence[InputImage], find: Projector) -> Projection:
    """Results lie where the first picture does."""
    if not inputs:
        raise SettingsError("No picture was given. Give at least one.")
    to = preprocessing_of(model)
    read = [given.image(to) for given in inputs]
    images = torch.stack([image.to(read[0].device) for image in read])
    codes = find(images, [given.codes for given in inputs])
    reconstructions = decoded(model, codes)
    names = [given.label for given in inputs]
    fit = Fitter(model).fit(images.cpu(), codes.cpu(), reconstructions.cpu()).to(images.device)
    warn_of_poor_fits(dict(zip(names, fit.tolist(), strict=True)), "Crop it to its subject.")
    return Projection(
        codes, reconstructions, pixel_error(reconstructions, images), names, fit, images
    )
