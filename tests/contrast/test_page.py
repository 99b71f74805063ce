"""The page of `contrast`: its pictures, and how it looks in a browser."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

import wherewhat
from tests.contrast import toys
from tests.reporting.test_browser import browser, cut_off, visit  # noqa: F401

MARKUP = "<img src=x onerror=alert(1)> 笑顔"
LONG = "a_rather_long_name_of_a_class_" * 3


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("contrast"), np.arange(120)
    codes = np.random.default_rng(0).normal(size=(120, 3)) / 2
    codes[:, toys.SPOT] -= 4 * (rows % 2) - 2
    kinds = np.where((rows % 2 == 1) ^ (rows == 7), LONG, MARKUP)
    files = toys.saved(folder, toys.pixels(codes), **{"<b>kind": kinds, "<i>site": rows // 10})
    model = toys.model()
    model.code_names = {MARKUP: [toys.SPOT]}
    return wherewhat.contrast(
        model, label="<b>kind", group="<i>site", out=folder / "page.html", **files
    )


def pictures_in(html):
    for content in re.findall(r'src="data:image/\w+;base64,([^"]+)"', html):
        yield np.asarray(Image.open(io.BytesIO(base64.b64decode(content))).convert("RGB"), float)


def test_each_side_shows_its_own_pictures_their_maps_and_edits_both_ways(found):
    card = found.path.read_text(encoding="utf-8").split("<article")[1].split("</article>")[0]
    _, lower, higher = card.split("<h4>")
    assert LONG in lower.partition("</h4>")[0]
    for side, sign in ((lower, -1), (higher, 1)):
        *examples, real, lowered, unchanged, raised = pictures_in(side)
        spots = toys.read_codes(np.stack([*examples[::2], real, lowered, unchanged, raised]))[:, 0]
        assert (sign * spots[:6] > 0.5).all() and (np.diff(spots[:6]) >= 0).all()
        assert spots[7] < -2 and spots[9] > 2 and spots[8] == pytest.approx(spots[6], abs=0.1)
        # Orange where the control is raised, and blue where it is lowered.
        assert all(sign * (heat[7, 7, 0] - heat[7, 7, 2]) > 20 for heat in examples[1::2])


@pytest.mark.parametrize("width", [1280, 375])
def test_it_fits_and_names_stay_text(found, visit, width):  # noqa: F811
    page = visit(found.path, width)
    assert page.inner_text("#finding") == found.finding and MARKUP in found.finding
    assert page.inner_text("h1") == "What differs with <b>kind?"
    page.focus("#suspects summary")
    page.keyboard.press("Enter")
    assert page.inner_text("#suspects pre").splitlines()[0] == "picture 7"
    assert cut_off(page) == []
