"""Stacks, channels and the intensity scale, from reading a set to editing one of its files."""

import json

import imagecodecs
import numpy as np
import pytest
import tifffile
from data.samples import everything, noise, save
from PIL import Image

import wherewhat
from tests.editing import toys
from wherewhat.data.opening import open_as, open_dataset
from wherewhat.data.settings import Preprocessing
from wherewhat.errors import DataError, SettingsError

PLACES = np.linspace(-2, 2, 16)
CELL = np.exp(-(PLACES**2) - PLACES[:, None] ** 2)
CELL /= CELL.max()
PEAKS = (1.2, 30, 240, 300, 9000, 40000)
STACK = noise(2, 3, 4, 8, 8)  # time, depth, channel
TINY = {"preset": "quick", "resolution": 16, "kimg": 0.032, "set": {"output.report": False}}


def levels(values, low, high):
    return np.rint((np.asarray(values, float) - low) / (high - low) * 255).clip(0, 255)


def write_each(folder, images, suffix=".tif"):
    folder.mkdir(exist_ok=True)
    for number, image in enumerate(images):
        imagecodecs.imwrite(folder / f"{number}{suffix}", image)
    return folder


def as_files(folder, images):
    return write_each(folder / "set", images)


def as_stack(folder, images):
    tifffile.imwrite(folder / "stack.tif", images, photometric="minisblack")
    return folder / "stack.tif"


def as_npy(folder, images):
    np.save(folder / "set.npy", images)
    return folder / "set.npy"


def as_hdf5(folder, images):
    import h5py

    with h5py.File(folder / "set.h5", "w") as file:
        file["images"] = images
    return folder / "set.h5"


def cells(peaks, dtype, floor=0):
    return np.stack([floor + (peak - floor) * CELL for peak in peaks]).astype(dtype)


def with_value(images, value):
    images[0, 2, 3] = value
    return images


@pytest.mark.parametrize("pack", [as_files, as_stack, as_npy, as_hdf5])
@pytest.mark.parametrize(
    ("images", "low", "high"),
    [
        (cells(PEAKS, np.float32), 0, 40000),
        (cells((0.8, 30, 240), np.float32), 0, 255),
        (cells((2e-9, 8e-9), np.float32), 0, 8e-9),
        (cells((1000, 2500, 4095), np.uint16), 0, 4095),
        (cells((700, 1400), np.uint16), 0, 1400),
        (cells((9000, 50000), np.uint16), 0, 65535),
        (with_value(cells((2000, 4000), np.uint16), 65535), 0, 4095),
        (with_value(cells((0.5, 1), np.float32), 2), 0, 1),
        (with_value(cells((300, 900), np.float32), np.nan), 0, 900),
        (with_value(cells((300, 900), np.float32), np.inf), 0, 900),
        (np.stack([-300 * CELL, 700 * CELL]), -300, 700),
        (np.stack([-1000 * CELL, 3000 * CELL]).astype(np.int16), -1000, 3000),
    ],
    ids=[
        *("counts", "to 255", "fluxes", "12 bits", "odd peak", "16 bits", "hot pixel"),
        *("overshoot", "NaN", "infinity", "negative", "signed"),
    ],
)
def test_a_set_has_one_scale(tmp_path, pack, images, low, high):
    data = open_dataset(pack(tmp_path, images), strict=True)
    assert data.preprocessing.value_range == pytest.approx((low, high))
    expected = levels(np.where(np.isnan(images), low, images), low, high)
    assert np.abs(everything(data)[..., 0] - expected).max() <= 1


def test_deep_pictures_among_others_and_in_memory(tmp_path):
    images = cells((1000, 4095), np.uint16)
    write_each(tmp_path / "set", images, ".png")
    for number in range(40):
        save(tmp_path / f"set/-{number}.png", np.full((16, 16), 90, np.uint8))
    pixels = everything(open_dataset(tmp_path / "set"))[..., 0]
    assert (pixels[:40] == 90).all() and np.array_equal(pixels[40:], levels(images, 0, 4095))
    in_memory = open_dataset([Image.fromarray(image) for image in images])
    assert np.array_equal(everything(in_memory)[..., 0], pixels[40:])


def test_photographs_in_floats_and_in_16_bits_may_share_a_folder(tmp_path):
    write_each(tmp_path, [np.float32(CELL), np.rint(CELL * 65535).astype(np.uint16)])
    assert np.abs(everything(open_dataset(tmp_path))[..., 0] - CELL * 255).max() < 0.51


def test_the_model_keeps_the_scale_for_every_later_picture(tmp_path):
    images = cells(PEAKS, np.float32)
    wherewhat.train(as_files(tmp_path, images), tmp_path / "run", **TINY)
    (tmp_path / "run/model.safetensors").rename(model := tmp_path / "alone.safetensors")
    assert wherewhat.load(model).preprocessing.value_range == (0, 40000)
    file, expected = tmp_path / "set/4.tif", levels(images[4], 0, 40000)
    seen = wherewhat.project(model, file, steps=0, distance="pixel").originals[0, 0]
    assert np.array_equal((seen * 255).round(), expected)
    to = wherewhat.load(model).preprocessing
    for source in (file, as_npy(tmp_path, images[4:5]), open_dataset(file)):
        assert np.array_equal(everything(open_as(source, to))[0, ..., 0], expected)
    wherewhat.data_import(file, tmp_path / "imported")
    with pytest.raises(DataError, match="--value-range=0,40000"):
        open_as(tmp_path / "imported", to)


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True},
        {"imagej": True, "truncate": True, "byteorder": ">"},
        {"ome": True},
        {"compression": "zlib", "bigtiff": True},
    ],
    ids=["ImageJ", "large ImageJ", "OME", "tifffile"],
)
def test_a_hyperstack_gives_each_plane_with_the_chosen_channels(tmp_path, options):
    path = tmp_path / "set/cells.tif"
    path.parent.mkdir()
    tifffile.imwrite(path, STACK, metadata={"axes": "TZCYX"}, photometric="minisblack", **options)
    with pytest.raises(DataError, match=r"cells\.tif: it has 4 channels.*--use-channels 0,1,2"):
        open_dataset(path.parent)
    with pytest.raises(DataError, match="asks for 4"):
        open_dataset(path.parent, use_channels="0,4")
    planes = np.moveaxis(STACK.reshape(6, 4, 8, 8), 1, -1)
    data = open_dataset(path.parent, use_channels="3,0,1")
    assert np.array_equal(everything(data), planes[..., [3, 0, 1]])
    assert data.names == [f"cells.tif#{page}" for page in range(6)]
    assert np.array_equal(everything(open_dataset(path, use_channels=2)), planes[..., 2:3])


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (STACK[0, 0, :3], {"imagej": True, "metadata": {"axes": "CYX"}}),
        (STACK[0, 0, :3], {"ome": True, "metadata": {"axes": "CYX"}}),
        (STACK[0, 0, :3], {"planarconfig": "separate"}),
        (np.moveaxis(STACK[0, 0, :3], 0, -1), {"planarconfig": "contig"}),
    ],
)
def test_three_channels_are_red_green_and_blue(tmp_path, values, options):
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="minisblack", **options)
    assert np.array_equal(everything(open_dataset(tmp_path))[0], np.dstack(STACK[0, 0, :3]))
    with pytest.raises(DataError, match=r"3 channels, and the model takes one.*--use-channels 0"):
        open_as(tmp_path, Preprocessing(resolution=8, channels=1))


def test_channels_of_arrays_and_a_fourth_that_is_no_alpha(tmp_path):
    five = noise(4, 5, 8, 8)
    with pytest.raises(DataError, match=r"5 channels.*--use-channels"):
        open_dataset(five)
    two = everything(open_dataset(five, use_channels=[4, 1]))
    assert np.array_equal(np.moveaxis(two, -1, 1), np.insert(five[:, [4, 1]], 2, 0, axis=1))
    stains = five[:, :4].astype(np.uint16) * 16
    tifffile.imwrite(tmp_path / "a.tif", stains[0], photometric="rgb", planarconfig="separate")
    for source in (stains, tmp_path / "a.tif"):
        with pytest.raises(DataError, match="4 channels"):
            open_dataset(source)
    with pytest.raises(SettingsError, match="one to three"):
        open_dataset(five, use_channels="0,1,2,3")


def test_the_choice_of_channels_is_stored_and_resumed(tmp_path, cli):
    stains = noise(8, 5, 16, 16)
    tifffile.imwrite(tmp_path / "a.tif", stains, imagej=True, metadata={"axes": "ZCYX"})
    command = ["train", tmp_path / "a.tif", "--out", tmp_path / "run", "--preset", "quick"]
    command += ["--resolution", 16, "--set", "output.report=false", "--use-channels", "4,0,2"]
    assert cli(*command, "--kimg", 0.032).status == 0
    assert cli(*command, "--kimg", 0.064, "--resume").status == 0
    found = wherewhat.project(tmp_path / "run", tmp_path / "a.tif", steps=0, distance="pixel")
    assert np.array_equal((found.originals * 255).round(), stains[:, [4, 0, 2]])
    info = json.loads(cli("data", "info", tmp_path / "a.tif", "--use-channels", 1, "--json").stdout)
    assert (info["count"], info["channels"], info["use_channels"]) == (8, 1, [1])


def test_pages_share_their_files_labels_or_have_their_own(tmp_path):
    pages = noise(40, 8, 8)
    (tmp_path / "set").mkdir()
    with tifffile.TiffWriter(tmp_path / "set/a.tif") as writer:
        writer.write(pages, metadata=None)
        writer.write(pages[0, :2, :2], subfiletype=1, metadata=None)  # a thumbnail
    first, second = (Image.fromarray(page).convert("P") for page in pages[:2])
    first.save(tmp_path / "set/b.tif", save_all=True, append_images=[second])
    save(tmp_path / "set/c.png", pages[7])
    (tmp_path / "set/labels.csv").write_text("file,dose\na.tif,1\nb.tif,2\nc.png,3\n")
    for options in ({}, {"factors": "dose"}):  # the second shares the first one's pixels
        data = open_dataset(tmp_path / "set", **options)
        assert np.array_equal(everything(data)[..., 0], pages[[*range(40), 0, 1, 7]])
        assert data.label("dose").tolist() == [1] * 40 + [2, 2, 3]
        assert data.names[39:] == ["a.tif#39", "b.tif#0", "b.tif#1", "c.png"]
    (tmp_path / "t.csv").write_text("kind\n" + "bright\ndark\n" * 20)
    alone = open_dataset(tmp_path / "set/a.tif", labels=tmp_path / "t.csv", where="kind=dark")
    assert np.array_equal(everything(alone)[..., 0], pages[1::2])


def edit(path, out, model=None, **options):
    options = {"keep_detail": True, "steps": 0, "shift": {"red": 2}} | options
    return wherewhat.edit(model or toys.ball(), path, out=out, **options).paths[0]


def test_a_float_picture_with_a_hot_and_a_missing_pixel_keeps_its_values(tmp_path):
    values = np.float32(toys.ball_photo())
    values[3, 3], values[64, 60] = 2, np.nan
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb")
    after = tifffile.imread(edit(tmp_path / "a.tif", tmp_path / "b.tif"))
    assert np.array_equal(after[:16], values[:16]) and np.isnan(after[64, 60]).all()
    assert (after - values)[64, 68] == pytest.approx([0.2, 0, 0], abs=0.03)
    as_png = imagecodecs.imread(edit(tmp_path / "a.tif", tmp_path / "b.png"))
    assert as_png.mean() / 65535 == pytest.approx(np.nanmean(after), abs=0.001)


@pytest.mark.parametrize("suffix", [".png", ".pgm", ".tif"])
def test_a_grey_12_bit_picture_keeps_its_counts(tmp_path, suffix):
    values = np.rint(toys.ball_photo().mean(-1) * 4095).astype(np.uint16)
    values[:2, :2] = 4095
    Image.fromarray(values).save(path := tmp_path / f"a{suffix}")
    after = np.asarray(Image.open(edit(path, tmp_path / "out", keep_paths=True, box="whole")), int)
    assert np.array_equal(after[:16], values[:16])
    assert after[64, 64] - values[64, 64] == pytest.approx(0.299 * 0.2 * 4095, abs=40)


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_an_edited_hyperstack_keeps_its_pages_axes_and_other_channels(tmp_path, kind):
    ball = np.moveaxis(toys.ball_photo(), -1, 0) * 4095
    values = np.stack([np.roll([ball[1], *ball], shift, -1) for shift in (-12, 0, 12)])
    values, path = values.astype(np.uint16), tmp_path / "cells.tif"
    notes = {"axes": "ZCYX", "unit": "um", "Channel": {"Name": ["DAPI", "a", "b", "c"]}}
    scale = {"resolution": (2.5, 2.5), "photometric": "minisblack"}
    tifffile.imwrite(path, values, metadata=notes, **scale, **{kind: True})
    model = toys.ball()
    model.preprocessing = Preprocessing(resolution=32, channels=3, value_range=(0, 4095))
    with pytest.raises(DataError, match=r"cells\.tif: it has 4 channels"):
        edit(path, tmp_path / "out", model)
    with pytest.raises(SettingsError, match=r"is a stack.*\.tif"):
        edit(path, tmp_path / "one.png", model)
    result = edit(path, tmp_path / "out", model, use_channels="1,2,3")
    with tifffile.TiffFile(result) as tiff:
        after, series = tiff.asarray(), tiff.series[0]
        assert (result.name, series.kind, series.axes) == ("cells-edited.tif", kind, "ZCYX")
        assert "DAPI" in tiff.pages.first.description and tiff.pages.first.resolution == (2.5, 2.5)
    assert after.dtype == np.uint16 and np.array_equal(after[:, 0], values[:, 0])
    change = after.astype(int) - values
    for page, centre in enumerate((52, 64, 76)):  # each page is edited where its own ball is
        reddened = change[page, 1] > 400
        assert np.nonzero(reddened)[1].mean() == pytest.approx(centre, abs=2)
        assert change[page, 1:, 64, centre].tolist() == pytest.approx([819, 0, 0], abs=100)
