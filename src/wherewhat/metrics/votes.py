"""The FactorVAE score (Kim and Mnih 2018) and the BetaVAE score (Higgins et al. 2017).

Both follow disentanglement_lib. A vote is a group of pictures that share one factor, and the score
is the accuracy of a classifier that tells from their codes which factor that is.
"""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from wherewhat.metrics.base import Job, Measurement, Metric
from wherewhat.metrics.batches import slices
from wherewhat.metrics.classifiers import ignoring_convergence_warnings
from wherewhat.metrics.labelled import content_order

logger = logging.getLogger(__name__)

GROUP = 64

_VOTES_AT_ONCE = 250
LEAST_DEVIATION = 0.05


def _cast_votes(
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


def _guessing(name: str, factors: np.ndarray, train: int) -> dict[str, Any]:
    """For a score's details: the accuracy of always naming the commonest factor."""
    commonest = np.bincount(factors[:train]).argmax()
    return {"guessing": {name: float(np.mean(factors[train:] == commonest))}}


def _settings(job: Job) -> dict[str, Any]:
    return job.labelled.settings() | {"votes": job.sizes.votes, "group": GROUP}


def _factor_vae(job: Job) -> Measurement:
    """How often the code that varies least, among 64 rows sharing a factor, names that factor."""
    labelled = job.labelled
    settings = _settings(job) | {"least_deviation": LEAST_DEVIATION}
    overall = labelled.codes(labelled.rows(job.sizes.information_rows))
    variance = overall.var(axis=0, ddof=1)
    order = content_order(overall)
    kept = order[variance[order] >= LEAST_DEVIATION**2]
    details: dict[str, Any] = {"kept_codes": sorted(kept.tolist())}
    if not len(kept):
        logger.warning("No code has a standard deviation of %g: factor_vae is 0.", LEAST_DEVIATION)
        return Measurement({"factor_vae": 0.0}, settings, details)

    def steadiest_code(factor: int, count: int, rng: np.random.Generator) -> np.ndarray:
        codes = labelled.codes(labelled.sharing(factor, count, GROUP, rng))
        return (codes.var(axis=0, ddof=1)[:, kept] / variance[kept]).argmin(axis=1)

    votes, factors, train = _cast_votes(job, steadiest_code)
    tally = np.zeros((len(kept), len(labelled.names)), dtype=int)
    np.add.at(tally, (votes[:train], factors[:train]), 1)
    accuracy = np.mean(tally.argmax(axis=1)[votes[train:]] == factors[train:])
    details |= _guessing("factor_vae", factors, train)
    return Measurement({"factor_vae": float(accuracy)}, settings, details)


FACTOR_VAE = Metric("factor_vae", ("encoder", "labels", "two factors"), _factor_vae)


def _beta_vae(job: Job) -> Measurement:
    """How often logistic regression names the factor that 64 pairs share, from mean |Δcode|."""
    from sklearn.linear_model import LogisticRegression

    labelled = job.labelled

    def mean_difference(factor: int, count: int, rng: np.random.Generator) -> np.ndarray:
        first, second = labelled.codes(labelled.sharing(factor, GROUP * count, 2, rng))
        return np.abs(first - second).reshape(GROUP, count, -1).mean(axis=0)

    points, factors, train = _cast_votes(job, mean_difference)
    points = points[:, content_order(points)]
    with ignoring_convergence_warnings():
        classifier = LogisticRegression().fit(points[:train], factors[:train])
    accuracy = classifier.score(points[train:], factors[train:])
    details = _guessing("beta_vae", factors, train)
    return Measurement({"beta_vae": float(accuracy)}, _settings(job), details)


BETA_VAE = Metric("beta_vae", ("encoder", "labels", "two factors"), _beta_vae)
