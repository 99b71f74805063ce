"""Colour pictures with more than 8 bits a sample."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from data.samples import everything, linear_profile, noise

from wherewhat.data import load_pictures, open_dataset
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
def test_12_bits_in_a_16_bit_file_warn_and_can_be_stretched(tmp_path, caplog, name):
    write(tmp_path / name, TWELVE_BITS)
    assert np.array_equal(everything(open_dataset(tmp_path, value_range="0,4080"))[0], COLOURS)
    assert not caplog.text
    assert np.array_equal(everything(open_dataset(tmp_path))[0], TWELVE_BITS >> 8)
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


def test_a_stack_gives_its_first_page_and_says_so(tmp_path, caplog):
    grey = COLOURS.transpose(2, 0, 1)
    write(tmp_path / "stack.tif", grey / 255, photometric="minisblack")
    assert np.array_equal(everything(open_dataset(tmp_path))[..., 0], grey[:1])
    assert "Only the first frame is used of stack.tif" in caplog.text


def test_what_cannot_be_read_is_explained(tmp_path):
    with pytest.raises(DataError, match=r"run from -300 to 300.*--value-range"):
        open_dataset(write(tmp_path / "a.tif", np.linspace(-300, 300, 48).reshape(4, 4, 3)))
    stains = {"photometric": "minisblack", "planarconfig": "contig"}
    with pytest.raises(DataError, match="neither grey nor RGB"):
        open_dataset(write(tmp_path / "b.tif", np.zeros((4, 4, 5), np.float32), **stains))
    cut = write(tmp_path / "c.tif", FLOATS)
    cut.write_bytes(cut.read_bytes()[:-100])
    with pytest.raises(DataError, match="damaged"):
        open_dataset(cut)
