"""The rotation that chooses the controls, and Muon, against plain formulas."""

import numpy as np
import pytest
import torch
from scipy.stats import norm, ortho_group

from wherewhat.methods.muon import newton_schulz, orthogonalized
from wherewhat.methods.photos.rotation import best_rotation, energies, non_gaussianity, spread


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_energies_have_the_value_and_gradient_of_the_plain_formula(random):
    slopes = torch.tensor(random.normal(size=(2, 3, 4, 5)))
    directions = torch.tensor(random.normal(size=(4, 4)), requires_grad=True)
    plain = torch.einsum("yxcf,ci->iyxf", slopes, directions).square().sum(3)
    own = energies(slopes @ slopes.mT, directions)
    torch.testing.assert_close(own, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(e.sqrt().sum(), directions)[0] for e in (own, plain))
    )


def test_a_normal_code_is_the_least_interesting():
    normal = torch.tensor(norm.ppf((np.arange(100_000) + 0.5) / 100_000))[:, None]
    assert non_gaussianity(normal) < 1e-4
    assert non_gaussianity(normal.sign()) == pytest.approx(2 * (1.3**0.5 - 1.02716))
    assert non_gaussianity(normal**3 / 15**0.5) > 0.1


@pytest.mark.parametrize("criterion", ["locality", "independence"])
def test_either_criterion_unmixes_skewed_factors_with_a_place_each(random, criterion):
    mixing = torch.tensor(ortho_group.rvs(4, random_state=0), dtype=torch.float32)
    grams = torch.einsum("ip,jp->pij", mixing, mixing).view(2, 2, 4, 4)
    mixed = torch.tensor(1 - random.exponential(size=(4000, 4)), dtype=torch.float32) @ mixing.T
    losses = {
        "locality": lambda rotation: spread(grams, rotation),
        "independence": lambda rotation: -non_gaussianity(mixed @ rotation),
    }
    found = best_rotation(losses[criterion], torch.eye(4), steps=150)
    torch.testing.assert_close(found.T @ found, torch.eye(4), atol=1e-4, rtol=0)
    assert (mixing.T @ found).abs().amax(1).min() > 0.98


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_muon_steps_along_the_polar_factor(random, shape):
    matrix = random.normal(size=shape)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    inner = left.T @ orthogonalized(torch.tensor(matrix)).numpy() @ right.T
    assert np.allclose(inner, np.diag(inner.diagonal()), atol=1e-6)
    assert np.allclose(inner.diagonal(), 1, atol=0.35)


def test_the_steps_for_a_gpu_agree_with_those_for_a_cpu_even_in_bfloat16(random):
    matrix = torch.tensor(random.normal(size=(16, 40)), dtype=torch.float32)
    rounded = newton_schulz((matrix / matrix.norm()).bfloat16()).float()
    torch.testing.assert_close(rounded, orthogonalized(matrix), atol=0.05, rtol=0)
