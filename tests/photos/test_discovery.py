"""With the default backbone, `photos` finds the factors that were planted in its pictures."""

import numpy as np
import pytest
import torch
from metrics.toys import dinov2_or_skip
from scipy.ndimage import gaussian_filter
from sklearn.metrics import roc_auc_score
from tiny import PHOTOS, assert_near

import wherewhat

SIDE, TRAINING, HELD_OUT = 24, 240, 60


def planted(count):
    """Blotchy scenes. Some have a spot at the top left, and some stripes at the bottom right."""
    rng, (y, x) = np.random.default_rng(0), np.indices((SIDE, SIDE))
    spot, stripes = rng.random(count) < 0.12, rng.random(count) < 0.5
    warmth, light, height, exposure = rng.normal(size=(4, count))
    grey = 0.5 + 0.25 * gaussian_filter(rng.normal(size=(count, SIDE, SIDE)), (0, 2, 2))
    grey += 0.2 * (
        light[:, None, None] * (x / SIDE - 0.5) + height[:, None, None] * (y / SIDE - 0.5)
    )
    grey += 0.07 * exposure[:, None, None]
    grey -= 0.35 * spot[:, None, None] * (np.hypot(x - 7.5, y - 7.5) < 3)
    patch = (abs(x - 16.5) < 4) & (abs(y - 16.5) < 4)
    grey += 0.2 * stripes[:, None, None] * patch * (y // 2 % 2 * 2 - 1)
    colour = grey[..., None] + 0.04 * warmth[:, None, None, None] * np.array([1, 0, -1])
    factors = {"spot": spot, "stripes": stripes, "warmth": warmth, "light": light}
    return (colour.clip(0, 1) * 255).round().astype(np.uint8), factors


PIXELS, FACTORS = planted(TRAINING + HELD_OUT)
IMAGES = torch.tensor(PIXELS).movedim(3, 1) / 255
TRUTH = {name: values[TRAINING:] for name, values in FACTORS.items()}


@pytest.fixture(scope="module")
def model(tmp_path_factory, resnet):
    dinov2_or_skip()
    settings = PHOTOS | {"photos.backbone": "dinov2", "photos.controls": 9, "photos.codes": 12}
    run = tmp_path_factory.mktemp("planted")
    return wherewhat.train(PIXELS[:TRAINING], run, "photos", set=settings, kimg=0.008)


@pytest.fixture(scope="module")
def controls(model):
    """Of the held-out pictures."""
    return model.encode(IMAGES[TRAINING:])[:, : model.control_count]


def closest(controls, factor):
    correlations = np.corrcoef(TRUTH[factor], controls.T)[0, 1:]
    return int(np.abs(correlations).argmax())


@pytest.mark.parametrize(("factor", "words"), [("spot", "top left"), ("stripes", "bottom right")])
def test_a_planted_detail_is_the_high_end_of_one_control(model, controls, factor, words):
    control = closest(controls, factor)
    assert roc_auc_score(TRUTH[factor], controls[:, control]) > 0.97
    assert words in model.descriptions[control]


@pytest.mark.parametrize(("factor", "words"), [("warmth", "blue to red"), ("light", "left side")])
def test_colour_and_light_are_measured(model, controls, factor, words):
    control = closest(controls, factor)
    assert np.corrcoef(TRUTH[factor], controls[:, control])[0, 1] > 0.8
    assert words in model.descriptions[control]


def test_the_controls_of_new_pictures_are_about_standard(controls):
    assert controls.mean(0).abs().max() < 0.5
    assert 0.5 < controls.std(0).min() <= controls.std(0).max() < 1.5


@pytest.mark.parametrize(("factor", "centre"), [("spot", 7.5), ("stripes", 16.5)])
def test_attribution_averages_to_the_control_and_peaks_on_the_detail(
    model, controls, factor, centre
):
    rows = np.flatnonzero(TRUTH[factor])[:6]
    maps = model.attribution(IMAGES[TRAINING + rows])
    assert_near(maps.mean((2, 3)), controls[rows], tolerance=1e-3)
    peaks = maps[:, closest(controls, factor)].flatten(1).argmax(1)
    assert np.abs(np.divmod(peaks.numpy(), SIDE) - np.array(centre)).max() < 4


def test_the_accelerated_model_reads_nearly_the_same(model, controls):
    fast = model.accelerated(IMAGES[:16]).encode(IMAGES[TRAINING : TRAINING + 16])
    assert (fast[:, : model.control_count] - controls[:16]).abs().mean() < 0.2
