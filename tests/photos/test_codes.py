"""The descriptors and the rotation, on pictures and effects whose answer is known."""

import numpy as np
import pytest
import torch
from scipy.stats import norm, ortho_group, spearmanr
from wherewhat.methods.photos.axes import local_axes
from wherewhat.methods.photos.effects import energies, places
from wherewhat.nets.photos.descriptors import Descriptors

from wherewhat.methods.muon import newton_schulz, orthogonalized
from wherewhat.methods.photos.rotation import non_gaussianity
from wherewhat.nets.layout import Layout
from wherewhat.nets.photos.autoencoder import PhotoDecoder


@pytest.fixture
def random():
    return np.random.default_rng(0)


def fitted(images, backdrop):
    images = torch.tensor(images, dtype=torch.float32)
    descriptors = Descriptors(Layout(*images.shape[1:]), backdrop)
    descriptors.fit(images)
    codes = descriptors(images)
    assert descriptors.misfit(images, codes).abs().median() < 1e-3
    return codes.numpy()


def test_on_a_backdrop_they_follow_lightness_warmth_and_height(random):
    light, warmth = random.uniform(-0.6, 0, 300), random.uniform(-0.3, 0.3, 300)
    heights, images = random.integers(6, 28, 300), np.ones((300, 3, 32, 32))
    for image, level, red, height in zip(images, light, warmth, heights, strict=True):
        image[:, 30 - height : 30, 8:24] = np.reshape([level + red, level, level - red], (3, 1, 1))
    codes = fitted(images, backdrop=True)
    for code, factor in ((0, light), (1, warmth), (3, heights)):
        assert abs(spearmanr(codes[:, code], factor).statistic) > 0.95
    assert np.allclose(codes[:, [0, 1, 3]].std(0), 1, atol=0.1)


def test_without_one_they_follow_where_the_light_comes_from(random):
    across, down = random.uniform(-0.5, 0.5, (300, 1, 1)), random.uniform(-0.2, 0.2, (300, 1, 1))
    ramp = np.linspace(-1, 1, 32)
    level = random.uniform(-0.2, 0.2, (300, 1, 1))
    codes = fitted((level + across * ramp + down * ramp[:, None])[:, None], backdrop=False)
    for code, factor in enumerate((level, across, down)):
        assert abs(spearmanr(codes[:, code], factor.ravel()).statistic) > 0.95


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


def test_mixed_local_factors_are_unmixed_and_the_central_ones_come_first(random):
    """Four factors of equal strength, each with one place. The places lie ever further out."""
    mixing = torch.tensor(ortho_group.rvs(4, random_state=0), dtype=torch.float32)
    grams = torch.zeros(7, 7, 4, 4)
    for factor, direction in enumerate(mixing.T):
        grams[3, 3 + factor] = torch.outer(direction, direction)
    # The factors are rarely large, and then negative: each code's high end is the rare one.
    factors = torch.tensor(1 - random.exponential(size=(2000, 4)), dtype=torch.float32)
    found = local_axes(grams, grams, factors @ mixing.T)
    torch.testing.assert_close(mixing.T @ found, -torch.eye(4), atol=0.05, rtol=0)


def test_a_code_that_paints_one_band_has_that_place():
    class Bands(PhotoDecoder):
        def forward(self, codes, noise):
            return 0.1 * codes.repeat_interleave(8, 1)[:, None, :, None].expand(-1, 3, -1, 32)

    found = places(Bands(Layout(3, 32, 32), 4, 1), torch.zeros(2, 4))
    expected = torch.eye(4).repeat_interleave(8, 1)[:, :, None].expand(-1, -1, 32)
    torch.testing.assert_close(found, expected)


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
