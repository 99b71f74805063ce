"""Perceptual path length (Karras et al. 2019), between codes drawn from the prior."""

import numpy as np
import torch

from wherewhat.metrics.base import Job, Measurement, Metric, distance_settings
from wherewhat.metrics.batches import (
    batch_size_of,
    measuring,
    require_finite,
    slices,
)
from wherewhat.priors import sample_prior
from wherewhat.progress import progress_bar

EPSILON = 1e-4


def _measure(job: Job) -> Measurement:
    """The mean of d(G(c₀), G(c₀ + ε(c₁ − c₀))) / ε², between its 1st and 99th percentiles."""
    model, samples = job.model, job.sizes.ppl_samples
    generator = torch.Generator().manual_seed(job.seed)
    start = sample_prior(model.prior, samples, model.latent_dim, generator).to(model.device)
    target = sample_prior(model.prior, samples, model.latent_dim, generator).to(model.device)
    nudged = torch.lerp(start, target, EPSILON)
    steps = torch.empty(samples)
    with measuring(), progress_bar("ppl", samples) as bar:
        for part in slices(samples, job.batch_size or batch_size_of(model)):
            steps[part] = job.distance(model.generate(start[part]), model.generate(nudged[part]))
            bar.update(part.stop)
    lengths = require_finite(steps).double().numpy() / EPSILON**2
    low = np.percentile(lengths, 1, method="lower")
    high = np.percentile(lengths, 99, method="higher")
    settings = distance_settings(job.distance) | {
        "resolution": model.resolution,
        "prior": model.prior,
        "samples": samples,
        "epsilon": EPSILON,
    }
    return Measurement(
        {"ppl": float(lengths[(low <= lengths) & (lengths <= high)].mean())}, settings
    )


PPL = Metric("ppl", ("generator", "distance"), _measure, higher_is_better=False)
