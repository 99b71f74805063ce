import numpy as np
import pytest
from PIL import Image

import wherewhat
from wherewhat.data.opening import open_as
from wherewhat.data.readers.pages import load_pictures
from wherewhat.data.settings import Preprocessing
from wherewhat.editing.frames import exact_frame, frame_of
from wherewhat.errors import DataError, SettingsError

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 32, 32, 3), np.uint8)
MIDDLE = PIXELS[:, 8:24, 8:24]


def stored(dataset):
    return dataset.pixels(slice(None))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pictures").mkdir()
    for number, pixels in enumerate(PIXELS):
        Image.fromarray(pixels).save(tmp_path / f"pictures/{number}.png")
    return tmp_path / "pictures"


def test_each_form_keeps_its_part_and_has_its_own_cache_entry(folder):
    for crop, expected in [
        (1, PIXELS),
        (0.5, MIDDLE),
        ("0,0,1,1", PIXELS),
        ((2, 4, 12, 14), PIXELS[:, 4:14, 2:12]),
        ("0.5, 0, 1, 0.5", PIXELS[:, :16, 16:]),
        ("0,0,32,8", PIXELS[:, :8, 12:20]),  # and then fitted
    ]:
        for source in (folder, PIXELS):
            assert np.array_equal(stored(wherewhat.open_dataset(source, crop=crop)), expected)


@pytest.mark.parametrize(
    "crop", [0, 2, -1, True, "", "nan", "half", "1,2,3", "9,0,5,5", "0.5,0,20,20", "subject:2"]
)
def test_bad_values_are_refused(crop):
    with pytest.raises(SettingsError, match="--crop"):
        wherewhat.open_dataset(PIXELS, crop=crop)


def test_a_box_outside_the_pictures_is_refused(folder):
    for source in (folder, PIXELS):
        with pytest.raises(DataError, match="lies outside a picture of 32×32"):
            wherewhat.open_dataset(source, crop="30,30,90,90")


@pytest.mark.parametrize("crop", [0.5, "8,8,24,24"])
def test_an_import_is_cropped_once(folder, tmp_path, cli, crop):
    assert cli("data", "import", folder, "--out", tmp_path / "cut", "--crop", crop).status == 0
    whole = wherewhat.data_import(folder, tmp_path / "whole")
    to = Preprocessing(resolution=8, channels=3, crop=crop)
    expected = MIDDLE.reshape(3, 8, 2, 8, 2, 3).mean((2, 4))
    for source in (tmp_path / "cut", whole, wherewhat.open_dataset(PIXELS, crop=crop)):
        assert np.abs(stored(open_as(source, to)) - expected).max() <= 1
    with pytest.raises(DataError, match="imported with --crop"):
        wherewhat.open_dataset(tmp_path / "cut", crop=0.25)


@pytest.mark.parametrize("crop", [1 / 32, "496,496,528,528"])
def test_a_jpeg_is_decoded_with_enough_pixels(tmp_path, crop):
    stripes = np.tile(np.uint8([0, 0, 255, 255]), (1024, 256))
    Image.fromarray(stripes).save(tmp_path / "a.jpg", quality=98)
    to = Preprocessing(resolution=32, channels=1, crop=crop)
    seen = load_pictures([tmp_path / "a.jpg"], to)[0, 0].numpy()
    assert np.abs(seen - stripes[:32, :32] / 255).max() < 0.05


def test_an_edit_is_framed_by_the_crop_unless_it_has_a_box():
    picture, to = Image.fromarray(PIXELS[0]), Preprocessing(resolution=16, channels=3, crop=0.5)
    assert frame_of(picture, to).box == (8, 8, 24, 24)
    assert exact_frame(picture, to, (0, 0, 16, 16)).box == (0, 0, 16, 16)
