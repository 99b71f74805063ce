"""Choosing controls among features that were made from known factors, with no backbone."""

import numpy as np
import pytest
import torch

from wherewhat.methods.photos.appearance import Appearance
from wherewhat.methods.photos.discovery import find_controls
from wherewhat.nets.photos.controls import MEASUREMENTS, Summary
from wherewhat.nets.photos.descriptions import FACING

COUNT, GRID, CHANNELS = 600, 4, 8
RANDOM = torch.Generator().manual_seed(0)
TURN, LEFT, RIGHT, LIGHT = torch.randn(4, COUNT, generator=RANDOM)
FRINGE = (torch.rand(COUNT, generator=RANDOM) < 0.2).float()
NOISE = 0.03 * torch.randn(COUNT, GRID, GRID, CHANNELS, generator=RANDOM)


def features(sign):
    """A turn moves two parts, each with some play of its own. A mirror (−1) reverses all three."""
    maps = NOISE.clone()
    maps[:, 1, 1, 0] += sign * (TURN + 0.3 * LEFT)
    maps[:, 2, 2, 1] += sign * (TURN + 0.3 * RIGHT)
    maps[:, 2, 1, 2] += 0.5 * TURN.square()
    maps[:, 1, 2, 3] += 2 * FRINGE
    return maps


def found(light_in_pixels):
    measurements = torch.zeros(COUNT, len(MEASUREMENTS))
    measurements[:, MEASUREMENTS.index("light down")] = LIGHT + 2 * FRINGE
    pixels = torch.cat([features(1).flatten(1), light_in_pixels * LIGHT[:, None]], dim=1)
    looks, summary = Appearance(pixels, pixels, pixels[:, :1]), Summary(features(1), measurements)
    controls = find_controls(summary, features(-1)[:200], looks, "scene", 4)
    read = features(1).flatten(1) @ controls.feature_weights.flatten(0, 1) + controls.bias
    read += measurements @ controls.measurement_weights
    assert torch.allclose(read, controls.values, atol=1e-3)
    return controls


def correlations(controls, factor):
    return np.abs(np.corrcoef(factor, controls.values.T)[0, 1:])


def test_a_turn_is_one_control_and_its_square_is_none():
    controls = found(0)
    assert correlations(controls, TURN)[controls.kinds.index(FACING)] > 0.96
    assert correlations(controls, TURN.square()).max() < 0.3


@pytest.mark.parametrize(("light_in_pixels", "share_of_fringe"), [(0, 0), (5, 0.62)])
def test_the_light_yields_to_a_fringe_unless_it_dominates(light_in_pixels, share_of_fringe):
    controls = found(light_in_pixels)
    fringe = correlations(controls, FRINGE)
    assert fringe.max() > 0.97
    assert fringe[controls.kinds.index("light down")] == pytest.approx(share_of_fringe, abs=0.07)


def test_a_strong_control_that_the_pixels_hardly_predict_is_kept_and_comes_last():
    factors = torch.randn(COUNT, 4, generator=torch.Generator().manual_seed(1)).pow(3).tanh()
    maps = NOISE.clone()
    maps[:, [1, 1, 2, 2], [1, 2, 1, 2], 0] += factors * torch.tensor([1.5, 1, 0.8, 0.5])
    pixels = factors + torch.tensor([1.5, 0, 0, 0]) * LIGHT[:, None]
    summary = Summary(maps, torch.zeros(COUNT, len(MEASUREMENTS)))
    controls = find_controls(summary, None, Appearance(pixels, pixels, pixels[:, :1]), "scene", 3)
    assert correlations(controls, factors[:, 0])[-1] > 0.95
    assert correlations(controls, factors[:, 3]).max() < 0.2
