import json
import math

import numpy as np
import pytest
import torch
from PIL import Image

import wherewhat
from tests.reporting import toys
from wherewhat.features import load_distance
from wherewhat.metrics import rotation
from wherewhat.metrics.rotation import RotationCurve, rotation_curves, strongest_pairs

PIXEL = load_distance("pixel")
SMALL = {"distance": "pixel", "points": 5, "step": 15, "draws": 1}
BARS = "tests.reporting.toys:bars"


def turned(degrees):
    """Two bars, behind a rotation of the codes."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    turn = torch.tensor([[cos, -sin], [sin, cos]])
    return wherewhat.wrap(lambda codes: toys.draw_bars(codes @ turn, 128, (1, 1)), latent_dim=2)


def test_a_linear_generator_gives_the_closed_form():
    directions = torch.rand(3, 1, 8, 8, generator=torch.Generator().manual_seed(0)) * 0.04 - 0.02
    (curve,) = rotation_curves(toys.linear(directions), PIXEL, [(2, 0)], points=6, step=5, draws=2)
    assert curve.angles.tolist() == list(range(-180, 181, 5))
    for degrees, length in zip(curve.angles, curve.lengths, strict=True):
        radians = math.radians(degrees)
        along = math.cos(radians) * directions[2] + math.sin(radians) * directions[0]
        expected = 6 * 5 * (8 / 5) ** 2 * float(along.square().mean())
        assert length == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("batch", [2, 9, 500])
def test_the_quarter_turn_equals_measuring_every_angle(monkeypatch, batch):
    monkeypatch.setattr(rotation, "batch_size_of", lambda model: batch)
    weights = torch.randn(2, 16, generator=torch.Generator().manual_seed(1))
    model = wherewhat.wrap(lambda c: (c @ weights + 1).sigmoid().view(-1, 1, 4, 4), latent_dim=2)
    (curve,) = rotation_curves(model, PIXEL, [(0, 1)], points=4, step=15, draws=1)
    line = np.linspace(-4, 4, 4)
    for degrees, length in zip(curve.angles, curve.lengths, strict=True):
        expected = 0.0
        for v in line:
            path = (line + 1j * v) * np.exp(1j * np.radians(degrees))
            images = model.generate(torch.tensor(np.stack([path.real, path.imag], axis=1)))
            expected += float(images.diff(dim=0).square().mean(dim=(1, 2, 3)).sum())
        assert length == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("step", [3, 15])
def test_separate_controls_dip_at_the_axes_and_blended_ones_elsewhere(step):
    aligned, blended = (
        rotation_curves(turned(degrees), PIXEL, [(0, 1)], points=5, step=step, draws=1)[0]
        for degrees in (0, 30)
    )
    assert aligned.minima == (True, True)
    assert blended.minima == (False, False)
    assert blended.lowest_angle in (30, -60)


def test_flat_and_one_sided_curves():
    angles = np.arange(-180, 181, 3)
    ripple = 1 - 1e-6 * np.cos(np.radians(4 * angles))
    assert RotationCurve((0, 1), angles, ripple).minima == (False, False)
    assert RotationCurve((0, 1), angles, 0.0 * angles).minima == (False, False)
    dwarfed = RotationCurve((0, 1), angles, np.cos(np.radians(angles)) ** 2)
    assert (dwarfed.minima, dwarfed.lowest_angle) == ((False, True), -90)
    assert dwarfed.verdict == "a minimum at 90° only"


def test_a_ripple_beside_an_axis_does_not_hide_its_dip():
    angles = np.arange(-180, 181, 3)
    lengths = 2 - np.cos(np.radians(4 * angles))
    lengths[angles % 180 == 9] = 0.99
    assert RotationCurve((0, 1), angles, lengths).minima == (True, True)


def test_pairs_are_ordered_by_their_weaker_code():
    per_code, active = np.array([1.0, 5.0, 0.0, 3.0]), np.array([True, True, False, True])
    assert strongest_pairs(per_code, active) == [(1, 3), (0, 1), (0, 3)]


def test_rotate_takes_every_active_pair(tmp_path):
    model = toys.bars(64, gains=(0.7, 0.0, 1.0, 0.9))
    result = wherewhat.rotate(model, out=tmp_path / "all.pdf", **SMALL)
    assert [curve.pair for curve in result.curves] == [(2, 3), (0, 2), (0, 3)]
    assert result.path.read_bytes().startswith(b"%PDF")


def test_names_are_text_in_the_figure(tmp_path):
    model = toys.bars()
    model.code_names = {r"$\nonsense{$": [0], "<b>": [1]}
    result = wherewhat.rotate(model, ["<b>", 0], out=tmp_path / "r.svg", angle=12.5, **SMALL)
    assert result.curves[0].pair == (1, 0)
    svg = result.path.read_text()
    assert r"$\nonsense{$" in svg and "<b>" not in svg
    assert svg.count("<image") == 1 and "at 12.5°" in svg


def test_the_command_prints_the_curve(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = ("rotate", BARS, "--pair", "0,1", "--distance", "pixel", "--step", 15)
    printed = json.loads(cli(*arguments, "--json").stdout)
    twin = wherewhat.rotate(toys.bars(), (0, 1), distance="pixel", step=15, out="twin.png")
    assert printed["curves"] == twin.to_dict()["curves"]
    assert Image.open(printed["path"]).format == "PNG" and printed["path"] == "rotation-0-1.png"
    assert "--force" in cli(*arguments).stderr
    assert twin.curves[0].verdict in cli(*arguments, "--force").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--pair", "1,1"), "two different codes"),
        (("--pair", "1"), "two different codes"),
        (("--pair", "0,3"), "codes 0 to 2"),
        (("--step", 7), "divide 90"),
        (("--points", 1), "from 2 to 100"),
        (("--angle", 30), "--pair"),
        (("--pair", "0,1", "--angle", "nan"), "number of degrees"),
        (("--distance", "pixl"), "'pixel'"),
        (("--out", "curve.gif"), ".png or .svg or .pdf"),
    ],
)
def test_mistakes_are_explained(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    outcome = cli("rotate", BARS, *arguments)
    assert outcome.status == 2 and message in outcome.stderr
    assert not list(tmp_path.iterdir())


def test_one_active_code_cannot_be_rotated(tmp_path):
    with pytest.raises(wherewhat.WherewhatError, match="two active codes; this model has 1"):
        wherewhat.rotate(toys.bars(gains=(1.0, 0.0)), out=tmp_path / "r.png", **SMALL)


@pytest.mark.filterwarnings("error:Glyph")
def test_japanese_names_have_a_font(tmp_path):
    model = toys.bars()
    model.code_names = {"笑顔": [0]}
    result = wherewhat.rotate(model, out=tmp_path / "r.svg", **SMALL)
    assert "IPAexGothic" in result.path.read_text("utf-8") and "<img" in result._repr_html_()
