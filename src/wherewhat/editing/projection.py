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
from wherewhat.editing.passes import batch_size_of, decoded, encoded
from wherewhat.errors import ModelError, SettingsError
from wherewhat.features import Distance, preferred_distance
from wherewhat.metrics.batches import require_count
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

    def __init__(self, model: CodeModel, distance: Distance, pull: float, batch_size: int) -> None:
        self._model, self._distance, self._pull = model, distance, pull
        self._batch_size = batch_size
        self._held = model.control_count if model.control_count < model.latent_dim else 0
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
        count = starts.shape[1]
        repeated = targets.repeat_interleave(count, dim=0)

        def rough(images: Tensor) -> Tensor:
            blurred = _coarse(images, repeated) / self._coarse_unit
            return pixel_error(images, repeated) / self._pixel_unit + blurred

        early = round(steps * _SHARE_WITH_ALL_STARTS)
        codes, losses = self._descend(starts.flatten(0, 1), rough, early, _LEARNING_RATE)
        winners = losses.view(-1, count).argmin(1)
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

    def _random_codes(self) -> Tensor:
        model = self._model
        with torch.no_grad():
            pixels = model.generate(torch.zeros(1, model.latent_dim))[0, 0].numel()
        count = min(max(_BANK_PIXELS // pixels, _SMALLEST_BANK), 1024)
        count = 2 * _SCALE_PAIRS if self._held else count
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
        images = averaged(images, side, side)
        levels.append(images.flatten(1) / side)
    return torch.cat(levels, dim=1)


def _coarse(a: Tensor, b: Tensor) -> Tensor:
    return _thumbnails(a - b).square().sum(1)


class CodeFinder:
    """Checks the settings at once, and prepares the search when a picture first needs it."""

    def __init__(self, model: CodeModel, steps: int, pull: float, distance: str | None) -> None:
        require_count("steps", steps, 0, 100_000)
        _require_pull(pull)
        self._model, self._steps, self._pull = model, int(steps), float(pull)
        self._distance = distance or (None if steps else "pixel")

    def __call__(self, images: Tensor, known: Sequence[Tensor | None]) -> Tensor:
        """N×d, where the images lie. Codes that are known, as a seed's are, need no search."""
        codes = images.new_empty(len(images), self._model.latent_dim)
        unknown = []
        for row, given in enumerate(known):
            if given is None:
                unknown.append(row)
            else:
                codes[row] = given
        if unknown and (self._steps or not self._model.can_encode):
            codes[unknown] = self._projector(images[unknown], self._steps)
        elif unknown:
            codes[unknown] = encoded(self._model, images[unknown])
        return codes

    @cached_property
    def _projector(self) -> Projector:
        measure = preferred_distance(self._distance, self._model.device)
        return Projector(self._model, measure, self._pull, batch_size_of(self._model))


def _require_pull(pull: object) -> None:
    if not (isinstance(pull, Real) and 0 <= float(pull) < math.inf):
        raise SettingsError(f"pull must be a number, 0 or more, not {pull!r}.")


def project_inputs(model: CodeModel, inputs: Sequence[InputImage], find: CodeFinder) -> Projection:
    """Results lie where the first picture does."""
    if not inputs:
        raise SettingsError("No picture was given. Give at least one.")
    to = preprocessing_of(model)
    read = [given.image(to) for given in inputs]
    images = torch.stack([image.to(read[0].device) for image in read])
    codes = find(images, [given.codes for given in inputs])
    reconstructions, names = decoded(model, codes), [given.label for given in inputs]
    fit = Fitter(model).fit(images.cpu(), codes.cpu(), reconstructions.cpu()).to(images.device)
    warn_of_poor_fits(dict(zip(names, fit.tolist(), strict=True)), "Crop it to its subject.")
    return Projection(
        codes, reconstructions, pixel_error(reconstructions, images), names, fit, images
    )
