"""What `train` writes, and what it refuses."""

import json
import pkgutil
import subprocess
import sys
import tomllib

import numpy as np
import pytest
import tiny
import torch

import wherewhat
from wherewhat.errors import MissingDependencyError
from wherewhat.training.feed import Feed
from wherewhat.training.folder import RunFolder
from wherewhat.training.trainer import Trainer


def log_of(run):
    return [json.loads(line) for line in (run / "log.jsonl").read_text().splitlines()]


def test_a_run_folder_holds_everything(train, run):
    outcome = train("--json", "--set", "output.tensorboard=true", "--set", "output.log_seconds=0")
    assert json.loads(outcome.stdout)["kimg"] == 0.032
    assert [record["step"] for record in log_of(run)] == [1, 2, 3, 4]
    assert {"loss/generator", "loss/codes", "loss/r1", "images_per_second"} <= set(log_of(run)[0])
    assert ["loss/reconstruction" in record for record in log_of(run)] == [False, False, True, True]
    assert len(list((run / "progress").glob("*.png"))) == 2
    assert next((run / "tensorboard").iterdir()).stat().st_size > 500
    model = wherewhat.load(run)
    assert (model.latent_dim, model.channels, model.run_folder) == (6, 3, run)
    assert model.typical_distance["pixel"] == pytest.approx(1 / 6, rel=0.05)


def test_the_config_of_a_timed_run_repeats_it(cli, train, run, source, tmp_path):
    train("--minutes", 0.004, "--seed", 5)
    training = tomllib.loads((run / "config.toml").read_text())["training"]
    assert "minutes" not in training
    assert training["kimg"] == log_of(run)[-1]["kimg"]
    assert log_of(run)[-1]["seconds"] >= 0.24
    cli("train", source, "--out", tmp_path / "again", "--preset", run / "config.toml")
    assert wherewhat.load(tmp_path / "again").fingerprint == wherewhat.load(run).fingerprint


def test_labels_do_not_change_the_weights(train, tmp_path):
    fingerprints = set()
    for seed in (0, 1):
        labels = np.random.default_rng(seed).integers(0, 3, (20, 5))
        np.savez(path := tmp_path / f"{seed}.npz", imgs=tiny.pixels(), latents_classes=labels)
        assert wherewhat.open_dataset(path).factors is not None
        train(data=path, out=tmp_path / str(seed))
        fingerprints.add(wherewhat.load(tmp_path / str(seed)).fingerprint)
    assert len(fingerprints) == 1


def test_held_out_pictures_never_reach_training(train, run, monkeypatch):
    shown, images = [], Feed.images
    monkeypatch.setattr(Feed, "images", lambda *given: shown.append(images(*given)) or shown[-1])
    train("--holdout", 0.25)
    held = {int(line) for line in (run / "holdout.txt").read_text().split()}
    everything = wherewhat.open_dataset(tiny.pixels()).images(range(20)) * 2 - 1
    nearest = torch.cdist(torch.cat(shown).flatten(1), everything.flatten(1)).argmin(1)
    assert len(held) == 5
    assert set(nearest.tolist()) == set(range(20)) - held


@pytest.mark.parametrize("start", ["", "model.safetensors"])
def test_fine_tuning_starts_from_the_model_and_takes_its_settings(cli, train, run, tmp_path, start):
    train()
    np.save(grey := tmp_path / "grey.npy", tiny.pixels(channels=1, seed=1))
    tuned = tmp_path / "tuned"
    flags = ("--init-from", run / start, "--seed", 9, "--set", "training.learning_rate=1e-5")
    assert cli("train", grey, "--out", tuned, *flags).status == 0
    before, after = (RunFolder(path).read_checkpoint().tensors for path in (run, tuned))
    for name in ("average.generator.const", "helpers.discriminator.layers.0.weight"):
        assert 0 < (before[name] - after[name]).abs().max() < 1e-2
    assert cli("train", grey, "--out", tuned, "--resume", "--kimg", 0.04).status == 0

    other = cli("train", grey, "--out", tmp_path / "x", "--init-from", run, "--preset", "quick")
    assert other.status == 2
    assert "differs from these settings" in other.stderr


def test_nothing_is_overwritten_without_force(train, run):
    train()
    (run / "notes.txt").write_text("mine")
    before = wherewhat.load(run).fingerprint
    for flags in (["--seed", 1], ["--force", "--init-from", run]):
        assert train(*flags).status == 2
    assert train("--force", data=run / "no-such-pictures").status == 2
    assert wherewhat.load(run).fingerprint == before
    assert train("--seed", 1, "--force").status == 0
    assert wherewhat.load(run).fingerprint != before
    assert (run / "notes.txt").read_text() == "mine"


def test_two_runs_cannot_share_a_folder(train, run):
    with RunFolder(run).locked():
        outcome = train("--resume")
    assert outcome.status == 2
    assert "Another run is writing" in outcome.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set", "loss.p_vra=1"], "Did you mean 'loss.p_var'"),
        (["--set", "mirror=true"], "Did you mean 'data.mirror'"),
        (["--method", "infogam"], "Did you mean 'infogan'"),
        (["--preset", "quik"], "Did you mean 'quick'"),
        (["--device", "gpu"], "Unknown device"),
        (["--kimg", 1, "--minutes", 1], "not both"),
        (["--kimg", -1], "greater than 0"),
        (["--minutes", "nan"], "finite"),
        (["--holdout", 1], "less than 1"),
        (["--holdout", 0.99], "none to train on"),
        (["--preset", "quick", "--resolution", 100], "96, 112"),
        (["--preset", "dsprites", "--resolution", 32], "64 px"),
        (["--set", "training.batch=6"], "multiple of 4"),
        (["--devices", 3], "multiple of 12"),
        (["--set", "evaluation.patience=2"], "every_kimg"),
        (["--set", "evaluation.every_kimg=1", "--set", "evaluation.metrics=tlp"], "'tpl'"),
    ],
)
def test_wrong_settings_are_refused_before_any_work(train, run, flags, message):
    outcome = train(*flags)
    assert outcome.status == 2
    assert message in outcome.stderr
    assert len(outcome.stderr.splitlines()) == 1
    assert not run.exists()


@pytest.mark.parametrize(
    ("method", "preset", "idle"),
    [(None, "quick", "loss.p_var"), ("infogan", "quick-gan", "loss.p_var, dials.kl_weight")],
)
def test_the_method_picks_the_preset_and_idle_settings_are_named(run, caplog, method, preset, idle):
    settings = {"loss.p_var": 2, "dials.kl_weight": 0.1, "loss.r1_gamma": 1, "output.report": False}
    settings["evaluation.distance"] = "pixel"
    model = wherewhat.train(tiny.pixels(), run, method=method, kimg=0.03, set=settings)
    assert model.provenance.config["description"] == wherewhat.presets(preset)["description"]
    assert f"The method {method or 'dials'} does not use {idle}." in caplog.messages


def test_running_out_of_memory_names_the_setting(train, monkeypatch):
    monkeypatch.setattr(Trainer, "step", lambda self: torch.empty(2**60, dtype=torch.uint8))
    outcome = train()
    assert outcome.status == 2
    assert "runtime.micro_batch=4" in outcome.stderr


def test_training_stops_when_image_quality_no_longer_improves(train, run, monkeypatch):
    class Result:
        values = iter([9.0, 5.0, 6.0, 4.0, 4.5, 4.0, 1.0])

        def __init__(self, *_, **__):
            self.scores = {"fd": next(self.values)}

    monkeypatch.setattr("wherewhat.evaluation.run.evaluate_model", Result)
    train("--kimg", 1, "--set", "evaluation.every_kimg=0.016", "--set", "evaluation.patience=2")
    assert [record["step"] for record in log_of(run) if "score/fd" in record] == [0, 2, 4, 6, 8, 10]
    assert wherewhat.load(run / "best.safetensors").provenance.kimg == 0.048
    assert tomllib.loads((run / "config.toml").read_text())["training"]["kimg"] == 0.08


def test_evaluating_during_training_leaves_the_weights_as_they_were(train, run, tmp_path):
    train("--set", "evaluation.every_kimg=0.03", "--set", "evaluation.metrics=tpl")
    train(out=tmp_path / "plain")
    assert [record["step"] for record in log_of(run) if "score/tpl" in record] == [0, 4]
    assert wherewhat.load(run).fingerprint == wherewhat.load(tmp_path / "plain").fingerprint


def test_python_trains_on_an_open_dataset_of_another_size(tmp_path):
    data = wherewhat.open_dataset(tiny.pixels(channels=1).repeat(2, 1).repeat(2, 2))
    model = wherewhat.train(data, tmp_path / "run", "quick-gan", set=tiny.SETTINGS)
    assert model.generate(torch.zeros(2, 6)).shape == (2, 1, 16, 16)
    assert model.fingerprint == wherewhat.load(tmp_path / "run").fingerprint


def test_the_demo_needs_no_feature_weights(cli, tmp_path, monkeypatch):
    def unavailable(*_, **__):
        raise MissingDependencyError("No network.")

    monkeypatch.setattr("wherewhat.features.weights.WeightFile.fetch", unavailable)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs/demo").mkdir(parents=True)
    outcome = cli("demo", "--minutes", 0.005)
    assert outcome.status == 0
    assert str(tmp_path / "runs/demo-2/report.html") in outcome.stdout
    assert "pixel" in outcome.stderr
    assert "<html" in (tmp_path / "runs/demo-2/report.html").read_text(encoding="utf-8")


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "wherewhat", "train", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not {"torch", "numpy"} & imported


def test_python_trains_from_a_settings_object_or_a_mapping(preset, tmp_path):
    given = {
        "file": preset,
        "object": tiny.config(),
        "mapping": wherewhat.presets(preset)["settings"],
    }
    models = [wherewhat.train(tiny.pixels(), tmp_path / k, v, seed=3) for k, v in given.items()]
    assert len({model.fingerprint for model in models}) == 1
    assert models[1].provenance.seed == 3


def test_no_public_name_is_also_a_module():
    assert not {module.name for module in pkgutil.iter_modules(wherewhat.__path__)} & {
        *wherewhat.__all__
    }
