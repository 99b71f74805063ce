"""A format's number rises whenever the last release would fail on a file, and old ones migrate."""

import json
import shutil

import pytest
import safetensors
from pydantic import BaseModel, create_model

import wherewhat
from tests.release.formats import facts, formats
from tests.release.frozen import NEWEST, unpacked
from wherewhat.data.for_model import training_data

RELEASED = json.loads((NEWEST / "formats.json").read_text())
RAISE_IT = "Raise the format's number, and read the old one in wherewhat/migration.py."


@pytest.mark.parametrize("name", RELEASED)
def test_a_format_that_has_changed_has_a_higher_number(name):
    then, now = RELEASED[name], formats()[name]
    assert now["number"] > then["number"] or now == then, RAISE_IT


def test_any_change_to_a_schema_is_seen():
    class Inner(BaseModel):
        size: int = 1

    wider, longer = (
        create_model("Inner", size=(int | str, 1)),
        create_model("I", __base__=Inner, b=int),
    )
    found = [facts(create_model("Outer", inner=(list[it], []))) for it in (Inner, wider, longer)]
    assert found[1] - found[0] == {".inner[].size type string"}
    assert found[2] - found[0] == {".inner[].b type integer"}


def stored(path):
    with safetensors.safe_open(path, "pt") as file:
        return int(file.metadata()["format_version"]), set(file.keys())


@pytest.mark.parametrize("name", ["ps-sc", "dials", "factor-vae", "photos-gan", "photos"])
def test_files_with_other_tensors_have_a_higher_number(name, tmp_path):
    run = unpacked(NEWEST / "runs" / name, tmp_path)

    def newest_files():
        return [stored(run / "model.safetensors"), stored(max(run.glob("checkpoints/*")))]

    before = newest_files()
    wherewhat.train(NEWEST / "data", run, resume=True, kimg=0.072, device="cpu")
    for then, now in zip(before, newest_files(), strict=True):
        assert now[0] > then[0] or now == then, RAISE_IT


def test_a_model_of_format_1_is_cleaned_when_it_is_next_saved(tmp_path):
    path = unpacked(NEWEST / "models/tuned.safetensors", tmp_path)
    assert path.read_bytes().count(b"/home/ada/") == 4
    old = wherewhat.load(path)
    assert old.source.data == "/home/ada/data"
    assert old.source.read_options == {"labels": ["/home/ada/labels.csv"]}
    wherewhat.name(path, {"first": 0})
    assert b"/ada" not in path.read_bytes() and stored(path)[0] == 2
    new = wherewhat.load(path).provenance
    assert new == old.provenance
    assert (new.method, new.kimg, new.data, new.wherewhat) == ("factor-vae", 0.008, "data", "0.1.0")
    assert new.config["training"]["init_from"] == "factor-vae"


def test_a_run_of_format_1_still_finds_its_data_once_its_model_is_cleaned(tmp_path, monkeypatch):
    monkeypatch.chdir(NEWEST)  # The fixtures' paths count from there.
    run = unpacked(NEWEST / "runs/dials", tmp_path)
    wherewhat.name(run, {"first": 0})
    assert stored(run / "model.safetensors")[0] == 2
    expected = json.loads((NEWEST / "data.json").read_text())["fingerprint"]
    assert training_data(wherewhat.load(run)).fingerprint == expected


def test_a_settings_file_may_use_the_old_names(tmp_path):
    (file := tmp_path / "own.toml").write_text('base = "quick"\ndials.price = 0.2')
    assert wherewhat.presets(file)["settings"]["dials"]["kl_weight"] == 0.2
    changed = wherewhat.presets(file, set={"dials.kl_weight": 0.3})
    assert changed["settings"]["dials"]["kl_weight"] == 0.3


def test_a_sweep_with_the_old_names_keeps_its_folders(tmp_path):
    (file := tmp_path / "sweep.toml").write_text(
        f"data = '{NEWEST / 'data'}'\nset.data.resolution = 16\ngrid.dials.price = [0.5]"
    )
    table = wherewhat.sweep(file, tmp_path / "out", dry_run=True)
    assert [run["name"] for run in table.runs] == ["dials_dials.price=0.5_seed=0"]


def test_a_stored_config_repeats_its_run_without_a_warning(tmp_path, caplog):
    config = shutil.copy(NEWEST / "runs/factor-vae/config.toml", tmp_path)
    model = wherewhat.train(NEWEST / "data", tmp_path / "run", config, kimg=0.008)
    assert model.latent_dim == 3 and "generator" not in caplog.text
