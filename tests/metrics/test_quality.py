import itertools

import numpy as np
import pytest
import torch
from metrics.toys import blobs, directions, linear
from scipy.linalg import sqrtm

import wherewhat
from wherewhat.features import Embedding
from wherewhat.metrics.base import Job
from wherewhat.metrics.quality import (
    FD,
    frechet_distance,
    generated_features,
    inception_score,
    real_features,
    squared_discrepancy,
)
from wherewhat.metrics.sizes import Sizes


def gaussian(mean, covariance, count=200):
    """Samples whose own mean and covariance are exactly the given ones."""
    x = np.random.default_rng(count).standard_normal((count, len(mean)))
    white = (x - x.mean(0)) @ np.linalg.inv(np.linalg.cholesky(np.cov(x.T))).T
    return white @ np.linalg.cholesky(covariance).T + mean


def test_frechet_distance_of_independent_gaussians():
    a, b = gaussian([0, 0], np.diag([1, 4])), gaussian([3, 4], np.diag([9, 1]), 300)
    assert frechet_distance(a, b) == pytest.approx(25 + (3 - 1) ** 2 + (2 - 1) ** 2)


def test_frechet_distance_of_correlated_gaussians():
    first, second = (m @ m.T for m in np.random.default_rng(0).standard_normal((2, 6, 9)))
    a, b = gaussian(np.zeros(6), first), gaussian(np.ones(6), second)
    expected = 6 + np.trace(first + second - 2 * sqrtm(first @ second).real)
    assert frechet_distance(a, b) == pytest.approx(expected)
    assert frechet_distance(b, a) == pytest.approx(expected)


def test_frechet_distance_with_singular_covariances():
    few = np.random.default_rng(0).standard_normal((3, 50))
    assert frechet_distance(few, few + 1) == pytest.approx(50, abs=1e-3)
    assert frechet_distance(np.zeros((5, 4)), np.ones((5, 4))) == pytest.approx(4)


def test_kernel_distance_against_its_sums():
    a, b = np.random.default_rng(0).random((2, 6, 4))

    def mean_kernel(pairs):
        return np.mean([(x @ y / 4 + 1) ** 3 for x, y in pairs])

    within = sum(mean_kernel(itertools.permutations(x, 2)) for x in (a, b))
    expected = within - 2 * mean_kernel(itertools.product(a, b))
    assert squared_discrepancy(a, b) == pytest.approx(expected)


def test_inception_score_counts_confident_classes():
    assert inception_score(torch.eye(7) * 1e4) == pytest.approx(7)
    assert inception_score(torch.arange(7.0).repeat(5, 1)) == pytest.approx(1)


def test_ppl_of_a_linear_generator():
    # The step's squared length is mean(a²)·(c₁ − c₀)², and (c₁ − c₀)² is 2·χ²₁.
    patterns = directions(4.0)
    scores = wherewhat.evaluate(linear(patterns), None, "ppl", "pixel", samples=20_000).scores
    trimmed_chi_squared = 0.9342
    expected = 2 * trimmed_chi_squared * patterns.square().mean().item()
    assert scores["ppl"] == pytest.approx(expected, rel=0.04)


def pixel_job(model, pictures=None, seed=0, weights="none"):
    """A job whose embedding is the pixels, and the list of batch sizes that it saw."""
    seen = []
    job = Job(Sizes(quality_images=40), seed, batch_size=16, pictures=pictures)
    job.model = model
    job.embedding = Embedding(
        "pixels", model.device, lambda x: seen.append(len(x)) or x.flatten(1), weights, int
    )
    return job, seen


def test_generated_pictures_have_their_own_noise_and_eight_bits():
    def generate(codes, noise_seeds=None):
        seeds = torch.tensor(noise_seeds or [0] * len(codes))
        return (seeds % 10_007 / 10_007).view(-1, 1, 1, 1)

    job, _ = pixel_job(wherewhat.wrap(generate, latent_dim=1))
    levels = generated_features(job, job.embedding) * 255
    assert len(np.unique(levels)) > 30
    np.testing.assert_allclose(levels, levels.round(), atol=1e-4)


def test_real_features_are_cached_per_data_and_network(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEREWHAT_CACHE", str(tmp_path))
    pictures = wherewhat.open_dataset(np.random.default_rng(0).random((60, 16, 16)))

    def embed(pictures, **options):
        job, seen = pixel_job(blobs(), pictures, **options)
        return real_features(job, job.embedding), sum(seen)

    first, embedded = embed(pictures)
    again, embedded_again = embed(pictures, seed=5)
    assert (embedded, embedded_again) == (40, 0)
    np.testing.assert_array_equal(first, again)

    (cached,) = (tmp_path / "statistics").iterdir()
    cached.write_bytes(cached.read_bytes()[:100])
    np.testing.assert_array_equal(embed(pictures)[0], first)
    assert embed(pictures, weights="other")[1] == 40
    assert embed(pictures.subset(range(50)))[1] == 40


def test_few_samples_give_a_finite_distance_and_a_warning(caplog):
    job, _ = pixel_job(
        blobs(), wherewhat.open_dataset(np.random.default_rng(0).random((2, 16, 16)))
    )
    assert 0 < FD.measure(job).scores["fd"] < np.inf
    assert "2 pictures for 256 features" in caplog.text
