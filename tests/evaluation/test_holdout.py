"""Later commands know which pictures a run learned from."""

import numpy as np
import pytest
from sweeps.toys import TINY

import wherewhat
from wherewhat.data.holdout import training_split
from wherewhat.selection.scored_rows import comparable_rows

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


def held_out_mig(run, source):
    """The score of the rows in the run's holdout.txt, computed apart from `rank` and `compare`."""
    held = wherewhat.open_dataset(source).subset(np.loadtxt(run / "holdout.txt", dtype=int))
    codes = wherewhat.load(run).encode(held.images(range(len(held))))
    return wherewhat.score_codes(codes, held.factors, "mig").scores["mig"]


def test_rank_and_compare_score_each_run_on_its_holdout(source, tmp_path):
    runs = [tmp_path / "a", tmp_path / "b"]
    for seed, run in enumerate(runs):
        wherewhat.train(source, run, set=SETTINGS, holdout=0.3, seed=seed)
    expected = pytest.approx({str(run): held_out_mig(run, source) for run in runs})
    for data in (source, None):
        ranked = wherewhat.rank(runs, data, by="mig")
        assert {one.model: one.scores["mig"] for one in ranked.ranking} == expected
        assert ranked.settings["held_out"] == 30
    table = wherewhat.compare(runs, source, metrics="mig")
    assert {row.name: row.mean["mig"] for row in table.rows} == expected
    assert "each run's own 30 held-out pictures" in table.protocol[0]
    assert "Trained on" not in " ".join(table.protocol)


def test_options_choose_among_the_pictures_held_out(source, tmp_path):
    wherewhat.train(source, run := tmp_path / "run", set=SETTINGS, holdout=0.5)
    data = wherewhat.open_dataset(source)
    wanted = (data.factors[np.loadtxt(run / "holdout.txt", dtype=int), 0] > 0).sum()
    table = wherewhat.compare([run], source, metrics="mig", where=f"{data.factor_names[0]}>0")
    assert f"Scored on {wanted} held-out pictures" in table.protocol[0]


def test_all_models_are_scored_on_as_many_pictures():
    small, large, other = np.arange(5), np.arange(8), np.arange(20, 30)
    assert comparable_rows({"a": None}) == {}
    nested = comparable_rows({"a": large, "b": small, "wrapped": None})
    assert [rows.tolist() for rows in nested.values()] == [small.tolist()] * 3
    apart = comparable_rows({"a": other, "b": small, "wrapped": None})
    assert apart["b"].tolist() == small.tolist()
    assert len(apart["a"]) == 5 and set(apart["a"]) < set(other)
    assert apart["wrapped"].tolist() == apart["a"].tolist()
