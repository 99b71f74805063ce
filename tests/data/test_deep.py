"""Colour pictures with more than 8 bits a sample."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from data.samples import everything, linear_profile, noise

from wherewhat.data.opening import open_dataset
from wherewhat.data.readers.pages import load_pictures
from wherewhat.errors import DataError

COLOURS = noise(8, 8, 3)
TWELVE_BITS = COLOURS.astype(np.uint16) * 16
FLOATS = COLOURS / np.float32(255)


def write(path, samples, **options):
    if path.suffix == ".png":
        path.write_bytes(imagecodecs.png_encode(samples))
    else:
        tifffile.imwrite(path, samples, **{"photometric": "rgb"} | options)
    return path


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_12_bits_in_a_16_bit_file_get_their_range_unless_one_is_given(tmp_path, caplog, name):
    write(tmp_path / name, TWELVE_BITS)
    assert np.array_equal(everything(open_dataset(tmp_path, value_range="0,4080"))[0], COLOURS)
    assert np.array_equal(everything(open_dataset(tmp_path))[0], np.rint(TWELVE_BITS / 4095 * 255))
    assert not caplog.text
    assert everything(open_dataset(tmp_path, value_range="0,65535")).max() == 16
    assert f"nearly black: {name}" in caplog.text


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (FLOATS, {}),
        (FLOATS * 255, {"byteorder": ">"}),
        (FLOATS.astype(np.float16), {"bigtiff": True}),
        (FLOATS.astype(np.float64), {"tile": (16, 16)}),
        (FLOATS, {"compression": "lzw", "predictor": True}),
        (FLOATS.transpose(2, 0, 1), {"planarconfig": "separate"}),
        (np.uint16(257) * COLOURS.transpose(2, 0, 1), {"planarconfig": "separate"}),
        (np.rot90(FLOATS), {"extratags": [(0x0112, "H", 1, 6)]}),
    ],
    ids=["plain", "to 255", "half", "double", "lzw", "planes", "16-bit planes", "turned"],
)
def test_tiff_layouts(tmp_path, samples, options):
    path = write(tmp_path / "no ending", samples, **options)
    data = open_dataset(tmp_path, strict=True)
    assert np.array_equal(everything(data)[0], COLOURS)
    assert load_pictures(path, data.preprocessing).equal(data.images([0]))


@pytest.mark.parametrize(
    ("name", "pixel", "options"),
    [
        ("a.png", np.uint16([3200, 0, 0, 13107]), {}),
        ("a.tif", np.uint16([3200, 0, 0, 13107]), {"extrasamples": ["unassalpha"]}),
        ("a.tif", np.float32([640, 0, 0, 0.2]), {"extrasamples": ["assocalpha"]}),
    ],
)
def test_the_range_does_not_apply_to_alpha(tmp_path, name, pixel, options):
    write(tmp_path / name, np.tile(pixel, (4, 4, 1)), **options)
    pixels = everything(open_dataset(tmp_path, value_range="0,4080"))
    assert pixels[0, 0, 0].tolist() == [244, 204, 204]  # a fifth of (200, 0, 0) on white


def test_a_linear_profile_applies_even_if_it_is_named_srgb(tmp_path):
    linear = np.tile(np.float32([120, 55, 30]) / 255, (4, 4, 1))
    write(tmp_path / "a.tif", linear, iccprofile=linear_profile(b"sRGB"))
    assert abs(everything(open_dataset(tmp_path)).astype(int) - (182, 128, 96)).max() <= 1


def test_a_tiff_that_is_cut_short_is_explained(tmp_path):
    cut = write(tmp_path / "c.tif", FLOATS)
    cut.write_bytes(cut.read_bytes()[:-100])
    with pytest.raises(DataError, match="damaged"):
        open_dataset(cut)
