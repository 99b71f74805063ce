import csv
import json

import numpy as np
import pytest
import torch
from metrics.toys import REFERENCE, blobs, draw_blobs, read_blobs, write_blob_data
from PIL import Image

import wherewhat
from wherewhat.errors import DataError, ModelError, SettingsError
from wherewhat.model.controls import Control

FACTORS = np.tile(np.indices((2, 3)).reshape(2, -1).T, (5, 1))
CODES = (FACTORS + np.random.default_rng(0).normal(0, 0.6, FACTORS.shape)).round(4)
EXPECTED = wherewhat.score_codes(CODES, FACTORS, "mig").scores


def lines(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def score_texts(folder, codes, factors):
    (folder / "codes.csv").write_text(codes)
    (folder / "factors.csv").write_text(factors)
    return wherewhat.score(folder / "codes.csv", folder / "factors.csv", "mig")


@pytest.mark.parametrize("suffix", [".npy", ".csv"])
def test_score_reads_what_encode_writes(suffix, cli, tmp_path):
    data = wherewhat.open_dataset(write_blob_data(tmp_path / "blobs.npz"))
    codes, factors = tmp_path / f"codes{suffix}", tmp_path / f"factors{suffix}"
    encode = ("encode", "metrics.toys:blobs", data.source, "--out", codes, "--factors-out", factors)
    assert json.loads(cli(*encode, "--json").stdout)["count"] == 240
    expected = read_blobs(data.images(range(240)))
    saved = (
        np.load(codes) if suffix == ".npy" else np.loadtxt(codes, "f4", delimiter=",", skiprows=1)
    )
    np.testing.assert_array_equal(saved, expected)

    scores = json.loads(cli("score", codes, factors, "--metrics", "sap", "--json").stdout)["scores"]
    assert scores == wherewhat.score_codes(expected, data.factors, "sap").scores
    assert "--force" in cli(*encode).stderr
    assert cli(*encode, "--force").status == 0


def test_one_table_holds_names_taught_controls_and_labels_and_only_codes_are_scored(tmp_path):
    model, file = blobs(), tmp_path / "table.csv"
    data = wherewhat.open_dataset(write_blob_data(tmp_path / "blobs.npz"))
    first, *others = data.factor_names
    model.code_names = {first: [0]}
    model.controls = {
        "age": Control(codes=[1], groups=([-1], [1]), levels=(20, 60)),
        "side": Control(codes=[0], values={"=left": [-1], "right": [1]}),
    }
    codes = wherewhat.encode(model, data, file)
    rows = list(csv.DictReader(file.read_text().splitlines()))
    table = {title: [row[title] for row in rows] for title in rows[0]}
    titles = [first, *(f"code_{code}" for code in range(1, model.latent_dim))]
    assert list(table) == [*titles, "row_in_data", "age", "side", f"{first} (label)", *others]
    np.testing.assert_array_equal(np.float32(table[first]), codes[:, 0])
    np.testing.assert_allclose(np.float32(table["age"]), 40 + 20 * codes[:, 1], atol=1e-4)
    assert table["side"] == ["right" if code > 0 else "'=left" for code in codes[:, 0]]
    np.testing.assert_array_equal(np.float64(table[f"{first} (label)"]), data.label(first))

    np.save(tmp_path / "factors.npy", data.factors)
    scores = wherewhat.score(file, tmp_path / "factors.npy", "sap").scores
    assert scores == wherewhat.score_codes(codes, data.factors, "sap").scores


def test_file_names_stay_text_and_pair_the_rows(tmp_path):
    folder, names = tmp_path / "pictures", [f"={row}+1.png" for row in range(30)]
    folder.mkdir()
    images = draw_blobs(torch.tensor(np.pad(CODES, ((0, 0), (0, 1))), dtype=torch.float32))
    for name, image in zip(names, images, strict=True):
        Image.fromarray((image[0] * 255).byte().numpy()).save(folder / name)
    labels = [("file", "x", "y"), *zip(names, *FACTORS.T, strict=True)]
    (tmp_path / "labels.csv").write_text(lines(labels))

    codes = wherewhat.encode(blobs(), folder, tmp_path / "codes.csv")
    assert (tmp_path / "codes.csv").read_text().splitlines()[1].startswith("'=0+1.png,")
    order = [names.index(name) for name in wherewhat.open_dataset(folder).names]
    expected = wherewhat.score_codes(codes, FACTORS[order], "mig").scores
    assert (
        wherewhat.score(tmp_path / "codes.csv", tmp_path / "labels.csv", "mig").scores == expected
    )


def test_one_npz_file_may_hold_both():
    both = REFERENCE / "codes_mixed.npz"
    assert wherewhat.score(both, both, "mig").scores["mig"] == pytest.approx(0.090825, abs=1e-4)


@pytest.mark.parametrize(
    "codes",
    [
        lines(CODES),
        lines(CODES, " "),
        "a;b\n" + lines(CODES, ";").replace(".", ","),
        ",0,1\n" + lines([(row, *codes) for row, codes in enumerate(CODES)]),
        "index,a,b\n" + lines([(7 * row, *codes) for row, codes in enumerate(CODES)]),
        "a,b,remark\n" + lines([(*codes, "fine") for codes in CODES]),
    ],
    ids=["bare", "savetxt", "decimal commas", "pandas", "named index", "remarks"],
)
def test_csv_files_as_people_save_them(codes, tmp_path):
    factors = "size,colour\n" + lines([(a, ["blue", "green", "red"][b]) for a, b in FACTORS])
    result = score_texts(tmp_path, codes, factors)
    assert result.scores == EXPECTED
    assert result.metrics["mig"].settings["factors"] == ["size", "colour"]
    assert result.data["latent_dim"] == 2


@pytest.mark.parametrize(
    ("codes", "message"),
    [
        (lines(CODES[:-1]) + "0.5,oops\n", "'oops' among its numbers, in line 30 of .*codes.csv"),
        (lines(CODES[:-1]), "29 rows of codes and 30 rows in .*factors.csv"),
        ("", "no rows"),
        ("file,a\n" + lines((f"b{row}.png", row / 3) for row in range(30)), "line 2 has .a0.png"),
    ],
    ids=["text", "short", "empty", "other pictures"],
)
def test_unusable_csv_files_are_explained(codes, message, tmp_path):
    factors = "file,a,b\n" + lines((f"a{row}.png", *labels) for row, labels in enumerate(FACTORS))
    with pytest.raises(DataError, match=message):
        score_texts(tmp_path, codes, factors)


@pytest.mark.parametrize("cell", ["#DIV/0!", "", "NaN"])
def test_a_missing_cell_is_counted_and_left_out(cell, tmp_path):
    result = score_texts(tmp_path, f"0.5,{cell}\n" + lines(CODES[1:]), lines(FACTORS))
    assert result.scores == wherewhat.score_codes(CODES[1:], FACTORS[1:], "mig").scores
    assert "1 row(s) with a missing code, the first in line 1 of" in result.notes[0]

    result = score_texts(tmp_path, lines(CODES), f"a,b\n0,{cell}\n" + lines(FACTORS[1:]))
    assert [best.rows for best in result.labels] == [30, 29]
    assert "left out for that label alone: b (1)" in result.notes[0]


def test_encode_writes_names_and_the_labels_own_values(tmp_path):
    images = draw_blobs(torch.tensor(np.pad(CODES, ((0, 0), (0, 1))), dtype=torch.float32))
    labels = [(["=a", "青"][a], [-20, 0.5, ""][b]) for a, b in FACTORS]
    (tmp_path / "given.csv").write_text(lines([("side", "tilt"), *labels]), encoding="utf-8")
    model, codes, factors = blobs(), tmp_path / "c.csv", tmp_path / "f.csv"
    model.code_names = {"place": [0, 1], "left": [0]}
    wherewhat.encode(model, images, codes, factors_out=factors, labels=tmp_path / "given.csv")
    assert codes.read_text().splitlines()[0] == "left,place (1),code_2"
    written = factors.read_text(encoding="utf-8").splitlines()
    assert written[:5] == ["side,tilt", "'=a,-20", "'=a,0.5", "'=a,", "青,-20"]
    side, tilt = wherewhat.score(codes, factors, "mig").labels
    assert (side.code_name, side.high) == ("left", "青")
    assert (tilt.code_name, tilt.low, tilt.high) == ("place (1)", "-20", "0.5")


def test_a_label_that_occurs_once_is_pointed_out(tmp_path, caplog):
    score_texts(tmp_path, lines(CODES), "colour\n" + "red\nblue\n" * 14 + "red.\nblue\n")
    assert "'red.' in one row only" in caplog.text


def test_unusable_array_files_are_explained(tmp_path):
    np.save(tmp_path / "factors.npy", FACTORS)
    np.save(tmp_path / "objects.npy", np.array([{}] * 30))
    np.save(tmp_path / "images.npy", np.zeros((30, 4, 4)))
    np.savez(tmp_path / "two.npz", a=CODES, b=CODES)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "factors.npy").read_bytes()[:200])
    for name, message in {
        "objects.npy": "Python objects",
        "images.npy": "a row per picture",
        "two.npz": "no array named 'codes'",
        "cut.npy": "damaged",
        "absent.npy": "There is no file",
    }.items():
        with pytest.raises(DataError, match=message):
            wherewhat.score(tmp_path / name, tmp_path / "factors.npy")


def test_encode_refuses_before_it_writes(tmp_path):
    unlabelled, out = draw_blobs(torch.zeros(3, 3)), tmp_path / "codes.npy"
    with pytest.raises(SettingsError, match=r"\.npy or \.csv"):
        wherewhat.encode(blobs(), unlabelled, tmp_path / "codes.pkl")
    with pytest.raises(SettingsError, match="same file"):
        wherewhat.encode(blobs(), unlabelled, out, factors_out=out)
    with pytest.raises(DataError, match="no labels"):
        wherewhat.encode(blobs(), unlabelled, out, factors_out=tmp_path / "factors.npy")
    with pytest.raises(ModelError, match="needs an encoder"):
        wherewhat.encode(wherewhat.wrap(draw_blobs, latent_dim=3), unlabelled, out)
    assert not list(tmp_path.iterdir())
