"""Two metrics in one file. From this folder, with two trained runs:

wherewhat evaluate run-a --metrics own_metrics:ROUND_TRIP,own_metrics:LINEARITY
wherewhat rank run-a run-b --by own_metrics:ROUND_TRIP
WHEREWHAT_METRICS=own_metrics:ROUND_TRIP wherewhat report run-a

In Python, wherewhat.register_metric(ROUND_TRIP) does what the variable does.
"""

import numpy as np
import torch

from wherewhat.metrics import Measurement, Metric
from wherewhat.priors import sample_prior

DRAWS = 256


@torch.no_grad()
def round_trip(job):
    """The mean of (c − Q(G(c)))², for codes c from the prior. A number is enough as a result."""
    model = job.model
    generator = torch.Generator().manual_seed(job.seed)
    codes = sample_prior(model.prior, DRAWS, model.latent_dim, generator)
    return (model.encode(model.generate(codes)) - codes).square().mean()


def linearity(job):
    """For each factor, the largest squared correlation with one code; then their mean."""
    best = {}
    for factor, name in enumerate(job.labelled.names):
        codes, classes = job.labelled.sample(factor, limit=5_000)
        codes, classes = codes - codes.mean(0), classes - classes.mean()
        variances = np.square(codes).sum(0) * np.square(classes).sum()
        best[name] = float((np.square(classes @ codes) / variances.clip(min=1e-12)).max())
    return Measurement({"linearity": np.mean(list(best.values()))}, details={"per_factor": best})


ROUND_TRIP = Metric(
    "round_trip",
    needs=("generator", "encoder"),
    measure=round_trip,
    higher_is_better=False,
    description="lower when the encoder reads back the codes that drew a picture",
)
# It needs only an encoder and labels, so `wherewhat score` can run it on saved codes.
LINEARITY = Metric(
    "linearity",
    needs=("encoder", "labels"),
    measure=linearity,
    description="0 to 1: high when each label follows one code in a straight line",
)
