"""A spot that can be anywhere: it is told from one with a fixed place, found, hidden and drawn."""

import numpy as np
import pytest
import torch
from scipy.ndimage import white_tophat
from sklearn.metrics import roc_auc_score

from wherewhat.methods.photos.spots import find_spot
from wherewhat.nets.layout import Layout
from wherewhat.nets.photos import spots

SIDE, COUNT = 32, 200
LAYOUT = Layout(3, SIDE, SIDE)
RANDOM = np.random.default_rng(0)
HAS_SPOT = RANDOM.random(COUNT) < 0.4
ANYWHERE = RANDOM.uniform(-0.7, 0.7, (COUNT, 2))


def pictures(places):
    """Noisy, of any brightness, and some with a dark spot. Places are x and y in half sides."""
    rng, (down, across) = np.random.default_rng(1), (np.indices((SIDE, SIDE)) + 0.5) * 2 / SIDE - 1
    x, y = places.T[..., None, None]
    spot = np.exp(-((across - x) ** 2 + (down - y) ** 2) / 0.01) * HAS_SPOT[:, None, None]
    grey = rng.uniform(0, 0.5, (COUNT, 1, 1)) + 0.03 * rng.normal(size=spot.shape) - 0.8 * spot
    return torch.tensor(grey, dtype=torch.float32)[:, None].expand(-1, 3, -1, -1)


def controls(sign=1):
    """The first is noise. The second knows of the spot, roughly."""
    values = np.random.default_rng(2).normal(size=(COUNT, 2))
    values[:, 1] = sign * (HAS_SPOT + 0.4 * values[:, 1])
    return torch.tensor((values - values.mean(0)) / values.std(0), dtype=torch.float32)


def test_the_filters_are_scipys_top_hats():
    grey = pictures(ANYWHERE)[:4]
    found = spots.top_hats(grey, LAYOUT)
    for channel, sign, window in [(0, 1, 3), (3, -1, 3), (9, -1, 7)]:
        expected = white_tophat(sign * grey[:, 0].numpy(), (1, window, window), mode="nearest")
        assert np.allclose(found[:, channel], expected, atol=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_wandering_spot_is_located_and_sharpens_its_control(sign):
    images, values = pictures(ANYWHERE), controls(sign)
    spot = find_spot([images], LAYOUT, values, torch.zeros(2, dtype=torch.bool))
    assert spot.control == 1
    maps = spots.evidence(spots.top_hats(images, LAYOUT), spot.weights)[:, 0]
    assert np.abs(spots.peak(maps).numpy() - ANYWHERE)[HAS_SPOT].max() < 2 / SIDE
    refined = spot.kept * values[:, 1] + spot.gain * spots.strength(maps, spot.floor) + spot.bias
    assert roc_auc_score(HAS_SPOT, refined) > 0.995 > roc_auc_score(HAS_SPOT, sign * values[:, 1])
    assert [refined.mean(), refined.std()] == pytest.approx([0, 1], abs=0.01)


def test_a_spot_with_a_fixed_place_or_a_measured_control_is_none():
    assert find_spot([pictures(0.1 * ANYWHERE)], LAYOUT, controls(), torch.zeros(2) > 0) is None
    assert find_spot([pictures(ANYWHERE)], LAYOUT, controls(), torch.ones(2) > 0) is None


def test_hiding_removes_a_spot_and_leaves_other_pictures_alone():
    images, presence = pictures(ANYWHERE), torch.tensor(HAS_SPOT).float()
    hidden = spots.hidden(images, torch.tensor(ANYWHERE).float(), presence)
    assert (hidden.mean((1, 2, 3)) - hidden.amin((1, 2, 3))).max() < 0.2
    assert torch.equal(hidden[~HAS_SPOT], images[~HAS_SPOT])


def test_the_painter_draws_at_the_place_it_is_given():
    painter, places = spots.SpotPainter(1, 1), torch.tensor(ANYWHERE[:8]).float()
    torch.nn.init.ones_(painter.patch.bias)
    blank = torch.zeros(8, 1, SIDE, SIDE)
    painted = painter(blank, torch.zeros(8, 1), places, torch.ones(8))[:, 0].detach()
    centres = (torch.arange(SIDE) + 0.5) * 2 / SIDE - 1
    found = torch.stack([painted.sum(1) @ centres, painted.sum(2) @ centres], dim=1)
    assert torch.allclose(found / painted.sum((1, 2))[:, None], places, atol=0.01)
    assert torch.equal(painter(blank, torch.zeros(8, 1), places, torch.zeros(8)), blank)
