"""What a release wrote still opens and goes on, and what it offered is still offered."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import wherewhat
from tests.release.outputs import RESUMED_KIMG, outputs, weights
from tests.release.surface import surface

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))
RUNS = [run for release in RELEASES for run in sorted(release.glob("runs/*"))]
MODELS = RUNS + [file for release in RELEASES for file in sorted(release.glob("models/*"))]


def named(path):
    return path.name if path in RELEASES else f"{path.parents[1].name}-{path.stem}"


def first_images(release):
    return wherewhat.open_dataset(release / "data").images(range(4))


@pytest.mark.parametrize("path", MODELS, ids=named)
def test_a_model_gives_what_it_gave(path):
    release = path.parents[1]
    found = outputs(wherewhat.load(path), first_images(release))
    expected = load_file(release / "outputs" / f"{path.stem}.safetensors")
    torch.testing.assert_close(found, expected, rtol=0, atol=2e-4)


@pytest.mark.parametrize("run", RUNS, ids=named)
def test_a_run_goes_on_as_it_would_have(run, tmp_path):
    release, copy = run.parents[1], shutil.copytree(run, tmp_path / "run")
    model = wherewhat.train(release / "data", copy, resume=True, kimg=RESUMED_KIMG, device="cpu")
    found = outputs(model, first_images(release)) | weights(model)
    expected = load_file(release / "outputs" / f"{run.name}.resumed.safetensors")
    assert found.keys() == expected.keys()
    # Adam turns another processor's rounding of a zero gradient into a whole step, so a few
    # weights may differ. The error is measured against how far the others have moved.
    before = weights(wherewhat.load(run))
    error = torch.cat([(found[name] - expected[name]).flatten() for name in before])
    moved = torch.cat([(before[name] - expected[name]).flatten() for name in before])
    assert error.abs().mean() < 0.02 * moved.abs().mean()
    torch.testing.assert_close(found["generate"], expected["generate"], rtol=0, atol=0.01)


@pytest.mark.parametrize("run", RUNS, ids=named)
def test_a_run_can_be_fine_tuned(run, tmp_path):
    tuned = wherewhat.train(run.parents[1] / "data", tmp_path, init_from=run, kimg=0.008)
    torch.testing.assert_close(weights(tuned), weights(wherewhat.load(run)), rtol=0, atol=0.05)


@pytest.mark.parametrize("release", RELEASES, ids=named)
def test_names_and_an_imported_set_open_whole(release):
    names = wherewhat.load(release / "models/named.safetensors").code_names
    assert names == {"wall": [0], "位置": [4, 5]}
    data = wherewhat.open_dataset(release / "data")
    assert json.loads((release / "data.json").read_text()) == {
        "fingerprint": data.fingerprint,
        "sum": data.pixels(range(len(data))).sum(),
        "names": data.factor_names,
        "factors": data.factors.tolist(),
    }


@pytest.mark.parametrize("release", RELEASES, ids=named)
def test_a_finished_sweep_is_still_finished(release, tmp_path):
    out = shutil.copytree(release / "sweep", tmp_path / "sweep")
    table = wherewhat.sweep(release / "sweep.toml", out, dry_run=True)
    before = json.loads((release / "sweep/results.json").read_text())["runs"]
    assert [(run["name"], run["status"], run["scores"]) for run in table.runs] == [
        (run["name"], "done", run["scores"]) for run in before
    ]


# TPL picked the wrong models on photographs. On all else, "auto" is TPL.
CORRECTED = {
    ("functions", "rank", "by", "default", "was 'tpl', is 'auto'"),
    ("commands", "wherewhat rank", "--by", "default", "was 'tpl', is 'auto'"),
}


def losses(before, now, path=()):
    """Each entry of `before` that `now` lacks or has changed, and each new required one."""
    for key, value in before.items():
        if key not in now:
            yield (*path, key, "is gone")
        elif isinstance(value, dict):
            yield from losses(value, now[key], (*path, key))
        # What was required may become optional, and a keyword may gain a position.
        elif now[key] != value and not (value is None and key in ("default", "position")):
            yield (*path, key, f"was {value}, is {now[key]}")
    for key in now.keys() - before.keys():
        if isinstance(now[key], dict) and now[key].get("default", "") is None:
            yield (*path, key, "is new and required")


def test_losses_are_found():
    before = {"f": {"a": {"default": None}, "b": {"default": "1"}, "c": {}}}
    now = {"f": {"a": {"default": "0"}, "b": {"default": "2"}, "d": {"default": None}}, "g": {}}
    assert [loss[1] for loss in losses(before, now)] == ["b", "c", "d"]


@pytest.mark.parametrize("release", RELEASES, ids=named)
def test_the_public_surface_has_only_grown(release, tmp_path):
    model = wherewhat.load(shutil.copytree(release / "runs/ps-sc", tmp_path / "run"))
    table = wherewhat.sweep(release / "sweep.toml", tmp_path / "sweep", dry_run=True)
    now = surface(model, wherewhat.open_dataset(release / "data"), table, tmp_path)
    lost = set(losses(json.loads((release / "surface.json").read_text()), now))
    assert lost - CORRECTED == set()
