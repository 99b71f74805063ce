"""`browse`, on pictures of three bars whose lengths are known."""

import io
import json
import re

import numpy as np
import pytest
import torch
from PIL import Image

import wherewhat
from tests.reporting import toys
from wherewhat.reporting.collection import lists, page
from wherewhat.reporting.collection.duplicates import near_duplicates
from wherewhat.reporting.collection.fits import misfits

GAINS = (1.0, 0.8, 0.9)


def model():
    return toys.bars(gains=GAINS)


def bars(count, seed=0):
    codes = torch.rand(count, 3, generator=torch.Generator().manual_seed(seed)) * 10 - 5
    pixels = (toys.draw_bars(codes, 16, GAINS)[:, 0] * 255).round().byte().numpy()
    return codes.numpy(), pixels


def content(path):
    text = path.read_text("utf-8")
    return json.loads(re.search(r'type="application/json">(.*?)</script>', text)[1])


def test_the_lists(tmp_path, cli):
    codes, pixels = bars(40)
    pixels[7] = pixels[7, :, ::-1]  # bars from the right, which the model cannot draw
    pixels[31] = pixels[12]
    codes[31] = codes[12]
    folder = toys.write_pictures(tmp_path / "bars", pixels)
    arguments = (
        "browse",
        "tests.reporting.test_browse:model",
        folder,
        "--out",
        tmp_path / "b.html",
    )
    found = json.loads(cli(*arguments, "--json").stdout)
    assert found["count"] == 40 and found["worst_fits"][0]["name"] == "007.png"
    assert [[one["name"] for one in group] for group in found["duplicates"]] == [
        ["012.png", "031.png"]
    ]
    for code, along in enumerate(found["along_codes"]):
        rows = [entry["index"] for entry in along["pictures"]]
        values = [entry["value"] for entry in along["pictures"]]
        assert values == sorted(values) == pytest.approx(codes[rows, code].tolist(), abs=0.03)
        assert (rows[0], rows[-1]) == (codes[:, code].argmin(), codes[:, code].argmax())
    assert "--force" in cli(*arguments).stderr
    assert "10 picture(s)" in cli(*arguments, "--force", "--include", "02*").stdout


def test_an_error_where_others_are_easy_outranks_a_busy_pattern():
    errors = np.tile([1.0, 0.001], (100, 1))
    errors[3], errors[4] = (2.0, 0.001), (1.0, 0.5)
    assert np.argsort(-misfits(errors))[:2].tolist() == [4, 3] and misfits(errors)[0] == 1


def resaved(image, kind, quality, scale):
    buffer = io.BytesIO()
    image.resize([round(side * scale) for side in image.size]).save(buffer, kind, quality=quality)
    return Image.open(buffer).convert("RGB").resize(image.size)


def test_resaved_copies_are_found_and_changed_pictures_are_not():
    coarse = np.random.default_rng(0).integers(0, 256, (30, 6, 6, 3), np.uint8)
    images = [Image.fromarray(one).resize((96, 96)) for one in coarse]
    ways = [("jpeg", 40, 1), ("webp", 70, 1), ("jpeg", 80, 0.5), ("png", 0, 2)]
    images += [resaved(images[row], *way) for row, way in enumerate(ways)]
    spotted = images[9].copy()
    spotted.paste("white", (40, 40, 52, 52))
    dark = [image.point(lambda level: level // 16) for image in images[10:12]]
    pictures = wherewhat.open_dataset(np.stack([*images, spotted, *dark]), 48)
    assert near_duplicates(pictures) == [[0, 30], [1, 31], [2, 32], [3, 33]]


def test_one_picture_and_many_equal_ones(tmp_path):
    _, pixels = bars(1)
    alone = wherewhat.browse(model(), pixels[..., None], out=tmp_path / "a.html")
    assert (alone.duplicates, len(alone.worst_fits)) == ([], 1)
    same = wherewhat.browse(model(), pixels.repeat(50, 0), out=tmp_path / "b.html")
    assert [len(group) for group in same.duplicates] == [50]
    assert content(same.path)["groups"][0][0] == 50


def test_a_large_collection_is_sampled_and_its_thumbnails_shrink(tmp_path, monkeypatch):
    monkeypatch.setattr(lists, "SAMPLE", 30)
    monkeypatch.setattr(page, "MOST_BYTES", 200_000)
    pixels = np.random.default_rng(0).integers(0, 256, (400, 64, 64), np.uint8)
    found = wherewhat.browse(toys.bars(64, GAINS), pixels, out=tmp_path / "a.html")
    held = content(found.path)
    assert len(json.dumps(held)) < 205_000 and len(held["names"]) < 200 and len(found.codes) == 400
    assert held["names"][held["worst"][0][0]] == f"picture {found.misfits.argmax()}"


def test_an_encoder_is_needed_and_is_enough(tmp_path):
    _, pixels = bars(20)
    with pytest.raises(wherewhat.WherewhatError, match="needs an encoder"):
        wherewhat.browse(toys.bars(encoder=False), pixels, out=tmp_path / "a.html")
    with pytest.raises(wherewhat.WherewhatError, match="no pictures to browse"):
        wherewhat.browse(model(), out=tmp_path / "a.html")
    reader = wherewhat.wrap(encode=toys.read_bars, latent_dim=3)
    found = wherewhat.browse(reader, pixels, out=tmp_path / "a.html")
    assert found.worst_fits == [] and "Worst fits" not in found.path.read_text("utf-8")
