"""The exported page, opened from disk in headless Chromium with the network off."""

import numpy as np
import pytest
import tiny
import torch
from explorer.browsing import click_at, downloaded, pixels_of, shown, slider_values, visit
from explorer.pictures import assert_same, decoded, drawn
from explorer.toys import squares, untrained_photos
from playwright.sync_api import expect
from reporting.toys import bars
from torch.nn import functional

import wherewhat
from tests.editing import toys
from wherewhat.features import load_distance
from wherewhat.model.controls import Control
from wherewhat.sliders import page as sliders
from wherewhat.visualization import effort, tiles


def common_layers():
    """What a user's own generator is made of."""
    layers = torch.nn.Sequential(
        torch.nn.Linear(3, 96),
        torch.nn.LayerNorm(96),
        torch.nn.GELU(),
        torch.nn.Unflatten(1, (8, 3, 4)),
        torch.nn.ConvTranspose2d(8, 8, 4, 2, 1),
        torch.nn.BatchNorm2d(8),
        torch.nn.ReLU(inplace=True),
        torch.nn.Upsample(scale_factor=2, mode="bilinear"),
        torch.nn.Conv2d(8, 3, 3, padding=1, padding_mode="reflect"),
        torch.nn.GroupNorm(1, 3),
        torch.nn.Sigmoid(),
    )
    return wherewhat.wrap(layers.eval(), latent_dim=3)


MODELS = {
    "photos": untrained_photos,
    "aligned ps-sc": lambda: toys.untrained().rotated(toys.random_rotation(6), {}),
    "dials": lambda: toys.untrained(**tiny.DIALS),
    "vae": lambda: toys.untrained(method="beta-vae"),
    "wrapped": common_layers,
}


@pytest.fixture
def exported(page, tmp_path, monkeypatch):
    """Writes a model's page, and gives its address. It may ask for no other file."""
    monkeypatch.setattr(effort, "Effort", lambda: effort.GLANCE)
    file, asked = tmp_path / "page.html", set()
    page.context.set_offline(True)
    page.on("request", lambda request: asked.add(request.url.partition(":")[0]))

    def export(model):
        file.write_bytes(sliders.standalone_page(model, load_distance("pixel")))
        return file.as_uri()

    yield export
    assert asked <= {"file", "data"}


@pytest.mark.parametrize("kind", MODELS)
def test_its_pictures_are_the_models(page, exported, kind):
    torch.manual_seed(0)
    model = MODELS[kind]()
    codes = np.linspace(-3, 3, model.latent_dim).round(2).tolist()
    visit(page, exported(model), codes=codes)
    assert np.ptp(drawn(model, codes)) > 2
    assert_same(shown(page), drawn(model, codes))


def _bytes(x):
    return (x * 255).to(torch.uint8)


# Each takes N×1×12×12 in [0, 1], and gives the same.
OPERATIONS = {
    "sum of booleans": lambda x: ((x > 0.3) + (x > 0.6)) * 0.5,
    "uint8 sum": lambda x: (_bytes(x) + 200) / 255,
    "uint8 product": lambda x: (_bytes(x) * 7).float() / 255,
    "uint8 in place": lambda x: _bytes(x).sub_(90) / 255,
    "int8": lambda x: (_bytes(x).to(torch.int8).float() + 128) / 255,
    "to uint8": lambda x: (x * 1000).long().to(torch.uint8) / 255,
    "round": lambda x: (x * 5).round() / 5,
    "halves": lambda x: ((x * 8).floor() / 2).round() / 4,
    "ceil": lambda x: (x * 5).ceil() / 5,
    "last bit": lambda x: (x.clamp(0.7, 0.9) * 10).floor() / 10,
    "not": lambda x: x * ~(x > 0.5),
    "not of uint8": lambda x: ~_bytes(x) / 255,
    "xor": lambda x: ((x > 0.3) ^ (x > 0.6)).float(),
    "and": lambda x: torch.logical_and(x > 0.3, x < 0.6).float(),
    "floor division": lambda x: ((_bytes(x).long() - 128) // 30 + 5) / 10,
    "truncated": lambda x: (torch.div(x - 0.5, 0.11, rounding_mode="trunc") + 5) / 10,
    "mixed cat": lambda x: torch.cat([x[..., :6] > 0.5, x[..., 6:]], -1),
    "pool": lambda x: functional.avg_pool2d(x, 3, 1, 1),
    "pool inside": lambda x: functional.avg_pool2d(x, (3, 5), 1, (1, 2), count_include_pad=False),
    "pool by two": lambda x: functional.avg_pool2d(x, 2).repeat(1, 1, 2, 2),
    "flip": lambda x: x.flip(2, 3),
    "select": lambda x: x.index_select(2, torch.arange(12) * 5 % 12),
    "pad and cut": lambda x: functional.pad(x, (2, -2, -1, 1), value=0.3),
    "softmax": lambda x: (4 * x).softmax(2),
    "lerp": lambda x: x.lerp(x.mT, x.flip(3)),
    "addcmul": lambda x: x.addcmul(x, x, value=-0.5),
    "hardtanh": lambda x: functional.hardtanh(x, 0.2, 0.9).clamp_min(0.3).clamp_max(0.8),
    "deviation": lambda x: x * x.std((2, 3), keepdim=True) + x.mean(3, keepdim=True) / 2,
    "instance norm": lambda x: functional.instance_norm(x).sigmoid(),
    "norms, turned": lambda x: functional.group_norm(
        functional.layer_norm(x.mT, [12]), 1
    ).sigmoid(),
}


def test_booleans_integers_and_rounding_work_as_in_torch(page, exported):
    pattern = torch.randn(3, 144, generator=torch.Generator().manual_seed(0))

    def generate(codes):
        x = (codes @ pattern).sigmoid().view(-1, 1, 12, 12)
        return torch.cat([operation(x) for operation in OPERATIONS.values()], -1)

    model, codes = wherewhat.wrap(generate, latent_dim=3), [0.7, -1.1, 0.4]
    visit(page, exported(model), codes=codes)
    errors = np.abs(shown(page) - drawn(model, codes)).reshape(12, -1, 36).max((0, 2))
    assert [name for name, error in zip(OPERATIONS, errors, strict=True) if error > 1] == []


def test_it_opens_on_a_typical_sample_with_the_strongest_control_first(page, exported):
    model = untrained_photos()
    visit(page, exported(model))
    typical = tiles.typical_codes(model, 32, seed=0)
    pictures = model.generate(typical)
    nearest = (pictures - pictures.mean(0)).square().mean((1, 2, 3)).argmin()
    assert slider_values(page) == pytest.approx(typical[nearest].tolist(), abs=1e-3)
    page.get_by_role("button", name="New sample").click()
    assert (typical - torch.tensor(slider_values(page))).abs().amax(1).min() < 1e-3
    expect(page.locator("#active .number")).to_have_text(list("012345"))
    expect(page.locator("#active .description")).to_have_text(list(model.descriptions))
    expect(page.locator("summary")).to_contain_text("2 detail codes")


def test_codes_without_an_order_of_their_own_come_strongest_first(page, exported):
    gains = torch.diag(torch.tensor([0.05, 0.2, 0.1])).repeat_interleave(8, 1).repeat(1, 24)
    model = wherewhat.wrap(lambda codes: 0.5 + (codes @ gains).view(-1, 1, 24, 24), None, 3)
    visit(page, exported(model))
    expect(page.locator(".number").first).to_have_text("1")
    expect(page.locator(".description").first).to_have_text("Brightness, across the picture")


def test_a_place_gives_its_codes_and_a_code_lights_its_place(page, exported):
    model, name = squares(), "</script><b>Größe</b>"
    model.code_names = {name: [8, 9]}
    model.controls = {"<i>top": Control(codes=[0, 1], groups=([0, 0], [1, -1]))}
    start = [0] * 36
    visit(page, exported(model), codes=start)
    numbers = page.locator(".code:visible .number")
    expect(numbers.first).to_have_text("taught")
    expect(numbers).to_have_count(1 + 12 + 2)
    expect(page.locator("summary")).to_contain_text("1 dead code,")

    click_at(page.locator("#region"), 4.5 / 6, 2.5 / 6)
    expect(numbers).to_have_text(["16"])
    low = [-2.5 * (code == 16) for code in range(36)]
    page.locator(".code:visible .low").click()
    assert_same(shown(page), drawn(model, low))
    assert_same(pixels_of(page.locator(".code:visible .low img")), drawn(model, low))

    page.get_by_role("searchbox").fill("GRO")
    expect(numbers).to_have_text(["9", "8"])
    page.get_by_role("slider", name=f"{name} 1/2").hover()
    expect(page.locator("#light")).to_have_class("on")
    shade = page.locator("#light").evaluate(
        "c => [...c.getContext('2d').getImageData(0, 0, 32, 32).data]"
    )
    lit = np.argwhere(np.reshape(shade, (32, 32, 4))[..., 3] == 0)
    assert (lit.mean(0) + 0.5) / 32 == pytest.approx([1.5 / 6, 2.5 / 6], abs=0.02)

    page.get_by_role("searchbox").fill("top")
    page.get_by_role("slider", name="<i>top").press("End")
    edited = drawn(model, [2, -2, *low[2:]])
    assert_same(shown(page), edited)
    _, saved = downloaded(page, page.get_by_role("button", name="Save PNG").click)
    assert_same(decoded(saved)[::11, ::11], edited)


def test_by_keyboard_on_a_phone(page, exported):
    model = bars(gains=(0.5, 0.0, 1.0))
    page.set_viewport_size({"width": 375, "height": 600})
    visit(page, exported(model), codes=[0, 0, 0])
    for part in (page.locator("#picture"), page.get_by_role("slider").first):
        expect(part).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    for key in ["Tab"] * 4 + ["ArrowUp"] * 8:
        page.keyboard.press(key)
    expect(page.locator(".code:visible .number")).to_have_text(["0"])
    for key in ("Enter", "End", "ArrowLeft"):
        page.keyboard.press(key)
    assert_same(shown(page), drawn(model, [2.9, 0, 0]))


def test_a_page_too_large_to_mail_gets_smaller_weights(page, exported, monkeypatch, tmp_path):
    model = untrained_photos()
    monkeypatch.setattr(sliders, "MAILABLE_BYTES", 1_500_000)
    visit(page, exported(model), codes=[1] * 8)
    assert (tmp_path / "page.html").stat().st_size < 1_500_000
    assert np.abs(shown(page) - drawn(model, [1] * 8)).max() <= 3


def test_the_command_overwrites_nothing(cli, tmp_path):
    command = ("export", "tests.editing.toys:disc", "--out", tmp_path / "disc.html")
    assert cli(*command).stdout.strip() == str(tmp_path / "disc.html")
    assert "--force" in cli(*command).stderr


@pytest.mark.parametrize(
    ("generate", "reason"),
    [
        (lambda c: torch.from_numpy(toys.draw_disc(c).numpy().copy()), "NumPy"),
        (lambda c: toys.draw_disc(c) * torch.rand(24, 24), "fresh noise"),
        (lambda c: functional.max_pool2d(toys.draw_disc(c), 2), "compute torch.s max"),
        (lambda c: functional.avg_pool2d(toys.draw_disc(c), 5, ceil_mode=True), "avg_pool2d"),
        (lambda c: toys.draw_disc(c).round(decimals=1).asin() / 2, "asin"),
        (lambda c: toys.draw_disc(c).view(torch.int32) % 7 / 7, "view to another type"),
        (lambda c: _bytes(toys.draw_disc(c)).long() * 3**30 % 7 / 7, "very large integers"),
        (lambda c: toys.draw_disc(c).bfloat16().sin().float(), "bfloat16"),
        (lambda c: toys.draw_disc(c) * (0.5 if c.min() > 2.5 else 1), "a branch"),
    ],
)
def test_a_generator_that_a_page_cannot_run_is_refused(tmp_path, generate, reason):
    with pytest.raises(wherewhat.WherewhatError, match=reason):
        wherewhat.export(wherewhat.wrap(generate, latent_dim=3), tmp_path / "page.html")
    assert not list(tmp_path.iterdir())
