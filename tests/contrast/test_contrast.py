"""`contrast` as a user calls it."""

import json

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import wherewhat
from tests.contrast import toys
from tests.contrast.toys import SIZE, SPOT, STAIN
from wherewhat.errors import DataError, ModelError, SettingsError

COUNT = 400


@pytest.fixture
def codes():
    return np.random.default_rng(0).normal(size=(COUNT, 3))


@pytest.fixture
def contrast(tmp_path):
    def run(pictures, label, group=None, model=None, **columns):
        files = toys.saved(tmp_path, pictures, **columns)
        return wherewhat.contrast(
            model or toys.model(), label=label, group=group, page=False, **files
        )

    return run


def shortcuts(found):
    return {shortcut["kind"] for shortcut in found.shortcuts if shortcut["found"]}


def test_the_control_that_differs_comes_first(contrast, codes):
    sick = np.arange(COUNT) % 4 == 0
    codes[:, SPOT] -= 1.5 * sick
    pictures = toys.pixels(codes)
    found = contrast(pictures, "state", state=np.where(sick, "sick", "healthy"))
    first, *others = found.controls
    expected = roc_auc_score(sick, -toys.read_codes(pictures)[:, SPOT])
    assert (first["code"], first["higher_in"], first["found"]) == (SPOT, "healthy", True)
    assert first["auroc"] == pytest.approx(expected)
    assert 0.75 < first["interval"][0] < expected < first["interval"][1] < 0.95
    assert not any(other["found"] for other in others) and not shortcuts(found)
    assert found.finding.startswith(
        f"Control 0 tells healthy from sick, at an AUROC of {expected:.2f}"
    )
    assert found.values == {"healthy": 300, "sick": 100}


def test_a_label_that_nothing_shows(contrast, codes):
    found = contrast(toys.pixels(codes), "coin", coin=np.arange(COUNT) % 2)
    assert found.finding == "Found nothing: no control differs with coin by more than chance."
    assert (found.found, found.suspects) == (False, [])
    assert all(control["interval"][0] < 0.5 <= control["auroc"] for control in found.controls)


def test_a_stain_that_goes_with_the_slide_is_a_shortcut_and_no_finding(contrast, codes):
    slide = np.arange(COUNT) // 20
    sick = np.random.default_rng(1).random(COUNT) < 0.1 + 0.8 * (slide % 2)
    codes[:, STAIN] = codes[:, STAIN] / 3 + 2 * (slide % 2)
    codes[:, SPOT] += sick
    pictures = toys.pixels(codes)
    found = contrast(pictures, "sick", "slide", sick=sick.astype(int), slide=slide)
    by_code = {control["code"]: control for control in found.controls}
    spot = toys.read_codes(pictures)[:, SPOT]
    paired = (sick[:, None] > sick) & (slide[:, None] == slide)
    expected = ((np.sign(spot[:, None] - spot) + 1) / 2)[paired].mean()
    assert found.controls[0]["auroc_within_groups"] == pytest.approx(expected)
    assert by_code[STAIN]["auroc"] > by_code[SPOT]["auroc"]
    assert [control["code"] for control in found.controls if control["found"]] == [SPOT]
    assert shortcuts(found) == {"colour", "group"}
    assert "within each slide" in found.finding and "through colour alone" in found.finding


@pytest.mark.parametrize("planted", ["colour", "framing"])
def test_a_tint_or_a_corner_mark_is_reported_even_where_no_control_sees_it(
    contrast, codes, planted
):
    marked, pictures = np.arange(COUNT) % 2, toys.pixels(codes)
    if planted == "colour":
        pictures[marked == 1, ..., 2] += 6
    else:
        pictures[marked == 1, :1, -1:] = 255
    blind = wherewhat.wrap(encode=lambda images: toys.read(images)[:, :2], latent_dim=2)
    found = contrast(pictures, "kind", model=blind, kind=marked)
    assert planted in shortcuts(found) and found.found
    assert planted == "colour" or shortcuts(found) == {"framing"}
    assert (
        found.finding.startswith("No control differs")
        and f"{planted} alone (1.00)" in found.finding
    )


def test_several_values_are_each_set_against_the_rest(contrast, codes):
    kind = np.array(["plain", "spotted", "stained"], object)[np.arange(COUNT) % 3]
    codes[:, SPOT] += 2.5 * (kind == "spotted")
    codes[:, STAIN] -= 1.5 * (kind == "stained")
    kind[:3], kind[3:8] = "rare", ""
    pictures = toys.pixels(codes)
    found = contrast(pictures, "kind", kind=kind, other=np.arange(COUNT) % 2)
    spot, stain, size = found.controls
    assert (spot["code"], spot["higher_in"], stain["lower_in"]) == (SPOT, "spotted", "stained")
    expected = roc_auc_score(kind[8:] == "stained", -toys.read_codes(pictures)[8:, STAIN])
    assert stain["auroc"] == pytest.approx(expected) and not size["found"]
    assert found.count == COUNT - 8
    assert "5 picture(s) that have no kind" in found.notes[0] and "'rare' (3)" in found.notes[1]


def test_a_classifiers_score_is_a_label(contrast, codes):
    score = 1 / (1 + np.exp(2 * codes[:, SIZE] + np.random.default_rng(1).normal(size=COUNT) / 3))
    odd = codes[:, SIZE].argmax()
    score[odd] = 0.99
    pictures = toys.pixels(codes)
    found = contrast(pictures, "score", score=score)
    first = found.controls[0]
    size = toys.read_codes(pictures)[:, SIZE]
    expected = np.sign(size[:, None] - size)[score[:, None] > score].mean()
    assert (first["code"], first["higher_in"], found.values) == (SIZE, "low score", None)
    assert first["auroc"] == pytest.approx((1 - expected) / 2)
    assert (found.suspects[0]["index"], found.suspects[0]["label"]) == (odd, 0.99)


def test_swapped_labels_are_the_first_suspects_and_each_picture_is_encoded_once(contrast, codes):
    truth, seen = np.arange(COUNT) % 2, []
    codes[:, SPOT] = codes[:, SPOT] / 2 + 4 * truth - 2
    swapped = np.arange(COUNT) % 51 == 0

    def encode(images):
        seen.append(len(images))
        return toys.read(images)

    model = wherewhat.wrap(encode=encode, latent_dim=3)
    found = contrast(toys.pixels(codes), "kind", model=model, kind=truth ^ swapped)
    assert {one["index"] for one in found.suspects[:8]} == set(np.flatnonzero(swapped))
    assert all(one["label"] != one["expected"] for one in found.suspects[:8])
    doubts = [one["doubt"] for one in found.suspects]
    assert len(doubts) == 100 and doubts == sorted(doubts, reverse=True)
    assert COUNT <= sum(seen) < 1.1 * COUNT  # A wrapped encoder is also checked on a few.


@pytest.mark.parametrize(
    ("label", "group", "message"),
    [
        ("knid", None, "Did you mean 'kind'"),
        ("kind", "slid", "Unknown label 'slid'"),
        ("same", None, "only the value 'x'"),
        ("rare", None, r"two values with at least 10 pictures each.*'b' \(4\)"),
        ("dose", None, "of which 3 differ"),
        ("kind", "kind", "both 'kind'"),
        ("kind", "same", "Leave out --group"),
        (None, None, "--label"),
    ],
)
def test_a_column_that_cannot_be_used_is_explained_before_any_encoding(
    contrast, label, group, message
):
    rows = np.arange(40)
    model = wherewhat.wrap(encode=lambda _: pytest.fail("encoded"), latent_dim=3)
    columns = {"kind": rows % 2, "same": ["x"] * 40, "rare": np.where(rows < 4, "b", "a")}
    with pytest.raises((DataError, SettingsError), match=message):
        contrast(
            toys.pixels(np.zeros((40, 3))), label, group, model, dose=rows * (rows > 36), **columns
        )


def test_a_model_needs_an_encoder_and_data_needs_labels(codes):
    with pytest.raises(ModelError, match="needs an encoder"):
        wherewhat.contrast(wherewhat.wrap(toys.draw, latent_dim=3), toys.pixels(codes), "a")
    with pytest.raises(DataError, match="has no labels"):
        wherewhat.contrast(toys.model(), toys.pixels(codes), "a", page=False)


def test_the_command_writes_its_page_and_json(cli, codes, tmp_path):
    for row, picture in enumerate(toys.pixels(codes[:60])):
        folder = tmp_path / "cells" / ("sick" if codes[row, SPOT] > 0 else "well")
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / f"s{row % 3}_{row}.png")
    out, pattern = tmp_path / "page.html", "{state}/{slide}_{cell}.png"
    words = ["contrast", "tests.contrast.toys:model", tmp_path / "cells", "--label", "state"]
    words += ["--labels-from-path", pattern, "--group", "slide", "--out", out]
    printed = json.loads(cli(*words, "--json").stdout)
    first = printed["controls"][0]
    assert (first["code"], first["auroc"], first["auroc_within_groups"]) == (SPOT, 1, 1)
    assert (tmp_path / "cells" / printed["suspects"][0]["name"]).is_file()
    page = out.read_text(encoding="utf-8")
    assert printed["finding"] in page and str(tmp_path) not in page
    assert cli(*words).status == 2
    assert printed["finding"] in cli(*words, "--force").stdout


def test_only_controls_are_ranked_and_they_are_described(contrast, codes):
    kind, model = np.arange(COUNT) % 2, toys.model()
    codes[:, SPOT] += kind
    codes[:, SIZE] += 3 * kind
    model.control_count, model.descriptions = 2, ["the middle, darker", "everywhere, redder"]
    found = contrast(toys.pixels(codes), "kind", model=model, kind=kind)
    assert [control["code"] for control in found.controls] == [SPOT, STAIN]
    assert found.finding.startswith("Control 0 (the middle, darker) tells kind 1 from kind 0")
