"""No command replaces an input, a read-only file, or a file whose content it did not write."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tiny
from PIL import Image

import wherewhat
from tests.editing import toys
from wherewhat.config.toml import to_toml
from wherewhat.errors import SettingsError
from wherewhat.files import atomic_path, write_atomic

MODEL = "m.safetensors"
EDIT = f"edit {MODEL} --shift 0=1 --steps 0"
TRAIN = "train c --preset tiny.toml"

# A command, the file that it writes, and the inputs which that file is made to be.
WRITERS = [
    (f"{EDIT} c/p0.png --out x.png", "x.png", [MODEL, "c/p0.png"]),
    (f"{EDIT} c --grid --out x", "x/grid.png", ["c/p1.png"]),
    (f"{EDIT} c --keep-paths --out x", "x/before-after.png", ["c/p1.png"]),
    (f"{EDIT} c/p0.png --from c/p1.png --take 1 --out x.png", "x.png", ["c/p1.png"]),
    (f"project {MODEL} c --steps 0 --out x.png", "x.png", [MODEL, "c/p1.png"]),
    (f"encode {MODEL} c --out x.csv", "x.csv", [MODEL, "c/labels.csv"]),
    (f"encode {MODEL} c --labels t.csv --factors-out x.csv --out y.npy", "x.csv", ["t.csv"]),
    (f"encode {MODEL} a.npy --out x.npy", "x.npy", ["a.npy"]),
    (f"export {MODEL} --out x.html", "x.html", [MODEL]),
    (f"export {MODEL} --out x.onnx", "x.encoder.onnx", [MODEL]),
    (
        f"report {MODEL} --data c --labels t.csv --out x.html",
        "x.html",
        [MODEL, "t.csv", "c/p0.png"],
    ),
    (f"browse {MODEL} c --out x.html", "x.html", [MODEL, "c/p0.png"]),
    (f"browse {MODEL} a.npy --like c/p0.png --out x.html", "x.html", ["c/p0.png"]),
    (f"contrast {MODEL} c --label kind --out x.html", "x.html", [MODEL, "c/labels.csv"]),
    (f"compare {MODEL} --data c --labels t.csv --out x.csv", "x.csv", [MODEL, "t.csv"]),
    (f"align {MODEL} --out x.safetensors", "x.safetensors", [MODEL]),
    (f"rotate {MODEL} --out x.png", "x.png", [MODEL]),
    (f"sample {MODEL} --out x.png", "x.png", [MODEL]),
    (f"traverse {MODEL} --out x.png", "x.png", [MODEL]),
    ("data info c --sheet x.png", "x.png", ["c/p0.png"]),
    ("data import a.npy --out imported", "imported/pixels.npy", ["a.npy"]),
    (f"{TRAIN} --labels t.csv --out run", "run/holdout.txt", ["t.csv", "c/p0.png", "tiny.toml"]),
    (
        f"{TRAIN} --init-from {MODEL} --out run",
        "run/checkpoints/step-0000000001.safetensors",
        [MODEL],
    ),
    ("sweep s.toml --data c --labels t.csv --out x", "x/results.csv", ["t.csv", "s.toml"]),
]
CASES = [pytest.param(*case, id=f"{case[0].split()[0]}-{case[1]}") for case in WRITERS]


def add_pictures(folder, seed=0):
    Path(folder).mkdir()
    for number, pixels in enumerate(tiny.pixels(3, seed=seed)):
        Image.fromarray(pixels).save(f"{folder}/p{number}.png")


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    toys.untrained().save(folder / MODEL)
    add_pictures(folder / "c")
    for table in ("c/labels.csv", "t.csv"):
        (folder / table).write_text("file,kind\np0.png,a\np1.png,b\np2.png,a\n")
    np.save(folder / "a.npy", tiny.pixels(3))
    wherewhat.data_import(tiny.pixels(2), folder / "imported")
    (folder / "tiny.toml").write_text(to_toml(tiny.config()))
    (folder / "s.toml").write_text('preset = "tiny.toml"\nseeds = [0]\n')
    (folder / "run").mkdir()
    shutil.copy(folder / "tiny.toml", folder / "run/config.toml")
    return folder


@pytest.fixture(autouse=True)
def _among_the_inputs(template, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(template, tmp_path / "here"))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refusal(cli, command):
    """The message of a command that fails and leaves every file as it was."""
    before, outcome = contents(), cli(*command.split())
    assert outcome.status == 2 and contents() == before
    return outcome.stderr


@pytest.mark.parametrize(("command", "result", "inputs"), CASES)
def test_no_flag_replaces_an_input_or_a_read_only_file(cli, command, result, inputs):
    result, command = Path(result), f"{command} --force"
    result.parent.mkdir(exist_ok=True)
    for source in map(Path, inputs):
        result.unlink(missing_ok=True)
        result.hardlink_to(source)
        assert "replace the original" in refusal(cli, command)
        source.unlink()
        source.symlink_to(result.resolve())
        assert "replace the original" in refusal(cli, command)
        result.replace(source)
    shutil.copy(MODEL, result)
    result.chmod(0o444)
    assert "read-only" in refusal(cli, command)


@pytest.mark.parametrize(
    "command",
    [
        f"{EDIT} c --keep-paths --out c/sub",
        f"{EDIT} c --keep-paths --out c",
        f"{EDIT} c/p0.png --out c/../c/p0.png",
        f"{EDIT} c/p0.png --from c --take 1 --grid --out c/sub/p1.png",
        f"{EDIT} c --out c",
        f"encode {MODEL} imported --out imported/pixels.npy",
        "data import imported --out imported --resolution 8",
        "train c --preset run/config.toml --seed 5 --out run",
    ],
)
def test_no_result_replaces_a_file_in_an_input_folder(cli, command):
    add_pictures("c/sub", seed=1)
    shutil.copy("c/sub/p0.png", "c/p0-edited.png")
    assert "replace the original" in refusal(cli, f"{command} --force")


def test_results_beside_the_inputs_can_be_written_again(cli):
    for command in (f"encode {MODEL} c --out c/codes.csv", f"{EDIT} c --keep-paths --out c/new"):
        assert cli(*command.split()).status == cli(*command.split(), "--force").status == 0
    shutil.copy("c/p0.png", "c/new/p1.png")
    assert "replace the original" in refusal(cli, f"{command} --force")


def test_an_open_picture_is_an_input():
    with Image.open("c/p0.png") as picture, pytest.raises(SettingsError, match="the original"):
        wherewhat.edit(MODEL, picture, shift={0: 1}, steps=0, out="c/p0.png", force=True)


@pytest.mark.parametrize("name", ["p1.png", "before-after.png"])
def test_resuming_spares_a_result_that_was_changed(cli, name):
    command, changed = f"{EDIT} c --keep-paths --out o --resume", Path("o", name)
    assert cli(*command.split()).status == 0
    ours = changed.read_bytes()
    changed.write_bytes(ours[::-1])
    assert f"{name} exists" in refusal(cli, command)
    assert cli(*command.split(), "--force").status == 0 and changed.read_bytes() == ours


def test_a_runs_report_is_replaced_only_as_it_was_written():
    model = toys.disc()
    model.run_folder = Path("run")
    for seed in (0, 1):
        report = wherewhat.report(model, distance="pixel", seed=seed)
    report.write_bytes(annotated := report.read_bytes() + b"<p>My notes</p>")
    with pytest.raises(SettingsError, match="--force"):
        wherewhat.report(model, distance="pixel")
    assert report.read_bytes() == annotated


def test_resuming_a_run_spares_a_report_that_is_not_its_own(cli):
    Path("run/report.html").write_text("mine")
    assert "report.html exists" in refusal(
        cli, f"{TRAIN} --out run --resume --set output.report=true"
    )


@pytest.mark.parametrize("words", ["name {} smile=1", "teach {} smile --with c --without d"])
def test_a_read_only_model_gets_no_names(cli, words):
    add_pictures("d", seed=1)
    for folder, pictures in zip(
        "cd", tiny.pixels(24, seed=2).reshape(2, 12, 16, 16, 3), strict=True
    ):
        for number, pixels in enumerate(pictures):
            Image.fromarray(pixels).save(f"{folder}/q{number}.png")
    Path(MODEL).chmod(0o444)
    assert "read-only" in refusal(cli, words.format(MODEL))


def test_a_model_saves_over_its_own_file_only_while_that_holds_it():
    model = wherewhat.load(MODEL)
    model.save(MODEL)
    Path(MODEL).write_text("mine")
    with pytest.raises(SettingsError, match="--force"):
        model.save(MODEL)
    assert Path(MODEL).read_text() == "mine"


def test_the_longest_legal_names_are_written(cli):
    name = "猫" * 83 + "ab.png"
    assert len(name.encode()) == 255
    Path("c/p0.png").rename(f"c/{name}")
    assert cli(*f"{EDIT} c --keep-paths --out o".split()).status == 0
    assert Image.open(f"o/{name}").size == (16, 16)
    assert len(wherewhat.data_import("a.npy", "d" * 255)) == 3


def test_a_replaced_file_keeps_its_permissions():
    Path("t.csv").chmod(0o600)
    write_atomic("t.csv", "new")
    assert (Path("t.csv").read_text(), Path("t.csv").stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize("command", [f"sample {MODEL} --out o/x.png", f"{EDIT} c --out o"])
def test_what_a_killed_write_left_is_removed_and_a_running_one_is_not(cli, command):
    killed = (
        "from wherewhat import files; import os\n"
        "with files.atomic_path('o/y'): os.kill(os.getpid(), 9)"
    )
    with atomic_path("o/z") as running:
        status = subprocess.run(
            [sys.executable, "-c", killed], env=os.environ, check=False
        ).returncode
        assert status == -signal.SIGKILL and len(list(Path("o").glob("*.partial"))) == 2
        assert cli(*command.split()).status == 0
        assert list(Path("o").glob("*.partial")) == [running]
