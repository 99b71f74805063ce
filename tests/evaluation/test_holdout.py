"""Later commands know which pictures a run learned from."""

import numpy as np
import pytest
from sweeps.toys import TINY

import wherewhat
from wherewhat.evaluation.holdout import training_split

SETTINGS = TINY | {"output.report": False, "evaluation.distance": "pixel"}


@pytest.fixture
def source(tmp_path):
    shades = np.random.default_rng(0).integers(0, 3, (100, 1))
    images = np.random.default_rng(1).integers(0, 50, (100, 16, 16)) + 100 * shades[..., None]
    np.savez(path := tmp_path / "shades.npz", images=images.astype(np.uint8), factors=shades)
    return path


def test_evaluate_and_the_report_score_the_pictures_held_out(source, tmp_path):
    model = wherewhat.train(source, run := tmp_path / "run", set=SETTINGS, holdout=0.3)
    held = wherewhat.open_dataset(source).subset(np.loadtxt(run / "holdout.txt", dtype=int))
    result = wherewhat.evaluate(run, metrics="mig")
    assert (result.data["count"], result.data["fingerprint"]) == (30, held.fingerprint)
    codes = model.encode(held.images(range(30)))
    assert result.scores == pytest.approx(wherewhat.score_codes(codes, held.factors, "mig").scores)
    assert wherewhat.evaluate(run, source, "mig").data["count"] == 100
    page = wherewhat.report(run, distance="pixel").read_text(encoding="utf-8")
    assert "30 labelled pictures, held out from training" in page
    assert "A variational autoencoder trades" in page


def test_too_few_held_out_are_not_scored_alone(source, tmp_path, caplog):
    model = wherewhat.train(source, tmp_path / "run", set=SETTINGS, holdout=0.05)
    assert wherewhat.evaluate(model, metrics="mig").data["count"] == 100
    assert "the 5 held out are too few" in caplog.text


def test_a_run_remembers_its_part_of_a_data_set(source, tmp_path, caplog):
    whole, rows = wherewhat.open_dataset(source), [*range(90, 50, -1), 3]
    wherewhat.train(whole.subset(rows), run := tmp_path / "run", set=SETTINGS, kimg=0.08)
    resumed = wherewhat.train(source, run, resume=True, kimg=0.16)
    unbroken = wherewhat.train(whole.subset(rows), tmp_path / "unbroken", set=SETTINGS)
    assert resumed.fingerprint == unbroken.fingerprint
    seen, unseen = training_split(wherewhat.load(run), whole)
    assert (seen.tolist(), set(unseen)) == (rows, set(range(100)) - set(rows))
    assert not wherewhat.evaluate(run, distance="pixel", points=3, draws=1, samples=10).data
    assert "41 pictures of a larger set" in caplog.text
