"""The sampling that the FactorVAE and BetaVAE scores share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from wherewhat.metrics.base import Job
from wherewhat.metrics.batches import slices

GROUP = 64

_VOTES_AT_ONCE = 250


def cast_votes(
    job: Job, vote: Callable[[int, int, np.random.Generator], np.ndarray]
) -> tuple[np.ndarray, np.ndarray, int]:
    """Give each vote a random factor, and cast them with `vote(factor, count, rng)`.

    Returns the votes, their factors, and how many of them (the first two thirds) are for training.
    """
    rng = np.random.default_rng([job.seed, 1])
    factors = rng.integers(len(job.labelled.names), size=job.sizes.votes)
    parts = []
    for factor, count in enumerate(np.bincount(factors)):
        parts += [vote(factor, s.stop - s.start, rng) for s in slices(count, _VOTES_AT_ONCE)]
    by_factor = np.concatenate(parts)
    votes = np.empty_like(by_factor)
    votes[np.argsort(factors, kind="stable")] = by_factor
    return votes, factors, len(factors) * 2 // 3


def guessing(name: str, factors: np.ndarray, train: int) -> dict[str, Any]:
    """For a score's details: the accuracy of always naming the commonest factor."""
    commonest = np.bincount(factors[:train]).argmax()
    return {"guessing": {name: float(np.mean(factors[train:] == commonest))}}


def vote_settings(job: Job) -> dict[str, Any]:
    return job.labelled.settings() | {"votes": job.sizes.votes, "group": GROUP}
