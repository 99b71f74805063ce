"""The BetaVAE score (Higgins et al. 2017), by disentanglement_lib's protocol."""

import numpy as np

from wherewhat.metrics.base import Job, Measurement, Metric
from wherewhat.metrics.classifiers import stopping_early_is_fine
from wherewhat.metrics.labelled import content_order
from wherewhat.metrics.votes import GROUP, cast_votes, guessing, vote_settings


def _measure(job: Job) -> Measurement:
    """How often logistic regression names the factor that 64 pairs share, from mean |Δcode|."""
    from sklearn.linear_model import LogisticRegression

    labelled = job.labelled

    def mean_difference(factor: int, count: int, rng: np.random.Generator) -> np.ndarray:
        first, second = labelled.codes(labelled.sharing(factor, GROUP * count, 2, rng))
        return np.abs(first - second).reshape(GROUP, count, -1).mean(axis=0)

    points, factors, train = cast_votes(job, mean_difference)
    points = points[:, content_order(points)]
    with stopping_early_is_fine():
        classifier = LogisticRegression().fit(points[:train], factors[:train])
    accuracy = classifier.score(points[train:], factors[train:])
    details = guessing("beta_vae", factors, train)
    return Measurement({"beta_vae": float(accuracy)}, vote_settings(job), details)


BETA_VAE = Metric("beta_vae", ("encoder", "labels", "two factors"), _measure)
