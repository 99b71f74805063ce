"""A metric from one file outside the package, with every command that takes one."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch
from sweeps.toys import TINY, write_sweep

import wherewhat
from examples import own_metrics
from wherewhat.errors import DataError, ModelError, SettingsError
from wherewhat.metrics import Measurement, Metric, catalogue

ROUND_TRIP, LINEARITY = "examples.own_metrics:ROUND_TRIP", "examples.own_metrics:LINEARITY"
CHEAP = {"distance": "pixel", "points": 3, "draws": 1}
SHADES = np.arange(40) % 4


@pytest.fixture(autouse=True)
def _own_catalogue(monkeypatch):
    monkeypatch.setattr(catalogue, "_registered", {})


def shade(offset=0.0, encodes=True):
    """One code, the shade of the picture. The encoder reads it `offset` too high."""
    return wherewhat.wrap(
        lambda codes: (0.5 + codes / 10)[..., None, None].expand(-1, 1, 8, 8),
        (lambda images: (images.mean((2, 3)) - 0.5) * 10 + offset) if encodes else None,
        latent_dim=1,
    )


@pytest.fixture
def labelled(tmp_path):
    images = np.broadcast_to((SHADES**2 * 20).astype(np.uint8)[:, None, None], (40, 8, 8))
    np.savez(path := tmp_path / "shades.npz", images=images, factors=SHADES[:, None])
    return path


def test_the_example_evaluates_by_address_and_then_by_name(labelled):
    assert len(Path(own_metrics.__file__).read_text(encoding="utf-8").splitlines()) < 60
    scores = wherewhat.evaluate(shade(0.5), labelled, f"{ROUND_TRIP},{LINEARITY}").scores
    expected = {"round_trip": 0.25, "linearity": np.corrcoef(SHADES, SHADES**2)[0, 1] ** 2}
    assert scores == pytest.approx(expected, abs=1e-4)
    assert wherewhat.evaluate(shade(2), metrics="round_trip").scores["round_trip"] == pytest.approx(
        4
    )


def test_its_needs_decide_where_it_runs():
    with pytest.raises(ModelError, match="round_trip needs an encoder"):
        wherewhat.evaluate(shade(encodes=False), metrics=ROUND_TRIP)
    with pytest.raises(DataError, match="linearity needs data with factor labels"):
        wherewhat.evaluate(shade(), metrics=LINEARITY)
    result = wherewhat.evaluate(shade(1), samples=10, **CHEAP)
    assert result.scores["round_trip"] == pytest.approx(1)
    assert "factor labels" in result.skipped["linearity"]


def test_score_runs_one_that_needs_only_codes(cli, tmp_path):
    np.save(codes := tmp_path / "codes.npy", SHADES * -3.0)
    np.save(factors := tmp_path / "factors.npy", SHADES)
    printed = cli("score", codes, factors, "--metrics", LINEARITY, "--json").stdout
    assert json.loads(printed)["scores"] == {"linearity": pytest.approx(1)}
    assert "needs a model" in cli("score", codes, factors, "--metrics", ROUND_TRIP).stderr


def test_rank_goes_by_it_in_its_own_direction(labelled):
    models = [shade(1), shade(0), shade(2)]
    result = wherewhat.rank(models, by=ROUND_TRIP, **CHEAP)
    assert (result.by, [one.model[-1] for one in result.ranking]) == ("round_trip", list("102"))
    wherewhat.register_metric(Metric("miss", ("generator", "encoder"), own_metrics.round_trip))
    assert wherewhat.rank(models, by="miss", **CHEAP).best == "model 2"
    (only,) = wherewhat.rank([shade()], labelled, by=LINEARITY, samples=10, **CHEAP).ranking
    assert only.scores["linearity"] == pytest.approx(45 / 49)


def test_the_report_shows_it(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEREWHAT_METRICS", f"{ROUND_TRIP},{LINEARITY}")
    page = wherewhat.report(shade(0.5), out=tmp_path / "r.html", distance="pixel").read_text(
        "utf-8"
    )
    assert "<span>round_trip</span><strong>0.250</strong><small>lower when" in page
    assert "linearity was left out: it needs data with factor labels" in page


def test_training_logs_it_and_stores_only_its_name(labelled, tmp_path):
    watched = {"evaluation.every_kimg": 0.08, "evaluation.metrics": [ROUND_TRIP]}
    quiet = {"output.report": False, "evaluation.distance": "pixel"}
    wherewhat.train(labelled, run := tmp_path / "run", set=TINY | watched | quiet)
    records = map(json.loads, (run / "log.jsonl").read_text().splitlines())
    logged = [record["score/round_trip"] for record in records if "score/round_trip" in record]
    assert len(logged) == 3
    assert logged[-1] == wherewhat.evaluate(run, metrics="round_trip").scores["round_trip"]
    config = run / "config.toml"
    assert tomllib.loads(config.read_text())["evaluation"]["metrics"] == ["round_trip"]
    catalogue._registered.clear()
    config.write_text(config.read_text().replace('"round_trip"', f'"{ROUND_TRIP}"'))
    with pytest.raises(SettingsError, match=r"Unknown metric.*WHEREWHAT_METRICS"):
        wherewhat.train(labelled, run, resume=True)
    assert not catalogue._registered


def test_a_sweep_s_workers_find_it(tmp_path):
    wherewhat.register_metric(own_metrics.ROUND_TRIP)
    file = write_sweep(tmp_path, evaluate={"metrics": ["round_trip", LINEARITY]})
    (row,) = wherewhat.sweep(file, out := tmp_path / "out", workers=1).runs
    here = wherewhat.evaluate(row["model"], metrics="round_trip,linearity").scores
    assert {name: row["scores"][name] for name in here} == pytest.approx(here)
    assert "<th>round_trip</th>" in (out / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("examples.own_metrics:absent", "Cannot import the metric"),
        ("examples.own_metrics:linearity", "is not a metric"),
        (Metric("tpl", (), len), "cannot be called"),
        (Metric("own", ("lables",), len), "Did you mean 'labels'"),
        (Metric("own", (), lambda job: torch.nan), "finite numbers"),
        (Metric("own", (), lambda job: torch.ones(2)), "finite numbers"),
        (Metric("own", (), lambda job: Measurement({"mig": 1})), "a score called 'own'"),
        (Metric("own", "encoder", lambda job: job.labelled), r"job\.labelled, which its needs"),
    ],
)
def test_a_faulty_metric_is_explained(spec, message):
    with pytest.raises(SettingsError, match=message):
        wherewhat.evaluate(shade(), metrics=wherewhat.register_metric(spec))
