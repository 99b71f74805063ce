"""A run remembers how its pictures were chosen and read, and warns of ones that teach nothing."""

import csv
import json
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from data.samples import noise, save

import wherewhat
from wherewhat.data.for_model import data_for, preprocessing_of
from wherewhat.data.readers.pages import load_pictures

TINY = {"method": "beta-vae", "resolution": 16, "kimg": 0.016}
SETTINGS = {"vae.batch": 8, "output.report": False, "evaluation.distance": "pixel"}


def test_later_commands_take_the_same_pictures_and_labels(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n in range(36):
        save(
            tmp_path / "set" / ["Boot", "Shoe", "masks"][n % 3] / f"x_{n}.png",
            noise(16, 16, seed=n),
        )
    (tmp_path / "t.csv").write_text("id,tall\n" + "".join(f"{n},{n % 2}\n" for n in range(36)))
    options = {"labels": "t.csv", "labels_from_path": "{kind}/x_{id}", "exclude": "masks"}
    run = wherewhat.train(
        "set", "run", set=SETTINGS, **TINY, **options, where="kind=Boot"
    ).run_folder
    monkeypatch.chdir(run)
    result = json.loads(cli("evaluate", run, "--metrics", "mig", "--json").stdout)
    assert result["data"]["count"] == 12 and [b["label"] for b in result["labels"]] == ["tall"]
    wherewhat.encode(run, "../set", "all.csv")
    rows = list(csv.DictReader(Path("all.csv").read_text().splitlines()))
    tall = {row["file"]: row["tall"] for row in rows}
    assert len(tall) == 36 and (tall["Boot/x_3.png"], tall["Shoe/x_4.png"]) == ("1", "0")
    assert cli("encode", run, "../set", "--out", "../t.csv", "--force").status == 2
    assert wherewhat.train(tmp_path / "set", run, resume=True, kimg=0.024).provenance.kimg == 0.024

    (tmp_path / "more.csv").write_text("id,red\n" + "".join(f"{n},{n < 9}\n" for n in range(36)))
    other = wherewhat.evaluate(run, metrics="mig", labels=tmp_path / "more.csv", factors="red")
    assert other.data["count"] == 12 and [best.label for best in other.labels] == ["red"]


def test_the_value_range_applies_to_every_later_picture(tmp_path):
    for n in range(8):
        deep = np.full((16, 16, 3), 3420 - n, np.uint16)
        (tmp_path / f"{n}.png").write_bytes(imagecodecs.png_encode(deep))
    run = tmp_path / "run"
    wherewhat.train(tmp_path, run, set=SETTINGS, **TINY, value_range="0,4095")
    model = wherewhat.load(run / "model.safetensors")
    one = load_pictures(tmp_path / "0.png", preprocessing_of(model))
    assert round(255 * float(one.mean())) == 213
    assert (data_for(model, tmp_path / "0.png").pixels([0]) == 213).all()
    assert (
        data_for(model, save(tmp_path / "8.png", np.full((16, 16), 90, "u1"))).pixels([0]) == 90
    ).all()


@pytest.mark.parametrize("picture", [noise(16, 16), np.zeros((16, 16), np.uint8)])
def test_identical_pictures_get_a_warning_before_training(picture, tmp_path, caplog):
    wherewhat.train(np.stack([picture] * 96), tmp_path, set=SETTINGS, **TINY)
    assert "all are the same" in caplog.text


def test_fine_tuning_forgets_how_the_first_pictures_were_chosen(tmp_path):
    for folder in ("shoes/Boot", "hats"):
        for n in range(12):
            save(tmp_path / folder / f"{n}.png", noise(16, 16, seed=n))
    wherewhat.train(tmp_path / "shoes", tmp_path / "run", set=SETTINGS, include="Boot", **TINY)
    tuned = wherewhat.train(tmp_path / "hats", tmp_path / "tuned", init_from=tmp_path / "run")
    assert tuned.source.read_options == {}
