"""The preset photos-gan, and each of its additions to PS-SC."""

import itertools

import pytest
import torch
from tiny import CPU, PHOTOS_GAN, assert_near, phase_gradients

import wherewhat
from wherewhat.config.toml import load_config
from wherewhat.errors import SettingsError
from wherewhat.methods.gan.objective import distance_from_normal
from wherewhat.nets.build import seeded_weights
from wherewhat.registry import method_of
from wherewhat.training.distributed import World
from wherewhat.training.trainer import Trainer

pytestmark = pytest.mark.usefixtures("resnet")


@pytest.fixture(scope="module")
def pixels(crops):
    return crops(40, 16, 16)


def trainer(pixels, changes=None):
    config = load_config("photos-gan", PHOTOS_GAN | (changes or {}))
    return Trainer(config, wherewhat.open_dataset(pixels), World(CPU))


def test_a_resumed_run_ends_with_the_very_same_model(pixels, tmp_path):
    whole = wherewhat.train(pixels, tmp_path / "whole", "photos-gan", set=PHOTOS_GAN)
    wherewhat.train(pixels, tmp_path / "parts", "photos-gan", set=PHOTOS_GAN, kimg=0.032)
    wherewhat.train(pixels, tmp_path / "parts", kimg=0.048, resume=True)
    resumed = wherewhat.load(tmp_path / "parts")
    codes = whole.encode(wherewhat.open_dataset(pixels).images(range(4)))
    assert torch.equal(resumed.generate(codes), whole.generate(codes))
    assert torch.equal(resumed.masks(codes), whole.masks(codes))


def test_the_autoencoder_starts_alone_and_stays(pixels):
    run = trainer(pixels)
    own = {"reconstruction", "perceptual", "features", "prior"}
    assert set(run.step()) == own
    assert set(run.step()) == own | {"generator", "codes", "discriminator"}


def test_the_rates_warm_up_and_decay(pixels):
    run = trainer(pixels, {"training.learning_rate": 0.003, "training.decay_kimg": 16})
    for step, share in ((0, 1 / 30), (1000, 1 / 2), (3000, 1 / 4)):
        run.setup.schedule.before_step(step)
        rates = [phase.optimizer.param_groups[0]["lr"] for phase in run.setup.phases]
        factor = run.config.training.generator_rate_factor
        assert rates == pytest.approx([0.003 * factor * share, 0.003 * share])


@pytest.mark.parametrize("augment_below", [0, 100])
def test_a_batch_in_pieces_has_the_same_gradients(pixels, augment_below):
    shared = {"training.batch": 32, "autoencoder.alone_kimg": 0}
    shared["loss.augment_below"] = augment_below
    whole, pieces = (
        phase_gradients(trainer(pixels, shared | more))
        for more in ({}, {"runtime.micro_batch": 16})
    )
    assert list(whole) == ["generator", "discriminator"]
    for name in whole:
        assert_near(pieces[name], whole[name], tolerance=1e-3)


@pytest.mark.parametrize(
    "change",
    [
        {"method": "infogan", "generator.code_layer": "adain"},
        {"method": "gan"},
        {"autoencoder.weight": 0, "training.optimizer": "adam"},
        {"discriminator.kind": "strided", "training.decay_kimg": None},
    ],
)
def test_each_part_can_be_left_out(pixels, change):
    run = trainer(pixels[..., :1], change | {"data.channels": 1})
    run.step()
    terms = run.step()
    assert {"generator", "discriminator"} <= set(terms)
    assert all(term.isfinite() for term in terms.values())


def test_distance_from_normal_is_unbiased():
    """Over all the groups of three drawn from five points, it is the five points' distance."""
    points = torch.randn(5, 4, generator=torch.Generator().manual_seed(0)) * 1.5 + 0.3
    groups = points[torch.tensor(list(itertools.product(range(5), repeat=3)))]
    moments = points.T @ points / 5
    expected = (moments - torch.eye(4)).square().sum() + 2 * points.mean(0).square().sum()
    torch.testing.assert_close(distance_from_normal(groups), expected / 4)


def test_masks_start_as_strips_side_by_side():
    config = load_config(
        "photos-gan",
        {"generator.layers": ["Const:8 Deconv-2 SC-3-3 SC-3-3"]}
        | {"generator.repeat_line": None, "data.resolution": 16, "recognizer.widths": [4, 4]},
    )
    with seeded_weights(0):
        masks = (
            method_of(config).architecture(config).build()["generator"].masks(torch.zeros(1, 6))[0]
        )
    places = (torch.arange(16) + 0.5) / 16
    shares = masks / masks.sum((1, 2), keepdim=True)
    centres = torch.stack([shares.sum(2) @ places, shares.sum(1) @ places], dim=1)
    across = [[0.5, 0.2], [0.5, 0.5], [0.5, 0.8]]
    expected = torch.tensor([*across, *(pair[::-1] for pair in across)])
    torch.testing.assert_close(centres, expected, atol=0.06, rtol=0)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"training.batch": 24}, "multiple of 16"),
        ({"discriminator.widths": [8, 8, 8]}, "two widths"),
        ({"method": "dials"}, "no projected discriminator"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(change, words):
    with pytest.raises(SettingsError, match=words):
        load_config("photos-gan", change)
