"""The Inception score (Salimans et al. 2016)."""

import numpy as np
import torch

from wherewhat.metrics.base import Job, Measurement, Metric
from wherewhat.metrics.embedded import generated_features, generated_settings

SPLITS = 10


def inception_score(logits: torch.Tensor) -> float:
    """exp(E_x KL(p(y|x) ‖ p(y))), for N×classes logits."""
    given = logits.double().softmax(dim=1)
    overall = given.mean(dim=0)
    return float(
        (torch.special.entr(overall).sum() - torch.special.entr(given).sum(1).mean()).exp()
    )


def _measure(job: Job) -> Measurement:
    """The mean score of ten equal parts of the generated pictures."""
    classifier = job.inception.classifier
    assert classifier is not None
    features = torch.from_numpy(generated_features(job, job.inception))
    values = [inception_score(part @ classifier.T) for part in features.tensor_split(SPLITS)]
    settings = generated_settings(job, job.inception) | {"splits": SPLITS}
    return Measurement({"is": float(np.mean(values))}, settings, {"spread": float(np.std(values))})


IS = Metric("is", ("generator", "inception"), _measure)
