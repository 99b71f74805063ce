import math

import pytest
import torch
from scipy import ndimage

import wherewhat
from tests import tiny
from wherewhat.config.toml import load_config
from wherewhat.methods.adversarial.pose import object_moves, object_turns
from wherewhat.nets import placement
from wherewhat.nets.dials.turning import Compass, best_turns, rings_of, turned


def drawn(*boxes):
    picture = torch.zeros(1, 1, 32, 32)
    for top, bottom, left, right in boxes:
        picture[..., top:bottom, left:right] = 1
    return picture


ELL = drawn((7, 25, 10, 15), (20, 25, 10, 23))


def test_turning_is_clockwise_and_agrees_with_scipy():
    picture = torch.rand(1, 2, 16, 16, generator=torch.Generator().manual_seed(0))
    quarter = turned(picture, torch.tensor([math.pi / 2]))
    torch.testing.assert_close(quarter, picture.rot90(-1, (2, 3)), atol=1e-4, rtol=0)
    expected = ndimage.rotate(picture.numpy(), -25, (2, 3), False, order=1, mode="nearest")
    found = turned(picture, torch.tensor([math.radians(25)]))
    torch.testing.assert_close(found, torch.from_numpy(expected), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("picture", "degrees", "read"),
    [
        (ELL, [0, 17, -100, 170], [0, 17, -100, 170]),
        (drawn((9, 23, 9, 23)), [20, 110, -160, -30], [20, 20, 20, -30]),
    ],
    ids=["an L", "a square, by the least turn"],
)
def test_the_template_finds_known_angles(picture, degrees, read):
    pictures = turned(picture.expand(4, -1, -1, -1), torch.tensor(degrees).float().deg2rad())
    found = best_turns(rings_of(pictures), rings_of(picture)[0]).rad2deg()
    assert ((found - torch.tensor(read) + 180) % 360 - 180).abs().max() < 1


def test_a_compass_learns_to_stand_an_object_upright():
    torch.manual_seed(0)
    pictures = turned(ELL.expand(16, -1, -1, -1), torch.linspace(0, 6, 16))
    compass = Compass(channels=1)
    adam = torch.optim.Adam(compass.parameters(), 0.1)
    for _ in range(40):
        upright = turned(pictures, -compass(pictures))
        adam.zero_grad()
        compass.misfit(upright).backward()
        adam.step()
    assert upright.var(0).sum() < 0.05 * pictures.var(0).sum()


@pytest.mark.parametrize("ground", [-1.0, 0.7])
def test_an_object_is_measured_whatever_the_ground(ground):
    small, large = drawn((4, 10, 20, 26)), drawn((10, 22, 10, 22))
    angles = placement.measure_dials(torch.cat([small, large]) * 0.3 + ground) / math.pi
    torch.testing.assert_close(
        angles[:, :2], torch.tensor([[7 / 16, -9 / 16], [0, 0]]), atol=1e-4, rtol=0
    )
    assert float(angles[1, 2] - angles[0, 2]) * 1.2 == pytest.approx(math.log(2), abs=0.02)
    assert placement.measure_dials(torch.full((1, 3, 8, 8), ground)).isfinite().all()


def test_place_is_kept_only_for_an_object_that_moves():
    generator = torch.Generator().manual_seed(0)
    still = torch.zeros(64, 3, 32, 32)
    still[..., 12:20, 12:20] = 0.5 + torch.rand(64, 3, 1, 1, generator=generator) / 2
    shifts = torch.randint(-10, 10, (64, 2), generator=generator).tolist()
    assert object_moves(
        torch.stack([x.roll(s, (1, 2)) for x, s in zip(still, shifts, strict=True)])
    )
    assert not object_moves(still) and not object_moves(still[:1])
    assert not object_moves(torch.rand(64, 3, 32, 32, generator=generator))


def test_turn_is_kept_only_for_an_object_that_turns():
    assert object_turns(turned(ELL.expand(32, -1, -1, -1), torch.linspace(0, 6, 32)))
    assert not object_turns(ELL * torch.linspace(0.3, 1, 32)[:, None, None, None])
    assert not object_turns(ELL)


@pytest.mark.parametrize(
    ("source", "channels", "method", "kept"),
    [
        ("builtin:sprites", 1, "dials", [False, True, True]),
        ("builtin:sprites", 1, "ps-sc", [False, False, True]),
        ("builtin:rooms", 3, "dials", [True, False, False]),
    ],
)
def test_the_pictures_settle_the_last_rows(source, channels, method, kept, monkeypatch):
    monkeypatch.setattr("wherewhat.methods.adversarial.pose._SAMPLE", 64)
    config = load_config("quick", {"data.channels": channels, "method": method})
    settled = tiny.automatic_settings(config, wherewhat.open_dataset(source, 32), tiny.CPU)
    assert [settled.get(f"generator.{row}", False) for row in ("paint", "turn", "place")] == kept
