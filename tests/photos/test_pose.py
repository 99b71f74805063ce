"""The subject's pose on a plain backdrop, with ellipses whose pose is known."""

import numpy as np
import pytest
import torch
from tiny import CPU, PHOTOS

import wherewhat
from wherewhat.config.toml import load_config
from wherewhat.nets.photos.pose import Pose, PoseFinder
from wherewhat.registry import method_of

SIDE, COUNT = 32, 96
HALF_PIXEL = 1 / SIDE
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.uniform(-0.35, 0.35, (2, COUNT))
RADIUS, ANGLE = RANDOM.uniform(0.25, 0.4, COUNT), RANDOM.uniform(-1.5, 1.5, COUNT)


def ellipses(x=0, y=0, radius=0.4, angle=0, ratio=2, side=SIDE):
    """N×1×H×W in [−1, 1]. Lengths are in half sides, y points down, and angles turn clockwise."""
    x, y, radius, angle = (np.broadcast_to(v, COUNT)[:, None, None] for v in (x, y, radius, angle))
    down, across = (np.indices((side, side)) + 0.5) * 2 / side - 1
    turned = (across - x + 1j * (down - y)) * np.exp(-1j * angle)
    distance = np.hypot(turned.real, turned.imag * ratio) / radius
    inside = ((1 - distance) * 5 + 0.5).clip(0, 1)
    return torch.tensor(1.6 * inside - 0.9, dtype=torch.float32)[:, None]


def as_pixels(images):
    return ((images[:, 0] + 1) * 127.5).round().byte().numpy()


def moments(images):
    finder = PoseFinder(*images.shape[1:])
    finder.fit(images)
    return finder(images)


def test_the_moments_are_those_of_the_ellipses():
    found = moments(ellipses(X, Y, RADIUS, ANGLE))
    assert np.allclose(found.x, X, atol=HALF_PIXEL) and np.allclose(found.y, Y, atol=HALF_PIXEL)
    assert np.allclose(found.angle, ANGLE, atol=0.05)
    assert np.allclose(found.elongation, np.log(2), atol=0.2)
    assert np.ptp(found.log_size.numpy() - np.log(RADIUS)) < 0.1


def test_a_speck_in_the_corner_does_not_move_the_subject():
    images = ellipses(X / 2, Y / 2)
    images[::8, :, 1:4, 1:4] = 1
    assert np.allclose(moments(images).x, X / 2, atol=HALF_PIXEL)


def test_a_pose_takes_the_centred_ellipse_to_each_one_and_back():
    terms = (X, Y, np.log(RADIUS / 0.4), ANGLE)
    pose, backdrop = Pose(*torch.tensor(np.array(terms)).float()), torch.tensor([-0.9])
    centred, posed = ellipses(side=64), ellipses(X, Y, RADIUS, ANGLE, side=64)
    assert (pose.apply(centred, backdrop) - posed).abs().mean() < 0.005
    assert (pose.undo(posed, backdrop) - centred).abs().mean() < 0.005


@pytest.mark.parametrize(
    ("images", "given", "expected"),
    [
        (torch.tensor(RANDOM.uniform(-1, 1, (COUNT, 1, SIDE, SIDE))), {}, (False, "fixed")),
        (ellipses(radius=2 * RADIUS), {}, (True, "fixed")),
        (ellipses(X, Y, RADIUS), {}, (True, "moving")),
        (ellipses(radius=2 * RADIUS, angle=ANGLE), {}, (True, "turning")),
        (ellipses(X, Y, RADIUS, ANGLE)[:8], {}, (True, "fixed")),
        (ellipses(X, Y, RADIUS), {"photos.pose": "fixed"}, (True, "fixed")),
        (ellipses(X, Y, RADIUS), {"photos.backdrop": False}, (False, "fixed")),
    ],
    ids=["scene", "upright", "moving", "turning", "too few", "given pose", "given backdrop"],
)
def test_the_pictures_decide_the_framing(images, given, expected):
    config = load_config("photos", given)
    chosen = method_of(config).automatic(config, wherewhat.open_dataset(as_pixels(images)), CPU)
    assert (chosen["photos.backdrop"], chosen["photos.pose"]) == expected


@pytest.mark.usefixtures("resnet")
def test_position_size_and_angle_become_controls(tmp_path):
    images = ellipses(X, Y, RADIUS * 1.3, ANGLE, side=24)
    settings = PHOTOS | {"photos.pose": "turning", "photos.controls": 8, "photos.codes": 10}
    model = wherewhat.train(as_pixels(images), tmp_path, "photos", set=settings, kimg=0.008, crop=1)
    codes = model.encode(images / 2 + 0.5)
    factors = {"left to right": X, "top to bottom": Y, "small to large": RADIUS, "clockwise": ANGLE}
    for words, factor in factors.items():
        [control] = [index for index, text in enumerate(model.descriptions) if words in text]
        assert np.corrcoef(codes[:, control], factor)[0, 1] > 0.95, words
