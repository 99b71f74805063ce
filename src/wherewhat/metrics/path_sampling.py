"""The lengths of many paths, from a sample of their steps.

Each path is first crossed in a few long strides. On a straight stride, the w squared steps sum to
exactly 1/w of its own squared length, and on a crooked one to more. So a sample of the strides,
mostly long and crooked ones, is walked step by step, and a regression on how sharply the path turns
gives the others. The sample grows until the standard error of the total is small enough.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from wherewhat.metrics.batches import require_finite, slices

STRIDES = 7

_FIRST_SHARE = 0.15
_FEWEST_WALKED = 80
_GROWTH = 1.15
_EVEN_WEIGHT = 0.1  # of the mean: a short stride may hide a trip there and back
_HELD_BYTES = 2**28

Features = Callable[[Tensor], Tensor]


def is_worth_sampling(paths: int, points: int) -> bool:
    return points > 3 * STRIDES and paths * STRIDES >= 3 * _FEWEST_WALKED


class Strides:
    """`count` paths, each cut into STRIDES strides, which are numbered throughout.

    `paths` turns their numbers into P×points×d codes, and `features` up to `batch_size` codes into
    as many rows.
    """

    def __init__(
        self, features: Features, paths: Callable[[Tensor], Tensor], count: int, batch_size: int
    ) -> None:
        self._features, self._paths = features, paths
        self._count, self._batch_size = count, batch_size
        points = paths(torch.arange(1)).shape[1]
        self._knots = np.linspace(0, points - 1, STRIDES + 1).round().astype(int)
        self.widths = np.tile(np.diff(self._knots), count)
        self._held: list[Tensor] = []  # the first paths' features at their knots

    def survey(self, done: Callable[[int], None]) -> np.ndarray:
        """Two rows: each stride's squared length, and 1 − cosine of the turns at its ends."""
        found = []
        for part in slices(self._count, max(self._batch_size // len(self._knots), 1)):
            ends = self._batched(self._paths(torch.arange(part.start, part.stop))[:, self._knots])
            if part.stop * ends[0].nbytes <= _HELD_BYTES and len(self._held) == part.start:
                self._held += ends.unbind()
            chords = ends.diff(dim=1)
            found.append(require_finite(chords @ chords.mT).cpu().double().numpy())
            done(part.stop)
        products = np.concatenate(found)
        lengths = products.diagonal(0, 1, 2)
        norms = np.sqrt(lengths[:, 1:] * lengths[:, :-1])
        cosines = products.diagonal(1, 1, 2) / np.where(norms > 0, norms, 1)
        turns = 1 - np.pad(cosines.clip(-1, 1), ((0, 0), (1, 1)), "edge")
        return np.stack([lengths, (turns[:, 1:] + turns[:, :-1]) / 2]).reshape(2, -1)

    def walk(self, chosen: np.ndarray) -> np.ndarray:
        """The summed squared steps of these strides."""
        lengths = np.empty(len(chosen))
        kinds = 2 * self.widths[chosen] + (chosen // STRIDES < len(self._held))
        for kind in np.unique(kinds).tolist():
            alike, (width, held) = np.flatnonzero(kinds == kind), divmod(kind, 2)
            for part in slices(len(alike), max(self._batch_size // (width + 1), 1)):
                steps = self._steps(chosen[alike[part]], bool(held))
                lengths[alike[part]] = require_finite(steps.square_().sum((1, 2))).cpu().numpy()
        return lengths

    def _steps(self, strides: np.ndarray, held: bool) -> Tensor:
        places, knots = [divmod(stride, STRIDES) for stride in strides.tolist()], self._knots
        paths = self._paths(torch.from_numpy(strides // STRIDES))
        codes = [paths[at, knots[k] : knots[k + 1] + 1] for at, (_, k) in enumerate(places)]
        if not held:
            return self._batched(torch.stack(codes)).diff(dim=1)
        ends = torch.stack([self._held[p][k : k + 2] for p, k in places])
        inner = self._batched(torch.stack(codes)[:, 1:-1])
        return inner.diff(dim=1, prepend=ends[:, :1], append=ends[:, 1:])

    def _batched(self, codes: Tensor) -> Tensor:
        flat = codes.flatten(0, 1)
        parts = [self._features(flat[part]) for part in slices(len(flat), self._batch_size)]
        return (parts[0] if len(parts) == 1 else torch.cat(parts)).unflatten(0, codes.shape[:2])


def sampled_lengths(
    strides: Strides, tolerance: float, seed: int, done: Callable[[int], None]
) -> np.ndarray:
    """Each path's summed squared steps. `tolerance` bounds the total's relative standard error."""
    chords, turns = strides.survey(lambda paths: done(paths // 2))
    straight = chords / strides.widths
    terms = np.vander(turns, 3) * (strides.widths[:, None] - 1)
    luck, walked = np.random.default_rng(seed).random(len(chords)), np.full(len(chords), np.nan)
    share = max(_FIRST_SHARE, _FEWEST_WALKED / len(chords))
    while True:
        chances = _chances(straight * (0.1 + turns), share)
        new = np.flatnonzero((luck < chances) & np.isnan(walked))
        walked[new] = strides.walk(new)
        lengths, error = _estimate(straight, terms, walked, chances)
        if error <= tolerance * lengths.sum():
            done(len(chords) // STRIDES)
            return lengths.reshape(-1, STRIDES).sum(axis=1)
        share *= _GROWTH


def _chances(weights: np.ndarray, share: float) -> np.ndarray:
    """Probabilities that average `share`, in proportion to the weights as far as 1 allows."""
    if share >= 1:
        return np.ones(len(weights))
    weights = weights / (weights.mean() or 1) + _EVEN_WEIGHT
    falling = np.sort(weights)[::-1]
    # With the k heaviest certain, the others share what is left.
    scales = (share * len(weights) - np.arange(len(weights))) / falling[::-1].cumsum()[::-1]
    return np.minimum(weights * scales[np.argmax(scales * falling <= 1)], 1)


def _estimate(
    straight: np.ndarray, terms: np.ndarray, walked: np.ndarray, chances: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each stride's length, walked or else fitted, and the standard error of their sum.

    With these weights the sum is the generalised regression estimator of survey sampling.
    """
    known = ~np.isnan(walked)
    chance = chances[known]
    weighted = terms[known].T * (1 / chance - 1)
    gram = (weighted * straight[known]) @ terms[known]
    fit = np.linalg.lstsq(gram, weighted @ (walked - straight)[known], rcond=1e-9)[0]
    fitted = straight * (1 + (terms @ fit).clip(min=0))
    variance = ((walked - fitted)[known] ** 2 * (1 - chance) / chance**2).sum()
    return np.where(known, walked, fitted), math.sqrt(variance)
