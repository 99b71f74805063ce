"""The rotation curve: whether two codes lie along the directions of simplest change."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from wherewhat.errors import SettingsError, require_count
from wherewhat.features import Distance
from wherewhat.metrics.batches import batch_size_of, measuring, require_finite
from wherewhat.priors import traversal_limit
from wherewhat.progress import progress_bar
from wherewhat.protocols import CodeModel

Pair = tuple[int, int]

_STEPS = (1, 2, 3, 5, 6, 9, 10, 15)
_SIDE_DEGREES = 15
_SMALLEST_DIP = 1e-3


@dataclass(frozen=True)
class RotationCurve:
    pair: Pair
    angles: np.ndarray
    """Degrees, evenly spaced from −180 to 180."""
    lengths: np.ndarray
    """The accumulated distance at each angle."""

    @property
    def minima(self) -> tuple[bool, bool]:
        """Whether 0° (along the first code) and 90° (along the second) are local minima.

        An angle counts when the curve there is 0.1% lower than 15° to either side. Comparing
        next neighbours would let ripples, and so the step, decide.
        """
        return self._dips_at(0), self._dips_at(90)

    @property
    def lowest_angle(self) -> int:
        """Where the curve is lowest, in [−90, 90)."""
        period = (self.angles >= -90) & (self.angles < 90)
        return int(self.angles[period][self.lengths[period].argmin()])

    @property
    def verdict(self) -> str:
        return {
            (True, True): "minima at both axes",
            (True, False): "a minimum at 0° only",
            (False, True): "a minimum at 90° only",
            (False, False): "no minimum at the axes",
        }[self.minima]

    def _dips_at(self, angle: int) -> bool:
        around = [angle - _SIDE_DEGREES, angle, angle + _SIDE_DEGREES]
        before, here, after = np.interp(around, self.angles, self.lengths)
        return bool(here < min(before, after) * (1 - _SMALLEST_DIP))


def strongest_pairs(per_code: np.ndarray, active: np.ndarray) -> list[Pair]:
    """Every pair of active codes, ordered by the TPL of its weaker code and then its stronger."""
    pairs = combinations(np.flatnonzero(active).tolist(), 2)
    return sorted(pairs, key=lambda pair: sorted(per_code[list(pair)]), reverse=True)


def rotated_grid(start: Tensor, pair: Pair, degrees: float, points: int, limit: float) -> Tensor:
    """points×points×d: `start` with the pair set to R(α)·(u, v), for u and v on [−limit, limit].

    u runs along the first axis.
    """
    line = torch.linspace(-limit, limit, points)
    u, v = torch.meshgrid(line, line, indexing="ij")
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    grid = start.repeat(points, points, 1)
    grid[..., pair[0]] = u * cos - v * sin
    grid[..., pair[1]] = u * sin + v * cos
    return grid


def check_sizes(points: int, step: int, draws: int) -> None:
    if not isinstance(step, int) or step not in _STEPS:
        allowed = ", ".join(map(str, _STEPS))
        raise SettingsError(f"step must divide 90° and be at most 15°: use one of {allowed}.")
    require_count("points", points, 2, 100)
    require_count("draws", draws, 1, 10_000)


def rotation_curves(
    model: CodeModel,
    distance: Distance,
    pairs: Sequence[Pair],
    *,
    points: int = 14,
    step: int = 3,
    draws: int = 4,
    seed: int = 0,
) -> list[RotationCurve]:
    """Per pair and angle α, the sum of distances between neighbours along the grid's first axis.

    The other codes are held at a draw from the prior, and the sum is averaged over the draws.
    Turning a square grid by 90° only swaps its axes, so the grids from 0° to 90°, summed along
    both axes, give the whole curve from a quarter of the pictures.
    """
    starts = model.prior_codes(draws, seed)
    limit, quarter = traversal_limit(model.prior), range(0, 90, step)
    batch = batch_size_of(model)

    def features(codes: Tensor) -> Tensor:
        return torch.cat([distance.features(model.generate(part)) for part in codes.split(batch)])

    curves = []
    with measuring(), progress_bar("rotation", len(pairs) * len(quarter) * draws) as bar:
        for pair in pairs:
            half_turn = np.zeros((2, len(quarter)))
            for column, degrees in enumerate(quarter):
                for start in starts:
                    grid = rotated_grid(start, pair, degrees, points, limit).to(model.device)
                    half_turn[:, column] += _sums_along_axes(grid, features, batch)
                    bar.advance()
            angles = np.arange(-180, 181, step)
            curves.append(RotationCurve(pair, angles, np.resize(half_turn / draws, len(angles))))
    return curves


def _sums_along_axes(grid: Tensor, features: Callable[[Tensor], Tensor], batch: int) -> np.ndarray:
    """Holds the features of only a few rows at a time: for large pictures they are huge."""
    first, second = grid.new_zeros(2)
    previous = None
    for rows in grid.split(max(batch // len(grid), 1)):
        block = features(rows.flatten(0, 1)).unflatten(0, rows.shape[:2])
        first = first + block.diff(dim=0, prepend=previous).square_().sum()
        second = second + block.diff(dim=1).square_().sum()
        previous = block[-1:]
    return require_finite(torch.stack([first, second])).cpu().numpy()
