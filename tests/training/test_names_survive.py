"""No way of training on, or over, a model loses its names and taught controls."""

from types import SimpleNamespace

import pytest
import tiny

import wherewhat
from wherewhat.model.controls import Control
from wherewhat.registry import method_named

CONTROL = Control(codes=[0, 1], groups=([0.0, 0.0], [1.0, 2.0]))


def train(out, **options):
    return wherewhat.train(
        tiny.pixels(), out, set=tiny.SETTINGS | options.pop("set", {}), **options
    )


def name_and_teach(path, name):
    model = wherewhat.load(path)
    model.code_names = {**model.code_names, name: [1]}
    model.controls = {**model.controls, f"{name}-taught": CONTROL}
    model.save(model.path)
    return model.fingerprint


def names_in(folder):
    """For each model that has names, by its fingerprint."""
    models = map(wherewhat.load, folder.glob("*.safetensors"))
    return {m.fingerprint: {*m.code_names, *m.controls} for m in models if m.code_names}


def test_names_outlive_every_resume(run):
    train(run, kimg=0.008)
    for kimg, name in ((0.016, "first"), (0.024, "second")):
        name_and_teach(run, name)
        model = train(run, kimg=kimg, resume=True)
    assert names_in(run) == {
        model.fingerprint: {"first", "first-taught", "second", "second-taught"}
    }
    assert model.controls["first-taught"] == CONTROL


def test_a_method_whose_codes_change_keeps_every_named_model(run, monkeypatch):
    shifts = iter(range(1, 9))

    def finish(networks, *_):
        next(networks.parameters()).add_(next(shifts))

    monkeypatch.setattr(method_named("ps-sc"), "keeps_codes", False)
    monkeypatch.setattr(method_named("ps-sc"), "finish", finish)
    train(run)
    expected = {}
    for name in ("first", "second"):  # Both at one kimg, since no step is left.
        expected[name_and_teach(run, name)] = {name, f"{name}-taught"}
        train(run, resume=True)
    assert names_in(run) == expected and len(expected) == 2


def test_fine_tuning_takes_the_names_along(run, tmp_path):
    train(run)
    name_and_teach(run, "first")
    tuned = train(tmp_path / "tuned", init_from=run, kimg=0.008)
    assert (tuned.code_names, tuned.controls) == ({"first": [1]}, {"first-taught": CONTROL})
    wherewhat.name(tmp_path / "tuned", remove="first")
    assert train(tmp_path / "tuned", resume=True, kimg=0.016).code_names == {}


def test_force_keeps_the_named_models_of_the_run_that_it_replaces(run, caplog):
    expected = {}
    for seed, name in enumerate(("first", "second")):
        train(run, seed=seed, force=True)
        expected[name_and_teach(run, name)] = {name, f"{name}-taught"}
    assert train(run, seed=2, force=True).code_names == {}
    assert names_in(run) == expected and "named-at-0.032-kimg-2.safetensors" in caplog.text


def test_a_better_best_model_keeps_its_own_names_and_gets_the_runs(run, monkeypatch):
    falling = (SimpleNamespace(scores={"fd": 1 / n}) for n in range(1, 99))
    monkeypatch.setattr("wherewhat.evaluation.run.evaluate_model", lambda *_, **__: next(falling))
    watched = {"evaluation.every_kimg": 0.016}
    train(run, set=watched)
    name_and_teach(run / "best.safetensors", "own")
    name_and_teach(run, "run")
    train(run, set=watched, resume=True, kimg=0.048)
    best = wherewhat.load(run / "best.safetensors")
    assert best.provenance.kimg == 0.048
    assert {*best.code_names, *best.controls} == {"own", "own-taught", "run", "run-taught"}


@pytest.mark.parametrize("is_named", [True, False])
def test_saving_over_a_named_model_keeps_it(run, tmp_path, is_named):
    model, path = train(run), tmp_path / "aligned.safetensors"
    wherewhat.align(model, "pixel", out=path, draws=4)
    expected = {name_and_teach(path, "old"): {"old", "old-taught"}} if is_named else {}
    wherewhat.align(model, "pixel", out=path, draws=4, seed=1, force=True)
    assert names_in(tmp_path) == expected
    assert len(list(tmp_path.glob("*.safetensors"))) == 1 + is_named
