"""Scores count a model's controls, and not the codes that only carry detail."""

import csv

import numpy as np
import pytest
import tiny
from metrics.toys import dinov2_or_skip, directions, draw_weave, linear, read_weave, weave_pictures

import wherewhat
from wherewhat.visualization import examples

CHEAP = {"distance": "pixel", "points": 3, "draws": 1, "samples": 10}


@pytest.fixture(scope="module")
def model():
    return tiny.untrained_photos()


@pytest.fixture(scope="module")
def labelled(model, tmp_path_factory):
    """A file whose two labels are the signs of control 1 and of detail code 7, and its codes."""
    pixels = tiny.pixels(40)
    codes = model.encode(wherewhat.open_dataset(pixels).images(range(40))).numpy()
    factors = (codes > np.median(codes, axis=0))[:, [1, 7]].astype(int)
    np.savez(path := tmp_path_factory.mktemp("data") / "d.npz", images=pixels, factors=factors)
    return path, codes, factors


def test_supervised_scores_and_the_label_table(model, labelled):
    path, codes, factors = labelled
    found = wherewhat.evaluate(model, path, "mig,tad")
    controls, every = (wherewhat.score_codes(c, factors, "mig,tad") for c in (codes[:, :6], codes))
    assert found.scores == pytest.approx(controls.scores)
    assert [best.code for best in every.labels] == [1, 7]
    assert found.labels[0].code == 1 and found.labels[1].code < 6


def test_tpl_traverses_the_controls_alone():
    patterns = directions(1, 0.5, 1, 1)
    toy = linear(patterns)
    toy.control_count = 2
    found = wherewhat.tpl(toy, "pixel", points=5, draws=1)
    # Four steps of 2 along a straight line.
    expected = 4 * (2 * patterns[:2]).square().mean((1, 2, 3))
    np.testing.assert_allclose(found.per_code, expected, rtol=1e-3)
    assert found.total == pytest.approx(float(expected.sum()), rel=1e-3)


def test_obedience_is_a_default_for_a_model_with_detail_codes_alone(model):
    dinov2_or_skip()
    plain = wherewhat.wrap(model.generate, model.encode, 8, name="plain")
    data = tiny.pixels(4)
    found = wherewhat.evaluate(model, data, **CHEAP)
    assert len(found.metrics["obedience"].details["per_control"]) == 6
    assert len(found.metrics["tpl"].details["per_code"]) == 6
    assert "obedience" not in wherewhat.evaluate(plain, data, **CHEAP).scores
    ours, other = wherewhat.compare([model, plain], data, **CHEAP).rows
    assert ours.mean["obedience"] == pytest.approx(found.scores["obedience"])
    assert "obedience" not in other.mean


def test_rank_by_obedience_prefers_the_decoder_that_shows_the_whole_move():
    models = [
        wherewhat.wrap(lambda c, s=share: draw_weave(s * c), read_weave, 3, name=str(share))
        for share in (0.3, 0.9, 0.6)
    ]
    found = wherewhat.rank(models, weave_pictures(20), by="obedience")
    assert [one.model for one in found.ranking] == ["0.9", "0.6", "0.3"]
    shares = [one.scores["obedience"] for one in found.ranking]
    assert shares == pytest.approx([0.9, 0.6, 0.3], abs=0.01)


def test_a_table_of_codes_scores_as_its_model_does(model, labelled, tmp_path):
    path, codes, _ = labelled
    table, labels = tmp_path / "codes.csv", tmp_path / "labels.csv"
    written = wherewhat.encode(model, path, table, factors_out=labels)
    np.testing.assert_allclose(written, codes, atol=1e-5)
    header = next(csv.reader(table.read_text().splitlines()))
    assert header[-3:] == ["code_5", "detail_code_6", "detail_code_7"]
    expected = wherewhat.evaluate(model, path, "tad").scores
    assert wherewhat.score(table, labels, "tad").scores == pytest.approx(expected)


def test_only_encode_with_fast_takes_the_less_exact_encoder(model, labelled, monkeypatch):
    shifted = wherewhat.wrap(encode=lambda images: model.encode(images) + 1, latent_dim=8)
    calibrated = []
    monkeypatch.setattr(model, "accelerated", lambda some: calibrated.append(len(some)) or shifted)
    path, codes, _ = labelled
    wherewhat.encode(model, path, fast=True)  # So few pictures are not worth it.
    monkeypatch.setattr(examples, "_MOST_ENCODED_EXACTLY", 0)
    wherewhat.encode(model, path)
    wherewhat.evaluate(model, path, "mig")
    assert not calibrated
    np.testing.assert_allclose(wherewhat.encode(model, path, fast=True), codes + 1, atol=1e-5)
    assert calibrated == [24]
