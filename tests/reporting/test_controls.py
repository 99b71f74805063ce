"""The report of a model with described controls, on bars whose decoder ignores some of them."""

import re
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch

import wherewhat
from tests.metrics.toys import resnet_or_skip
from tests.reporting import toys
from tests.reporting.test_page import MARKUP, Page
from wherewhat.controls import suggestions
from wherewhat.errors import MissingDependencyError
from wherewhat.model.provenance import Provenance
from wherewhat.reporting.framing import framing_of
from wherewhat.visualization.examples import Examples

GAINS = (1.0, 0.8, 0.9, 0.9, 0.9, 0.9)
DESCRIPTIONS = ["The first bar", "The second bar", MARKUP]


def described(obeyed=(1.0, 0.2, 1.0), kimg=None):
    """Three controls and three detail codes. The decoder follows each control by a share."""
    shares = torch.tensor([*obeyed, 1, 1, 1])
    model = wherewhat.wrap(
        lambda codes: toys.draw_bars(codes * shares, 24, GAINS),
        lambda images: toys.read_bars(images, GAINS),
        len(GAINS),
    )
    model.control_count, model.descriptions = 3, DESCRIPTIONS
    model.provenance = Provenance(kimg=kimg)
    return model


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    codes = torch.randn(300, 6, generator=torch.Generator().manual_seed(0))
    images = (toys.draw_bars(codes, 24, GAINS)[:, 0] * 255).round().byte().numpy()
    # The second label follows a detail code, which must not be offered as its control.
    factors = (codes[:, [1, 4]] > 0).long().numpy()
    np.savez(path := tmp_path_factory.mktemp("bars") / "d.npz", imgs=images, factors=factors)
    return wherewhat.open_dataset(path)


def page_of(model, data, folder, **options):
    return Page(wherewhat.report(model, data, out=folder / "r.html", **{"names": False} | options))


def lengths(page, alt, control):
    """The control as read from the seven pictures of a row."""
    grey = [np.asarray(page.picture(f"{alt}, step {n}").convert("L")) for n in range(1, 8)]
    return toys.read_bars(torch.tensor(np.stack(grey))[:, None] / 255, GAINS)[:, control].numpy()


def card(page, control):
    return re.search(rf'<article[^>]*id="code-{control}".*?</article>', page.html, re.S)[0]


@pytest.fixture(scope="module")
def page(data, tmp_path_factory):
    return page_of(described(), data, tmp_path_factory.mktemp("page"))


def test_only_controls_have_cards_and_each_is_described(page):
    assert page.cards == [0, 1, 2] and "3 detail codes" in page.text and "TPL" not in page.text
    assert all(description in page.text for description in DESCRIPTIONS)
    assert "script" not in {tag for tag, _ in page.elements}


def test_real_pictures_run_from_the_1st_to_the_99th_percentile(page):
    for control in range(3):
        values = lengths(page, f"A real picture along control {control}, row 2", control)
        assert values == pytest.approx(np.linspace(-2.33, 2.33, 7), abs=0.6)


def test_a_map_is_that_of_the_picture_above_it(page):
    for step, sign in ((1, -1), (7, 1)):
        heat = np.asarray(page.picture(f"The map of control 0, step {step}").convert("RGB"), float)
        orange = (heat[..., 0] - heat[..., 2]) * sign
        assert orange[:4].max() > 80 and np.abs(orange[8:]).max() < 30


def test_obedience_is_the_share_of_the_move_that_the_strip_shows(page):
    for control, share, use in ((0, 1.0, "edits"), (1, 0.2, "only measures")):
        values = lengths(page, f"An edit of control {control}", control)
        assert values[-1] - values[0] == pytest.approx(share * 2 * 1.88, abs=0.4)
        assert f"obedience {share:.2f}" in card(page, control)
        assert f">{use}<" in card(page, control)
    assert "The model is ready to try. Of its 3 controls, 2 can edit a picture, and 1" in page.text


def test_labels_are_set_against_the_controls_alone(page):
    assert "(AUROC 1.00)" in card(page, 1) and page.text.count("Follows the label") == 1


def test_good_reconstructions_do_not_make_a_model_ready(data, tmp_path):
    page = page_of(described(obeyed=(0.45, 0.45, 1)), data, tmp_path)
    assert int(re.search(r"(\d+)% of their pixel variance", page.text)[1]) > 70
    assert "The model measures, but edits little. Of its 3 controls, 1 can edit" in page.text
    assert page.command == "wherewhat.browse(model)"


def test_before_training_nothing_of_the_decoder_is_shown(data, tmp_path, monkeypatch):
    monkeypatch.setattr(suggestions, "Siglip", None)
    page = page_of(described(kimg=0), data, tmp_path, names=True)
    shown = {a["alt"].split(" control")[0] for tag, a in page.elements if tag == "img"}
    assert shown == {"", "A real picture along", "The map of"} and "samples" not in page.ids
    assert "The controls are found." in page.text and "bedience" not in page.text


@pytest.mark.parametrize("count", [0, 1, 9])
def test_no_pictures_or_very_few(data, tmp_path, count):
    page = page_of(described(), data.subset(range(count)) if count else None, tmp_path, names=True)
    assert page.cards == [0, 1, 2] and not re.search(r"\bnan\b", page.text)
    assert ("pictures are unchecked" in page.text) == (count == 0)


def test_examples_along_a_control_are_distinct_and_ordinary_in_the_others(data):
    examples = Examples.sample(described(), data, 300, seed=0)
    chosen = examples.along(0, 7, 2)
    assert len(set(chosen.ravel())) == 14
    assert np.square(examples.controls[chosen, 1:]).mean() < 0.6


class SeesBars:
    """Stands in for SigLIP. The first bar is a smile, and the second only a little like a hat."""

    def __init__(self, device):
        pass

    def pictures(self, images):
        first, second, third = toys.read_bars(images, GAINS).numpy().T[:3]
        return np.column_stack([-first, 0.03 * second, second, third])

    def phrases(self, texts):
        return np.array([["big smile" in t, "a hat" in t, 0, 0] for t in texts], float)


def test_only_a_sure_name_is_given_and_it_is_not_stored(data, tmp_path, monkeypatch):
    monkeypatch.setattr(suggestions, "Siglip", SeesBars)
    page = page_of(model := described(), data, tmp_path, names=True)
    assert "Control 0 smile" in page.text and "model-labelled" in card(page, 0)
    assert "← a big smile" in page.text
    assert "model-labelled" not in card(page, 1) + card(page, 2) and model.code_names == {}


@pytest.mark.parametrize("names", [{"mine": [0]}, {"smile": [2]}])
def test_the_users_names_stand(data, tmp_path, monkeypatch, names):
    monkeypatch.setattr(suggestions, "Siglip", SeesBars)
    model = described()
    model.code_names = names
    page = page_of(model, data, tmp_path, names=True)
    assert "model-labelled" not in page.text and model.code_names == names


def test_without_siglip_there_are_no_names(data, tmp_path, monkeypatch):
    def missing(device):
        raise MissingDependencyError("No network.")

    monkeypatch.setattr(suggestions, "Siglip", missing)
    assert page_of(described(), data, tmp_path, names=True).cards == [0, 1, 2]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "the whole of each picture. It scales that to 16 px, cutting"),
        ({"crop": "0.5", "fit": "pad", "background": "#000000"}, "with black"),
        ({"crop": "0.1,0.2,0.9,1"}, "from 10% to 90% across, and from 20% to 100% down"),
        ({"crop": "2,4,14,16"}, "from 2 px to 14 px across"),
        ({"crop": "subject:0.4"}, "subject, 40% of the shorter side (--crop subject:0.4)"),
    ],
)
def test_the_framing_is_stated(changes, words):
    model = described()
    model.preprocessing = wherewhat.open_dataset(tiny.pixels(2), 16, **changes).preprocessing
    model.provenance = Provenance(config={"photos": {"pose": "turning"}})
    assert words in framing_of(model) and "has no upright" in framing_of(model)


def test_training_writes_a_first_report_and_a_final_one(tmp_path, monkeypatch):
    resnet_or_skip()
    pages, write = [], Path.replace

    def keep(path, target):
        written = write(path, target)
        if Path(target).name == "report.html":
            pages.append(Page(Path(target)))
        return written

    monkeypatch.setattr(Path, "replace", keep)
    settings = tiny.PHOTOS | {"output.report": True}
    wherewhat.train(tiny.pixels(40, 3), tmp_path, "photos", resolution=16, set=settings)
    first, final = pages
    assert first.cards == final.cards == list(range(6))
    assert "Training comes next" in first.text and "An edit of" not in first.html
    assert "The model is not ready." in final.text and "An edit of" in final.html
    assert "upright" in first.text
