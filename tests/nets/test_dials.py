import math

import numpy as np
import pytest
import torch
from scipy import stats

from wherewhat.nets import placement
from wherewhat.nets.code_layers import SpatialConstriction, normalize
from wherewhat.nets.dials.angles import Dials, angles_of, bin_centres, directions_of
from wherewhat.nets.dials.networks import Paint
from wherewhat.nets.layers import Deconv, ShuffleConv


def von_mises_dials(*centres, concentration=3.0):
    dials = Dials(len(centres)).requires_grad_(False)
    offsets = bin_centres("cpu") - torch.tensor(centres)[:, None]
    dials.logits.copy_(concentration * offsets.cos() / 3)
    return dials


@pytest.mark.parametrize("centre", [0.3, 3.0, -2.0])
def test_a_normal_code_names_that_quantile_of_the_angles(centre):
    codes = torch.linspace(-1.5, 1.5, 13)
    angles = angles_of(von_mises_dials(centre).directions(codes[:, None]))[:, 0].numpy()
    around = (angles - centre + math.pi) % (2 * math.pi) - math.pi
    np.testing.assert_allclose(stats.vonmises.cdf(around, 3), stats.norm.cdf(codes), atol=0.015)


def test_reading_a_long_mean_undoes_turning_the_dial():
    dials = von_mises_dials(0.3, 3.0, -2.0)
    codes = torch.linspace(-2.2, 2.2, 30).view(10, 3)
    torch.testing.assert_close(dials.codes(10 * dials.directions(codes)), codes, atol=1e-3, rtol=0)
    assert not dials.codes(0.5 * dials.directions(codes)).any()


def test_far_codes_stay_on_the_angles_in_use():
    angles = angles_of(von_mises_dials(0.0, concentration=30).directions(torch.tensor([[-9], [9]])))
    assert angles[0] < 0 < angles[1] and angles.abs().max() < 0.6


def test_a_closed_dial_neither_acts_nor_is_read():
    dials = von_mises_dials(0.0, 1.0)
    dials.opened[0] = 0
    lengths = dials.directions(torch.ones(1, 2)).norm(dim=2)
    assert lengths[0].tolist() == pytest.approx([0, 1])
    assert (dials.codes(5 * directions_of(torch.full((1, 2), 2.0))) == 0).tolist() == [
        [True, False]
    ]


def test_a_masked_layer_styles_by_both_axes_of_each_dial():
    torch.manual_seed(0)
    layer = SpatialConstriction(width=4, count=2, rectangles=2, size=8, axes=2)
    x, directions = torch.randn(3, 4, 8, 8), directions_of(torch.randn(3, 2))
    expected = x
    for index, mask in enumerate(layer.masks(x).unbind(1)):
        weights = layer.style_weight[2 * index : 2 * index + 2]
        scale, shift = torch.einsum("na,asc->snc", directions[:, index], weights)[..., None, None]
        expected = torch.lerp(expected, normalize(x) * (1 + scale) + shift, mask[:, None])
    torch.testing.assert_close(layer(x, directions), expected)


def test_paint_lays_a_fourier_series_of_the_angle_over_its_region_alone():
    torch.manual_seed(0)
    paint = Paint(channels=3, count=2).requires_grad_(False)
    paint.palette.normal_()
    x = torch.cat([torch.rand(1, 3, 3, 3), torch.full((1, 2, 3, 3), -20.0)], dim=1)
    x[0, 3, 0], x[0, 4, 1] = 20, 20
    angles = [0.4, -2.0]
    picture = paint(x, directions_of(torch.tensor([angles])))[0]
    for row, angle in enumerate(angles):
        waves = [f(k * angle) * 0.7 ** (k - 1) for k in (1, 2, 3) for f in (math.cos, math.sin)]
        colour = 0.3 * torch.tensor(waves) @ paint.palette[row]
        torch.testing.assert_close(picture[:, row], colour[:, None].expand(3, 3))
    torch.testing.assert_close(picture[:, 2], x[0, :3, 2])


def test_place_dials_move_by_known_amounts_and_back():
    picture = torch.zeros(1, 1, 32, 32)
    picture[..., 12:20, 12:20] = 1
    angles = torch.tensor([[0.5, -0.25, 0.5 / 1.2]]) * math.pi
    moved = placement.apply_dials(picture, angles)
    torch.testing.assert_close(moved, picture.roll((-4, 8), (2, 3)), atol=1e-4, rtol=0)
    torch.testing.assert_close(placement.undo_dials(moved, angles), picture, atol=1e-4, rtol=0)


@pytest.mark.parametrize("layer", [Deconv, ShuffleConv])
def test_doubling_starts_without_a_checkerboard(layer):
    inner = layer(5, 3)(torch.ones(1, 5, 6, 6))[..., 2:-2, 2:-2]
    assert inner.shape == (1, 3, 8, 8) and inner.abs().max() > 0
    assert inner.std((2, 3)).max() < 1e-5
