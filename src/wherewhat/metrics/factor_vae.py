"""The FactorVAE score (Kim and Mnih 2018), by disentanglement_lib's protocol."""

import logging
from typing import Any

import numpy as np

from wherewhat.metrics.base import Job, Measurement, Metric
from wherewhat.metrics.labelled import content_order
from wherewhat.metrics.votes import GROUP, cast_votes, guessing, vote_settings

logger = logging.getLogger(__name__)

LEAST_DEVIATION = 0.05


def _measure(job: Job) -> Measurement:
    """How often the code that varies least, among 64 rows sharing a factor, names that factor."""
    labelled = job.labelled
    settings = vote_settings(job) | {"least_deviation": LEAST_DEVIATION}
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

    votes, factors, train = cast_votes(job, steadiest_code)
    tally = np.zeros((len(kept), len(labelled.names)), dtype=int)
    np.add.at(tally, (votes[:train], factors[:train]), 1)
    accuracy = np.mean(tally.argmax(axis=1)[votes[train:]] == factors[train:])
    details |= guessing("factor_vae", factors, train)
    return Measurement({"factor_vae": float(accuracy)}, settings, details)


FACTOR_VAE = Metric("factor_vae", ("encoder", "labels", "two factors"), _measure)
