"""Other people's files in a run's way, and runs that were tampered with."""

import errno
import shutil

import pytest
import tiny
import torch

import wherewhat
from wherewhat.training.folder import RunFolder

MINE = (
    "checkpoints/epoch3.pt",
    "progress/notes.txt",
    "evaluations/a.json",
    "tensorboard/events.out.tfevents.1.host",
    ".film.partial",
)


def plant(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine = 1")


def test_force_removes_only_what_a_run_wrote(train, run):
    plant(run, MINE)
    assert train("--force", "--kimg", 0.048).status == 0
    wherewhat.evaluate(run, metrics="tpl", distance="pixel", points=3, draws=1)
    assert train("--force").status == 0
    assert [(run / name).read_text() for name in MINE] == ["mine = 1"] * len(MINE)
    assert not list(run.rglob("step-0000000006*"))
    assert [path.name for path in (run / "evaluations").iterdir()] == ["a.json"]


@pytest.mark.parametrize(
    "name",
    ["config.toml", "model.safetensors", "log.jsonl", "checkpoints/step-0000000001.safetensors"],
)
def test_force_replaces_no_file_in_a_folder_that_is_no_run(train, run, name):
    plant(run, [name])
    outcome = train("--force")
    assert (outcome.status, "is not a run" in outcome.stderr) == (2, True)
    assert (run / name).read_text() == "mine = 1"


def test_resuming_nothing_is_a_warning(train, run):
    said = " ".join(train("--resume").stderr.split())
    assert "Warning: Nothing was saved yet" in said
    assert "check --out" in said
    assert "Warning: Nothing" not in train("--resume", "--kimg", 0.04).stderr


def test_fine_tuning_needs_no_whole_checkpoint(train, run, tmp_path):
    train()
    RunFolder(run).checkpoint_files()[0].write_bytes(b"")
    outcome = train("--init-from", run / "model.safetensors", out=tmp_path / "tuned")
    assert (outcome.status, "discriminator starts afresh" in outcome.stderr) == (0, True)


@pytest.mark.parametrize(
    ("old", "new"), [("width = 1", "width = 2"), ("Const:6", "Const:6 Noise-1"), ("Noise-1:3", "")]
)
def test_an_edited_config_is_named(cli, train, source, run, old, new):
    train()
    (run / "config.toml").write_text((run / "config.toml").read_text().replace(old, new))
    outcome = cli("train", source, "--out", run, "--resume", "--kimg", 0.04)
    assert (outcome.status, "Undo the change to config.toml" in outcome.stderr) == (2, True)


def test_a_model_over_a_checkpoint_and_foreign_log_lines_are_passed_over(train, run):
    train("--set", "output.checkpoint_seconds=0")
    shutil.copy(run / "model.safetensors", RunFolder(run).checkpoint_files()[0])
    with (run / "log.jsonl").open("a") as log:
        log.write('{"step": "two", "kimg": 1}\n{"step": null}\n[1]\n')
    outcome = train("--resume", "--kimg", 0.04)
    assert (outcome.status, "Falling back" in outcome.stderr) == (0, True)
    assert RunFolder(run).read_checkpoint().steps == 5


def test_no_checkpoint_is_promised_before_the_first(train, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(RunFolder, "write_checkpoint", full)
    assert "Nothing was saved yet" in train().stderr


def test_the_same_pixels_resume_after_an_import(cli, train, source, run, tmp_path):
    train()
    wherewhat.data_import(source, tmp_path / "imported")
    assert train("--resume", "--kimg", 0.04, data=tmp_path / "imported").status == 0


def test_a_file_s_idle_settings_are_named(source, run, tmp_path, caplog):
    (tmp_path / "own.toml").write_text('base = "quick"\nvae.hidden = 9\nvae.batch = 64\n')
    quiet = {"output.report": False, "evaluation.distance": "pixel"}
    wherewhat.train(source, run, tmp_path / "own.toml", kimg=0.001, set=quiet)
    assert "The method dials does not use vae.hidden, vae.batch." in caplog.messages


def test_dials_show_the_discriminator_reconstructions_also_when_drawn_anew():
    def shown(reuse):
        trainer = tiny.trainer(**tiny.DIALS, runtime__reuse_fakes=reuse)
        trainer.steps, seen = 100, []
        trainer.setup.schedule.before_step(100)
        trainer.setup.helpers["discriminator"].register_forward_pre_hook(
            lambda _, x: seen.append(x[0])
        )
        batches = trainer.next_batches()
        for phase in trainer.setup.phases[:2]:
            trainer.compute_gradients(phase, batches)
        return seen[-1][:8]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("wherewhat.training.trainer.derive_seed", lambda *_: 0)
        torch.testing.assert_close(shown(False), shown(True))
