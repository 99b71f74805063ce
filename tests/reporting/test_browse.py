"""`browse`, on pictures of three bars whose lengths are known."""

import io
import json
import re
import shutil

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFilter, ImageFont

import wherewhat
from tests.reporting import toys
from wherewhat.collection import lists, page
from wherewhat.collection.duplicates import near_duplicates
from wherewhat.collection.lists import misfits
from wherewhat.collection.quality import unusable_pictures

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
    (group,) = content(same.path)["groups"]
    assert (len(group["pictured"]), len(group["named"])) == (8, 42)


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
    assert found.worst_fits == [] and 'id="worst"' not in found.path.read_text("utf-8")


def test_json_needs_no_force_and_leaves_an_earlier_page(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = ("browse", f"{__name__}:model", toys.write_pictures(tmp_path / "p", bars(5)[1]))
    assert json.loads(cli(*arguments, "--json").stdout)["path"] == "browse.html"
    (tmp_path / "browse.html").write_text("mine")
    found = json.loads(cli(*arguments, "--json").stdout)
    assert (found["count"], found["path"]) == (5, None)
    assert "--force" in cli(*arguments).stderr
    assert (tmp_path / "browse.html").read_text() == "mine"


def test_like_gives_the_nearest_pictures(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    codes, pixels = bars(31)
    folder = toys.write_pictures(tmp_path / "bars", pixels[:30])
    Image.fromarray(pixels[30]).save(tmp_path / "query.png")
    distances = np.linalg.norm(codes[:30] - codes[30], axis=1)
    arguments = ("browse", f"{__name__}:model", folder, "--like", tmp_path / "query.png")
    similar = json.loads(cli(*arguments, "--json").stdout)["similar"][:5]
    assert [one["name"] for one in similar] == [f"{n:03}.png" for n in distances.argsort()[:5]]
    assert [one["distance"] for one in similar] == pytest.approx(np.sort(distances)[:5], abs=0.05)
    assert similar[0]["name"] in cli(*arguments, "--no-page").stdout
    assert str(tmp_path) not in (tmp_path / "like-query.html").read_text("utf-8")
    assert "There is no picture" in cli(*arguments[:-1], "absent.png").stderr


def test_only_controls_count_and_each_picture_is_encoded_once(tmp_path):
    codes, pixels = bars(30)
    encoded = []

    def encode(images):
        encoded.append(len(images))
        return toys.read_bars(images, GAINS)

    reader = wherewhat.wrap(lambda c: toys.draw_bars(c, 16, GAINS), encode, 3)
    reader.control_count = 2
    folder = toys.write_pictures(tmp_path / "bars", pixels)
    encoded.clear()
    found = wherewhat.browse(reader, folder, like="004.png", out=tmp_path / "a.html")
    assert max(encoded) == 30 and sum(encoded) <= 32  # `wrap` tries the encoder on two
    assert len(found.along_codes) == len(content(found.path)["codes"]) == 2
    nearest = np.linalg.norm(codes[:, :2] - codes[4, :2], axis=1).argsort()[:4]
    assert [one["index"] for one in found.similar[:4]] == nearest.tolist()


def test_copies_are_told_apart_by_size_and_content(tmp_path):
    _, pixels = bars(6)
    folder = toys.write_pictures(tmp_path / "bars", pixels)
    shutil.copy(folder / "002.png", folder / "copy.png")
    Image.fromarray(pixels[2]).resize((32, 32), Image.NEAREST).save(folder / "large.png")
    Image.fromarray(pixels[2]).save(folder / "other.bmp")
    for source in (folder, shutil.make_archive(tmp_path / "bars", "zip", folder)):
        (group,) = wherewhat.browse(model(), source, page=False).duplicates
        assert [(c["name"], c["width"], c["identical_to"], c["keep"]) for c in group] == [
            ("002.png", 16, None, False),
            ("copy.png", 16, 2, False),
            ("large.png", 32, None, True),
            ("other.bmp", 16, None, False),
        ]
        assert [c["bytes"] for c in group] == [(folder / c["name"]).stat().st_size for c in group]


def test_a_pink_and_a_white_product_are_no_duplicates():
    def shoe(colour):
        image = Image.new("RGB", (64, 64), "white")
        ImageDraw.Draw(image).rectangle((10, 20, 54, 42), colour)
        ImageDraw.Draw(image).rectangle((8, 42, 56, 50), "black")
        return image

    white = shoe((240, 240, 240))
    images = [white, shoe((245, 222, 230)), resaved(white, "jpeg", 60, 1)]
    assert near_duplicates(wherewhat.open_dataset(np.stack(images))) == [[0, 2]]


def test_blank_blurred_and_placeholder_pictures_are_found():
    rng = np.random.default_rng(0)
    coarse = rng.integers(0, 256, (30, 8, 8, 3), np.uint8)
    images = [Image.fromarray(one).resize((64, 64), Image.NEAREST) for one in coarse]
    images = [
        Image.fromarray(np.asarray(i) // 2 + rng.integers(0, 30, (64, 64, 1), np.uint8))
        for i in images
    ]
    notice = Image.new("RGB", (64, 64), "#ddd")
    ImageDraw.Draw(notice).text((8, 22), "No image", "#337", ImageFont.load_default(11))
    images += [Image.new("RGB", (64, 64), "red"), Image.fromarray(np.asarray(images[0]) // 64)]
    images += [images[1].filter(ImageFilter.GaussianBlur(2)), *[notice] * 40]
    pictures = wherewhat.open_dataset(np.stack(images))
    assert unusable_pictures(pictures, near_duplicates(pictures)) == {
        "blank": [30, 31],
        "blurred": [32],
        "placeholders": list(range(33, 73)),
    }


def test_the_sharp_edge_of_padding_does_not_hide_blur():
    rng = np.random.default_rng(0)
    pixels = rng.integers(120, 255, (20, 16, 12, 3), np.uint8).repeat(3, 1).repeat(3, 2)
    pixels[7] = Image.fromarray(pixels[7]).filter(ImageFilter.GaussianBlur(2))
    padded = wherewhat.open_dataset(pixels, 48, fit="pad", background="black")
    assert unusable_pictures(padded, [])["blurred"] == [7]


def test_skipped_files_are_listed_and_no_local_path_is(tmp_path):
    folder = toys.write_pictures(tmp_path / "bars", bars(5)[1])
    (folder / "broken.png").write_bytes(b"not a picture")
    for number, source in enumerate([folder, sorted(folder.iterdir())]):
        found = wherewhat.browse(model(), source, out=tmp_path / f"{number}.html")
        assert [one["name"].endswith("broken.png") for one in found.to_dict()["skipped"]] == [True]
        held = content(found.path)
        assert (held["names"][0], held["skipped"]["named"][0][0]) == ("000.png", "broken.png")
        assert tmp_path.name not in found.path.read_text("utf-8")


def test_a_rare_label_value_is_in_the_page_though_not_in_the_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(lists, "SAMPLE", 5)
    folder = toys.write_pictures(tmp_path / "bars", bars(90)[1])
    rows = "".join(f"{n:03}.png,kind {n // 2}\n" for n in range(90))
    (folder / "labels.csv").write_text(f"file,kind\n{rows}")
    reader = wherewhat.wrap(encode=toys.read_bars, latent_dim=3)
    (label,) = content(wherewhat.browse(reader, folder, out=tmp_path / "a.html").path)["labels"]
    assert len(label["values"]) == 45
