"""Nothing is lost: stops, crashes, damage and full disks."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import wherewhat
from wherewhat.training.folder import RunFolder
from wherewhat.training.trainer import Trainer

EVERY_STEP = ("--set", "output.checkpoint_seconds=0", "--set", "output.log_seconds=0")


@pytest.fixture
def assert_as_unbroken(train, run, tmp_path):
    def check(kimg, *flags):
        train("--kimg", kimg, *flags, out=tmp_path / "unbroken")
        found, wanted = (RunFolder(path).read_checkpoint() for path in (run, tmp_path / "unbroken"))
        assert found.steps == wanted.steps
        torch.testing.assert_close(found.tensors, wanted.tensors, rtol=0, atol=0)
        assert wherewhat.load(run).fingerprint == wherewhat.load(tmp_path / "unbroken").fingerprint

    return check


def before_step(monkeypatch, number, action):
    step = Trainer.step

    def watched(trainer):
        if trainer.steps + 1 == number:
            action(trainer)
        return step(trainer)

    monkeypatch.setattr(Trainer, "step", watched)


@pytest.mark.parametrize(
    "flags",
    [
        ("--set", "data.mirror=true", "--holdout", 0.1),
        ("--method", "infogan", "--set", "runtime.micro_batch=4", "--set", "training.beta1=0.5"),
        ("--method", "gan"),
    ],
)
def test_resuming_gives_exactly_the_weights_of_an_unbroken_run(
    cli, train, source, run, assert_as_unbroken, flags
):
    assert "Nothing was saved yet" in train("--resume", "--kimg", 0.008, *flags).stderr
    train("--resume", "--kimg", 0.024, *flags)
    cli("train", source, "--out", run, "--resume", "--kimg", 0.056)
    assert_as_unbroken(0.056, *flags)


def test_minutes_are_a_total(train, run):
    train("--minutes", 0.002)
    steps = RunFolder(run).read_checkpoint().steps
    assert train("--minutes", 0.002, "--resume").status == 0
    assert RunFolder(run).read_checkpoint().steps == steps


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_saves_first(train, run, monkeypatch, assert_as_unbroken, sent, status):
    with monkeypatch.context() as patch:
        before_step(patch, 3, lambda _: signal.raise_signal(sent))
        outcome = train()
    assert outcome.status == status
    assert "--resume" in outcome.stderr
    assert RunFolder(run).read_checkpoint().steps == 3
    train("--resume")
    assert_as_unbroken(0.032)


def test_a_killed_run_resumes(train, source, preset, run, assert_as_unbroken):
    flags = ["train", source, "--out", run, "--preset", preset, "--kimg", "1000", *EVERY_STEP]
    with subprocess.Popen([sys.executable, "-m", "wherewhat", *flags]) as process:
        while len(RunFolder(run).checkpoint_files()) < 2 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    with (run / "log.jsonl").open("a") as log:
        log.write('{"step": 9, "ki')
    steps = RunFolder(run).read_checkpoint().steps + 2
    assert train("--resume", "--kimg", steps * 0.008, *EVERY_STEP).status == 0
    logged = [json.loads(line)["step"] for line in (run / "log.jsonl").read_text().splitlines()]
    assert logged == list(range(1, steps + 1))
    assert not list(run.rglob("*.partial"))
    assert_as_unbroken(steps * 0.008)


def test_a_full_disk_keeps_the_last_checkpoint(train, run, monkeypatch, assert_as_unbroken):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        before_step(patch, 3, lambda _: patch.setattr(Path, "write_bytes", write_half))
        outcome = train(*EVERY_STEP)
    assert outcome.status == 2
    assert "No space left" in outcome.stderr
    assert wherewhat.load(run).provenance.kimg == 0.016
    train("--resume")
    assert_as_unbroken(0.032)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: b"",
        lambda content: b"something else entirely",
    ],
)
def test_a_damaged_checkpoint_falls_back(train, run, assert_as_unbroken, damage):
    train(*EVERY_STEP)
    newest, older = RunFolder(run).checkpoint_files()
    newest.write_bytes(damage(newest.read_bytes()))
    outcome = train("--resume", "--kimg", 0.048)
    assert f"{newest.name} is damaged" in outcome.stderr
    assert older.name in outcome.stderr
    assert_as_unbroken(0.048)


def test_without_a_whole_checkpoint_the_model_is_left_alone(train, run):
    train()
    before = (run / "model.safetensors").read_bytes()
    RunFolder(run).checkpoint_files()[0].write_bytes(b"")
    assert "Every checkpoint" in train("--resume").stderr
    shutil.rmtree(run / "checkpoints")
    assert "no checkpoint to resume from" in train("--resume").stderr
    assert (run / "model.safetensors").read_bytes() == before


def test_a_non_finite_loss_is_named_and_the_good_state_kept(train, run, monkeypatch):
    train()

    def poison(trainer):
        trainer.setup.model["recognizer"].layers[-1].bias.fill_(float("nan"))

    before_step(monkeypatch, 6, poison)
    outcome = train("--resume", "--kimg", 0.064)
    assert outcome.status == 2
    assert "The codes loss is not finite at step 6" in outcome.stderr
    assert RunFolder(run).read_checkpoint().steps == 4
    assert wherewhat.load(run).generate(torch.zeros(1, 6)).isfinite().all()


def test_resuming_refuses_another_run_s_settings_or_pictures(train):
    train()
    assert "seed = 0" in train("--resume", "--seed", 1).stderr
    assert "not the pictures" in train("--resume", data="builtin:sprites").stderr


def test_code_names_outlive_a_resume(train, run):
    train()
    wherewhat.name(run, {"smile": 3})
    train("--resume", "--kimg", 0.04)
    assert wherewhat.load(run).code_names == {"smile": [3]}
