"""Traversal Perceptual Length: how far the picture travels while one code crosses its range."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wherewhat import display
from wherewhat.data.dataset import Dataset
from wherewhat.features import Distance
from wherewhat.metrics.base import Job, Measurement, Metric, distance_settings
from wherewhat.metrics.batches import (
    batch_for,
    batch_size_of,
    measuring,
    require_finite,
    slices,
)
from wherewhat.metrics.path_sampling import Features, Strides, is_worth_sampling, sampled_lengths
from wherewhat.metrics.sizes import TPL_TOLERANCE
from wherewhat.priors import sample_prior, traversal_limit
from wherewhat.progress import progress_bar
from wherewhat.protocols import CodeModel
from wherewhat.sizes import pixel_count

logger = logging.getLogger(__name__)

SHARE_OF_LARGEST = 0.02
SHARE_OF_TYPICAL = 0.01
_NEAR = 0.1
_PAIRS = 256
_FEWEST_PAIRS = 32
_PIXELS = _PAIRS * 64**2


@dataclass(frozen=True)
class TraversalLength:
    total: float
    """The sum of `per_code` over the active codes."""
    per_code: np.ndarray
    """An entry for each control, as in `active` and `spread`."""
    active: np.ndarray
    spread: np.ndarray
    """Each code's standard deviation over the draws; zeros with a single draw."""
    standard_error: float | None
    """Of `total`; None with a single draw."""
    threshold: float
    """The length that a code had to reach to be active."""

    def __repr__(self) -> str:
        return f"<TraversalLength {self._summary}>"

    def _repr_html_(self) -> str:
        table = display.table(*length_table(vars(self)), most=12)
        return display.block(display.heading(f"TPL {self._summary}"), table)

    @property
    def _summary(self) -> str:
        error = "" if self.standard_error is None else f" ± {self.standard_error:.2g}"
        return f"{self.total:.4g}{error}, {self.active.sum()} of {len(self.active)} codes active"


def length_table(tpl: Mapping[str, Any]) -> tuple[Sequence[str], Sequence[Sequence[object]]]:
    """From the fields of a `TraversalLength`: a header, and its codes, the longest first."""
    activity = ["yes" if active else "no" for active in tpl["active"]]
    codes = zip(range(len(activity)), tpl["per_code"], tpl["spread"], activity, strict=True)
    return ("code", "tpl", "spread", "active"), sorted(codes, key=lambda row: -row[1])


def traversal_length(
    model: CodeModel,
    distance: Distance,
    *,
    points: int = 50,
    draws: int = 10,
    seed: int = 0,
    threshold: float | None = None,
    typical: float | None = None,
    batch_size: int | None = None,
    tolerance: float = TPL_TOLERANCE,
) -> TraversalLength:
    """tpl_i = E_c Σ_n d(G(c with c_i = t_n), G(c with c_i = t_n+1)), over `points` even steps t.

    Only the controls are traversed; any detail codes stay as they were drawn from the prior.
    A code is active above `threshold`. Without one it needs 2% of the largest tpl_i, and
    (points − 1) · tpl_i, the squared length of its path, needs 1% of the typical distance between
    real pictures (`typical`, or else what the model has stored).

    With a `tolerance`, only a sample of the steps is drawn: enough for a standard error of that
    share of the sum over every step.
    """
    batch_size = batch_size or batch_size_of(model)
    generator, dim = torch.Generator().manual_seed(seed), model.control_count
    starts = torch.cat(
        [sample_prior(model.prior, dim, model.latent_dim, generator) for _ in range(draws)]
    )
    limit = traversal_limit(model.prior)
    steps = torch.linspace(-limit, limit, points)

    def paths(numbers: Tensor) -> Tensor:
        codes = starts[numbers, None].repeat(1, points, 1)
        codes[torch.arange(len(numbers)), :, numbers % dim] = steps
        return codes

    def features(codes: Tensor) -> Tensor:
        return distance.features(model.generate(codes.to(model.device)))

    if threshold is None and typical is None:
        typical = model.typical_distance.get(distance.name, 0.0)

    def least(mean: np.ndarray) -> float:
        faintest = SHARE_OF_TYPICAL * (typical or 0) / (points - 1)
        return max(SHARE_OF_LARGEST * mean.max(), faintest) if threshold is None else threshold

    lengths = np.empty((draws, dim))
    with measuring(), progress_bar("tpl", len(starts)) as bar:
        if tolerance and is_worth_sampling(len(starts), points):
            strides = Strides(features, paths, len(starts), batch_size)
            lengths[:] = sampled_lengths(strides, tolerance, seed, bar.update).reshape(draws, dim)
            for code in _in_doubt(lengths.mean(axis=0), least(lengths.mean(axis=0)), tolerance):
                own = paths(torch.arange(code, len(starts), dim))
                lengths[:, code] = _every_step(features, own, batch_size)
        else:
            for draw, numbers in enumerate(torch.arange(len(starts)).split(dim)):
                lengths[draw] = _every_step(features, paths(numbers), batch_size)
                bar.advance(dim)

    mean, variance = lengths.mean(axis=0), lengths.var(axis=0, ddof=int(draws > 1))
    active = (mean > 0) & (mean >= least(mean)) if threshold is None else mean > threshold
    return TraversalLength(
        total=float(mean[active].sum()),
        per_code=mean,
        active=active,
        spread=np.sqrt(variance),
        standard_error=math.sqrt(variance[active].sum() / draws) if draws > 1 else None,
        threshold=float(least(mean)),
    )


def _in_doubt(mean: np.ndarray, threshold: float, tolerance: float) -> list[int]:
    """The codes that a sample may have put on the wrong side, if that would move the total."""
    if threshold <= tolerance * mean.sum():
        return []
    return np.flatnonzero(np.abs(mean - threshold) < _NEAR * threshold).tolist()


def _every_step(features_of: Features, paths: Tensor, batch_size: int) -> np.ndarray:
    """For P×N×d codes, each path's summed distance between neighbours (P values).

    Every picture's features are computed once, and serve both of its neighbours.
    """
    codes = paths.flatten(0, 1)
    steps = []
    previous = None
    for part in slices(len(codes), batch_size):
        features = features_of(codes[part])
        before = features[:1] if previous is None else previous
        steps.append((features[:1] - before).square_().sum(1))
        steps.append(features.diff(dim=0).square_().sum(1))
        previous = features[-1:]
    # Column 0 is the jump from the end of one path to the start of the next.
    along = require_finite(torch.cat(steps)).view(paths.shape[:2])[:, 1:]
    return along.cpu().double().sum(1).numpy()


def job_length(job: Job) -> TraversalLength:
    """The job's TPL, shared with the metrics that need the active codes."""

    def compute() -> TraversalLength:
        typical = None
        if job.pictures is not None and job.distance.name not in job.model.typical_distance:
            typical = typical_distance(job.pictures, job.distance)
        return traversal_length(
            job.model,
            job.distance,
            points=job.sizes.tpl_points,
            draws=job.sizes.tpl_draws,
            seed=job.seed,
            threshold=job.sizes.tpl_threshold,
            typical=typical,
            batch_size=job.batch_size,
            tolerance=job.sizes.tpl_tolerance,
        )

    return job.once("tpl", compute)


def job_settings(job: Job) -> dict[str, object]:
    return {
        **distance_settings(job.distance),
        "resolution": job.model.resolution,
        "prior": job.model.prior,
        "points": job.sizes.tpl_points,
        "draws": job.sizes.tpl_draws,
        "threshold": job.sizes.tpl_threshold,
    }


def _measure(job: Job) -> Measurement:
    length = job_length(job)
    if not length.active.any():
        logger.warning("No code is active, so TPL is 0. That is a collapsed model, not a good one.")
    scores = {"tpl": length.total, "active_codes": int(length.active.sum())}
    if length.standard_error is not None:
        scores["tpl_standard_error"] = length.standard_error
    details = {
        "per_code": length.per_code.tolist(),
        "spread": length.spread.tolist(),
        "active": length.active.tolist(),
        "threshold": length.threshold,
    }
    return Measurement(scores, job_settings(job), details)


TPL = Metric("tpl", ("generator", "distance"), _measure, higher_is_better=False)


def typical_distance(pictures: Dataset, distance: Distance) -> float:
    """The mean distance over random pairs of different pictures: 256, or fewer above 64 px."""
    count = len(pictures)
    if count < 2:
        return 0.0
    pairs = min(_PAIRS, max(_PIXELS // pixel_count(pictures.resolution), _FEWEST_PAIRS))
    rng = np.random.default_rng(0)
    first = rng.integers(count, size=pairs)
    second = (first + rng.integers(1, count, size=pairs)) % count
    total = 0.0
    with measuring():
        for part in slices(pairs, batch_for(pictures.resolution, distance.device)):
            total += float(
                distance(pictures.images(first[part]), pictures.images(second[part])).sum()
            )
    return total / pairs
