"""A model of 40 codes, in which code i is the brightness of column i."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

import wherewhat
from tests.reporting import toys
from tests.reporting.test_page import Page, page_of
from wherewhat.visualization.changes import featured_codes, spread_out
from wherewhat.visualization.effort import GLANCE, effort_for
from wherewhat.visualization.pictures import write_progress_pictures

# Code 3 is dead, 20 is the strongest, and the last are too faint to count towards TPL.
GAINS = torch.tensor([0.1] * 3 + [0] + [0.1] * 16 + [0.15] + [0.1] * 9 + [0.015] * 10)


def columns(height=8):
    def generate(codes):
        return (0.5 + codes * GAINS).clamp(0, 1)[:, None, None].expand(-1, 1, height, -1)

    def encode(images):
        return (images[:, 0, 0] - 0.5) / GAINS.clamp(min=1e-3)

    return wherewhat.wrap(generate, encode, len(GAINS))


def grey(page, alt):
    return np.asarray(page.picture(alt).convert("L"), dtype=float)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("many"), columns()
    codes = torch.randn(200, 40, generator=torch.Generator().manual_seed(0))
    images = (model.generate(codes)[:, 0] * 255).round().byte().numpy()
    np.savez(folder / "d.npz", imgs=images, factors=(codes[:, 14:28] > 0).long().numpy())
    masks, rows = torch.eye(40)[:, None].expand(-1, 8, -1), []
    toys.with_masks(model, masks, [False] + [True] * 39)
    model.masks = lambda codes: rows.append(len(codes)) or masks.expand(len(codes), -1, -1, -1)
    page = page_of(model, folder, folder / "d.npz")
    return SimpleNamespace(page=page, model=model, data=folder / "d.npz", images=images, rows=rows)


def test_the_first_dozen_live_codes_get_cards_and_the_rest_are_folded(made):
    page = made.page
    full = [a["id"] for tag, a in page.elements if tag == "article"]
    assert full == [f"code-{code}" for code in range(13) if code != 3]
    assert page.cards[12:] == [*range(13, 40), 3]
    for shown in ("27 more codes", "1 dead code,", "Code 3 is dead", "Clear codes 29 of 40"):
        assert shown in page.text
    assert (
        "no mask" not in page.text
        and "are hidden" not in page.text
        and "are rough" not in page.text
    )
    change = grey(page, "Code 20 at +2.5") - grey(page, "Code 20 at −2.5")
    assert change[:, 20].mean() == pytest.approx(255 * 5 * 0.15, abs=12)
    assert grey(page, "Where code 25 acts").mean(axis=0).argmax() == 25
    assert sum(made.rows) <= 40


def test_real_pictures_are_shown_at_the_ends_and_reconstructed(made):
    page, values = made.page, made.images[:, 0]
    for code in (5, 25):  # a full card and a compact one
        low, high = (grey(page, f"A real picture, {end} in code {code}") for end in ("low", "high"))
        assert low[:, code].mean() < np.quantile(values[:, code], 0.05)
        assert high[:, code].mean() > np.quantile(values[:, code], 0.93)
    original = grey(page, "Real picture 1")
    errors = [np.abs(grey(page, f"Reconstruction {n}") - original).mean() for n in (1, 2)]
    assert errors[0] < 2 and errors[1] > 10


def test_yes_or_no_labels_show_tad_and_their_best_codes(made):
    tad = wherewhat.evaluate(made.model, made.data, "tad").scores["tad"]
    assert 14 * 0.35 < tad < 14 * 0.5 and f"TAD {tad:.2f}" in made.page.text
    assert "Attributes found 14 of 14" in made.page.text and "MIG" not in made.page.text
    assert all(f"Code {code} , from 0 to 1 runner-up" in made.page.text for code in range(14, 28))
    assert sum(a.get("scope") == "row" for _, a in made.page.elements) == 12 + 14


def test_named_codes_are_featured_and_local_ones_come_from_different_places():
    model = columns()
    model.code_names = {"late": [35], "dead": [3]}
    assert featured_codes(model, GAINS.numpy() > 0, GAINS.numpy()) == [0, 1, 2, *range(4, 13), 35]
    places = np.zeros((4, 5, 5))
    places[0, 0, 0] = places[1, 2, 2] = places[2, 2, 2] = places[3, 1, 2] = 1
    assert spread_out(places, np.array([3, 2, 2.5, 1]), 2) == [2, 3]
    assert spread_out(places[:0], np.zeros(0), 2) == []


def test_a_model_for_photographs_shows_its_stored_places(tmp_path):
    model = toys.with_masks(
        columns(), torch.eye(40).flip(1)[:, None].expand(-1, 8, -1), [True] * 40
    )
    model.photographic = True
    page = page_of(model, tmp_path)
    assert sum(tag == "article" for tag, _ in page.elements) == 24
    assert grey(page, "Where code 20 changes the picture").mean(axis=0).argmax() == 19
    assert "rotation" not in page.ids and "Locality" not in page.text
    default = wherewhat.traverse(model, out=tmp_path / "a.png")
    dozen = wherewhat.traverse(model, out=tmp_path / "b.png", codes=range(12))
    assert default.read_bytes() == dozen.read_bytes()


def test_a_report_without_data(tmp_path):
    page = Page(wherewhat.report(columns(), out=tmp_path / "r.html", distance="pixel"))
    assert len(page.cards) == 40 and "reconstructions" not in page.ids
    assert "real pictures, of" not in page.text


def test_progress_shows_a_dozen_codes_a_traversal_all_and_rotation_three_pairs(tmp_path):
    model = columns(height=64)
    write_progress_pictures(model, tmp_path, "s")
    assert Image.open(tmp_path / "s-traversal.png").height == 2 + 12 * 66
    default = wherewhat.traverse(model, out=tmp_path / "a.png")
    every = wherewhat.traverse(model, out=tmp_path / "b.png", codes=range(40))
    assert default.read_bytes() == every.read_bytes()
    sizes = {"points": 2, "step": 15, "draws": 1}
    model = toys.linear(torch.diag(GAINS.clamp(min=0.1) / 2)[:, None, None].repeat(1, 1, 8, 1))
    curves = wherewhat.rotate(model, out=tmp_path / "r.svg", distance="pixel", **sizes).curves
    assert len(curves) == 3 and 20 in curves[0].pair


@pytest.mark.parametrize("codes", [40, 100, 300])
def test_the_pictures_measured_do_not_grow_with_the_codes(codes):
    effort = effort_for(toys.linear(torch.zeros(codes, 1, 8, 8)))
    assert effort != GLANCE
    assert codes * (effort.tpl_points * effort.tpl_draws + 3 * effort.map_draws) < 14_000
