"""Image quality, from embeddings: the Fréchet and kernel distances, and the Inception score."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file
from torch import Tensor

from wherewhat.features import Embedding
from wherewhat.features.dinov2 import FAST
from wherewhat.files import atomic_path, cache_dir
from wherewhat.metrics.base import Job, Measurement, Metric
from wherewhat.metrics.batches import (
    batch_for,
    generated_side,
    measuring,
    require_finite,
    slices,
)
from wherewhat.priors import sample_prior
from wherewhat.progress import progress_bar
from wherewhat.sizes import height_width

logger = logging.getLogger(__name__)

_CACHE_VERSION = 1

SUBSET = 1_000
SPLITS = 10


def comparing(
    name: str,
    network: Literal["embedding", "inception"],
    compare: Callable[[str, Job, np.ndarray, np.ndarray], Measurement],
) -> Metric:
    """A distance, by `compare`, between the real and the generated pictures' features."""

    def measure(job: Job) -> Measurement:
        embedding = getattr(job, network)
        real, generated = real_features(job, embedding), generated_features(job, embedding)
        found = compare(name, job, real, generated)
        return replace(found, settings=comparison_settings(job, embedding) | found.settings)

    return Metric(name, ("generator", "pictures", network), measure, higher_is_better=False)


def image_count(job: Job, embedding: Embedding) -> int:
    if embedding.name == FAST:
        return min(job.sizes.quality_images, job.sizes.fast_images)
    return job.sizes.quality_images


def generated_features(job: Job, embedding: Embedding) -> np.ndarray:
    """N×F for pictures from the prior, each with its own noise and rounded to 8 bits."""

    def compute() -> np.ndarray:
        model, count = job.model, image_count(job, embedding)
        generator = torch.Generator().manual_seed(job.seed)
        codes = sample_prior(model.prior, count, model.latent_dim, generator).to(model.device)
        noise_seeds = torch.randint(2**31, (count,), generator=generator)

        def images(part: slice) -> Tensor:
            return (model.generate(codes[part], noise_seeds[part]).clamp(0, 1) * 255).round() / 255

        side = generated_side(model)
        return _embed("generated pictures", images, count, side, embedding, job.batch_size)

    return job.once(f"generated {embedding.name}", compute)


def real_rows(job: Job, embedding: Embedding) -> np.ndarray:
    """A subset of the data that the seed does not change."""
    assert job.pictures is not None
    order = np.random.default_rng(0).permutation(len(job.pictures))
    return np.sort(order[: image_count(job, embedding)])


def real_features(job: Job, embedding: Embedding) -> np.ndarray:
    """N×F for the `real_rows`. Cached on disk."""
    assert job.pictures is not None
    pictures, rows = job.pictures, real_rows(job, embedding)
    count = len(rows)
    key = (_CACHE_VERSION, pictures.fingerprint, count, embedding.weights)
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
    path = cache_dir() / "statistics" / f"{embedding.name}-{digest}.safetensors"

    def compute() -> np.ndarray:
        with suppress(OSError, SafetensorError, KeyError):
            return load_file(path)["features"]
        features = _embed(
            "real pictures",
            lambda part: pictures.images(rows[part]),
            count,
            max(height_width(pictures.resolution)),
            embedding,
            job.batch_size,
        )
        try:
            with atomic_path(path) as partial:
                save_file({"features": features}, partial)
        except (OSError, SafetensorError) as error:
            logger.warning("The features of the real pictures were not cached: %s", error)
        return features

    return job.once(f"real {embedding.name}", compute)


def generated_settings(job: Job, embedding: Embedding) -> dict[str, Any]:
    side = generated_side(job.model)
    return {
        "embedding": embedding.name,
        "embedding_weights": embedding.weights,
        "embedding_side": embedding.side(side),
        "resolution": job.model.resolution,
        "prior": job.model.prior,
        "generated": image_count(job, embedding),
    }


def comparison_settings(job: Job, embedding: Embedding) -> dict[str, Any]:
    return generated_settings(job, embedding) | {"real": len(real_rows(job, embedding))}


def _embed(
    description: str,
    images: Callable[[slice], Tensor],
    count: int,
    side: int,
    embedding: Embedding,
    batch_size: int | None,
) -> np.ndarray:
    batch_size = batch_size or batch_for(max(side, embedding.side(side)), embedding.device)
    features = []
    with measuring(), progress_bar(f"{embedding.name} on {description}", count) as bar:
        for part in slices(count, batch_size):
            # The copy frees whatever larger tensor the features are a view of.
            features.append(require_finite(embedding(images(part))).numpy(force=True).copy())
            bar.update(part.stop)
    return np.concatenate(features)


def frechet_distance(a: np.ndarray, b: np.ndarray) -> float:
    """‖μa − μb‖² + tr(Σa + Σb − 2 (Σa^½ Σb Σa^½)^½), for samples N×F and M×F.

    The roots come from symmetric eigendecompositions in float64, so singular Σ are no trouble.
    """
    shift = a.mean(axis=0, dtype=np.float64) - b.mean(axis=0, dtype=np.float64)
    cov_a, cov_b = (np.atleast_2d(np.cov(x, rowvar=False, dtype=np.float64)) for x in (a, b))
    values, vectors = np.linalg.eigh(cov_a)
    root_a = (vectors * np.sqrt(values.clip(min=0))) @ vectors.T
    overlap = np.sqrt(np.linalg.eigvalsh(root_a @ cov_b @ root_a).clip(min=0)).sum()
    return max(float(shift @ shift + np.trace(cov_a) + np.trace(cov_b) - 2 * overlap), 0.0)


def _frechet(name: str, job: Job, real: np.ndarray, generated: np.ndarray) -> Measurement:
    if (fewest := min(len(real), len(generated))) <= real.shape[1]:
        logger.warning(
            "%s is biased upwards with so few samples (%d pictures for %d features); %s is not.",
            *(name, fewest, real.shape[1], name.replace("f", "k")),
        )
    return Measurement({name: frechet_distance(real, generated)})


FD = comparing("fd", "embedding", _frechet)
FID = comparing("fid", "inception", _frechet)


def squared_discrepancy(a: np.ndarray, b: np.ndarray) -> float:
    """The unbiased MMD² of two N×F samples, with k(x, y) = (x·y / F + 1)³. It can be negative."""

    def kernel(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        linear = x @ y.T / x.shape[1] + 1
        return linear * linear * linear

    a, b, count = a.astype(np.float64), b.astype(np.float64), len(a)
    within = kernel(a, a) + kernel(b, b)
    off_diagonal = (within.sum() - np.trace(within)) / (count * (count - 1))
    return float(off_diagonal - 2 * kernel(a, b).mean())


def _kernel(name: str, job: Job, real: np.ndarray, generated: np.ndarray) -> Measurement:
    """The mean MMD² over random subsets of up to 1,000 pictures a side."""
    size = min(SUBSET, len(real), len(generated))
    rng = np.random.default_rng(job.seed)
    values = [
        squared_discrepancy(*(rng.choice(x, size, replace=False) for x in (real, generated)))
        for _ in range(job.sizes.kernel_subsets)
    ]
    settings = {"subsets": len(values), "subset_size": size}
    return Measurement({name: float(np.mean(values))}, settings, {"spread": float(np.std(values))})


KD = comparing("kd", "embedding", _kernel)
KID = comparing("kid", "inception", _kernel)


def inception_score(logits: torch.Tensor) -> float:
    """exp(E_x KL(p(y|x) ‖ p(y))), for N×classes logits."""
    given = logits.double().softmax(dim=1)
    overall = given.mean(dim=0)
    return float(
        (torch.special.entr(overall).sum() - torch.special.entr(given).sum(1).mean()).exp()
    )


def _inception(job: Job) -> Measurement:
    """The mean score of ten equal parts of the generated pictures."""
    classifier = job.inception.classifier
    assert classifier is not None
    features = torch.from_numpy(generated_features(job, job.inception))
    values = [inception_score(part @ classifier.T) for part in features.tensor_split(SPLITS)]
    settings = generated_settings(job, job.inception) | {"splits": SPLITS}
    return Measurement({"is": float(np.mean(values))}, settings, {"spread": float(np.std(values))})


IS = Metric("is", ("generator", "inception"), _inception)
