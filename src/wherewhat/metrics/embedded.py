"""Embeddings of real and generated pictures, for the image-quality scores."""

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
    generated_resolution,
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
        "resolution": generated_resolution(job.model),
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
