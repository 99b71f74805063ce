import json

import numpy as np
import pytest
from PIL import Image

import wherewhat
from wherewhat.errors import SettingsError
from wherewhat.sizes import parse_resolution


def noise(height, width, count=3):
    return np.random.default_rng(0).integers(256, size=(count, height, width, 3), dtype=np.uint8)


def pixels(dataset):
    return dataset.pixels(range(len(dataset)))


def test_a_size_has_one_spelling():
    assert {parse_resolution(v) for v in ("128x96", "128X96", "128×96", (128, 96))} == {"128x96"}
    assert {parse_resolution(v) for v in (64, "64", "64x64", (64, 64), np.int64(64))} == {64}


@pytest.mark.parametrize("size", ["12x", "8x0", "8x8x3", "wide", -1, 2.5, True, (8,), "8x5000"])
def test_a_bad_size_is_refused(size):
    with pytest.raises(SettingsError, match="resolution must be"):
        wherewhat.open_dataset(noise(8, 8), size)


@pytest.mark.parametrize("as_pictures", [False, True])
def test_crop_pad_and_stretch(as_pictures):
    def fitted(block, size, fit):
        source = list(map(Image.fromarray, block)) if as_pictures else block
        return pixels(wherewhat.open_dataset(source, size, fit))

    block = noise(12, 16)
    assert np.array_equal(fitted(block, "16x8", "crop"), block[:, 2:10])
    assert np.array_equal(fitted(block, "6x12", "crop"), block[:, :, 5:11])
    for size, margins in (("24x12", [(0, 0), (4, 4)]), ("16x18", [(3, 3), (0, 0)])):
        padded = np.pad(block, [(0, 0), *margins, (0, 0)], constant_values=255)
        assert np.array_equal(fitted(block, size, "pad"), padded)
    assert np.array_equal(fitted(block.repeat(3, axis=1), "16x12", "stretch"), block)
    assert np.array_equal(fitted(block.repeat(2, axis=1).repeat(2, axis=2), "16x12", "crop"), block)


def test_a_recipe_is_applied_once_even_to_pictures_of_its_own_shape():
    block = noise(8, 16)
    halves = wherewhat.open_dataset(block, "16x8", "stretch", recipe="halves")
    smaller = wherewhat.open_dataset(halves, "8x4")
    assert pixels(halves).shape == (6, 8, 16, 3) and pixels(smaller).shape == (6, 4, 8, 3)


def test_an_import_keeps_its_shape_and_can_be_padded_to_another(tmp_path, cli):
    block, out = noise(12, 16), tmp_path / "set"
    np.save(tmp_path / "a.npy", block)
    made = cli("data", "import", tmp_path / "a.npy", "--out", out, "--resolution", "16x12")
    assert "read as 16x12 RGB" in made.stdout
    info = cli("data", "info", out, "--json", "--sheet", tmp_path / "s.png")
    assert json.loads(info.stdout)["resolution"] == "16x12"
    assert Image.open(tmp_path / "s.png").size == (3 * 100 + 4, 72 + 8)
    assert np.array_equal(pixels(wherewhat.open_dataset(out)), block)
    assert np.array_equal(pixels(wherewhat.open_dataset(out, 16, "pad"))[:, 2:14], block)
    # The cache tells the two ways round apart, and the default is still a square.
    shapes = [
        pixels(wherewhat.open_dataset(tmp_path / "a.npy", s)).shape for s in ("8x4", "4x8", None)
    ]
    assert [shape[1:3] for shape in shapes] == [(4, 8), (8, 4), (12, 12)]


def test_a_wrapped_generator_is_compared_with_whole_pictures():
    block, seen = noise(32, 48, 4), []

    def encode(images):
        seen.append(images)
        return images[:, 0, 0, :1]

    model = wherewhat.wrap(lambda c: c.sigmoid().view(-1, 1, 1, 1).expand(-1, 3, 32, 48), encode, 1)
    wherewhat.encode(model, block)
    assert np.array_equal((seen[0] * 255).round().permute(0, 2, 3, 1), block)
    result = wherewhat.evaluate(model, block, "tpl", "pixel", draws=1)
    assert result.data["resolution"] == result.model["resolution"] == "48x32"
