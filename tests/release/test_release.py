"""What a release wrote still opens and goes on, and what it offered is still offered."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file

import wherewhat
from tests.release.frozen import NEWEST, RELEASES, unpacked
from tests.release.outputs import RESUMED_KIMG, names_and_controls, outputs, weights
from tests.release.surface import surface

RUNS = [run for release in RELEASES for run in sorted(release.glob("runs/*"))]
MODELS = RUNS + [file for release in RELEASES for file in sorted(release.glob("models/*"))]
# `photos` has a new objective, so its runs go on, but not to the numbers that they would have.
PHOTO_RUNS = [run for run in RUNS if run.name in ("photos", "photos-stopped")]
EXACT_RUNS = [run for run in RUNS if run not in PHOTO_RUNS]


def named(path):
    return path.name if path in RELEASES else f"{path.parents[1].name}-{path.stem}"


def first_images(release):
    return wherewhat.open_dataset(release / "data").images(range(4))


def resumed(run, folder):
    data = run.parents[1] / "data"
    return wherewhat.train(data, folder, resume=True, kimg=RESUMED_KIMG, device="cpu")


@pytest.mark.parametrize("path", MODELS, ids=named)
def test_a_model_gives_what_it_gave(path, tmp_path):
    release, model = path.parents[1], wherewhat.load(unpacked(path, tmp_path))
    model.save(tmp_path / "saved-again.safetensors")
    expected = load_file(release / "outputs" / f"{path.stem}.safetensors")
    for each in (model, wherewhat.load(tmp_path / "saved-again.safetensors")):
        found = outputs(each, first_images(release))
        torch.testing.assert_close(found, expected, rtol=0, atol=2e-4)
        if (names := release / "names.json").exists():
            assert names_and_controls(each) == json.loads(names.read_text())[path.stem]


@pytest.mark.parametrize("run", EXACT_RUNS, ids=named)
def test_a_run_goes_on_as_it_would_have(run, tmp_path):
    release, copy = run.parents[1], unpacked(run, tmp_path)
    start = wherewhat.load(copy)
    model = resumed(run, copy)
    found = outputs(model, first_images(release)) | weights(model)
    expected = load_file(
        unpacked(release / "outputs", tmp_path) / f"{run.name}.resumed.safetensors"
    )
    assert found.keys() == expected.keys()
    # Adam turns another processor's rounding of a zero gradient into a whole step, so a few
    # weights may differ. The error is measured against how far the others have moved.
    before = weights(start)
    error = torch.cat([(found[name] - expected[name]).flatten() for name in before])
    moved = torch.cat([(before[name] - expected[name]).flatten() for name in before])
    assert error.abs().mean() < 0.02 * moved.abs().mean()
    torch.testing.assert_close(found["generate"], expected["generate"], rtol=0, atol=0.01)
    assert names_and_controls(model) == names_and_controls(start)


@pytest.mark.parametrize("run", PHOTO_RUNS, ids=named)
def test_a_photos_run_goes_on_and_its_names_are_still_in_the_folder(run, tmp_path):
    copy = unpacked(run, tmp_path)
    start = wherewhat.load(copy)
    model = resumed(run, copy)
    assert json.loads((copy / "log.jsonl").read_text().splitlines()[-1])["kimg"] == RESUMED_KIMG
    assert model.fingerprint != start.fingerprint
    assert model.generate(model.encode(first_images(run.parents[1]))).isfinite().all()
    kept = [names_and_controls(wherewhat.load(file)) for file in copy.glob("*.safetensors")]
    assert names_and_controls(start) in kept


@pytest.mark.parametrize("run", RUNS, ids=named)
def test_a_run_can_be_fine_tuned(run, tmp_path):
    copy = unpacked(run, tmp_path)
    tuned = wherewhat.train(run.parents[1] / "data", tmp_path / "tuned", init_from=copy, kimg=0.008)
    if run in PHOTO_RUNS:
        assert tuned.generate(torch.zeros(1, tuned.latent_dim)).isfinite().all()
    else:
        torch.testing.assert_close(weights(tuned), weights(wherewhat.load(copy)), rtol=0, atol=0.05)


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


# Each of these has its upgrade step in the changelog.
REMOVED = {
    f"settings {name} is gone"
    for name in (
        *("dials.price", "dials.start_price", "photos.samples_from_kimg"),
        *("photos.feature_weight", "photos.descriptor_weight"),
    )
}


def losses(before, now, path=()):
    """Each entry of `before` that `now` lacks or has changed, and each new required one."""
    for key, value in before.items():
        if key not in now:
            yield (*path, key, "is gone")
        elif isinstance(value, dict):
            yield from losses(value, now[key], (*path, key))
        elif now[key] != value and value is not True:  # What was required may become optional.
            yield (*path, key, f"was {value}, is {now[key]}")
    for key in now.keys() - before.keys():
        if isinstance(now[key], dict) and now[key].get("required") is True:
            yield (*path, key, "is new and required")


def test_losses_are_found():
    optional, required = {"required": False}, {"required": True}
    before = {"f": {"a": required, "b": optional, "c": {}, "d": {"position": 1}}}
    now = {"f": {"a": optional, "b": required, "d": {"position": 2}, "e": required}, "g": {}}
    assert [loss[1] for loss in losses(before, now)] == ["b", "c", "d", "e"]


def test_what_the_user_docs_showed_is_still_offered(tmp_path):
    model = wherewhat.load(unpacked(NEWEST / "runs/ps-sc", tmp_path))
    table = wherewhat.sweep(NEWEST / "sweep.toml", tmp_path / "sweep", dry_run=True)
    now = surface(model, wherewhat.open_dataset(NEWEST / "data"), table, tmp_path)
    lost = losses(json.loads((NEWEST / "surface.json").read_text()), now)
    assert {" ".join(loss) for loss in lost} == REMOVED
