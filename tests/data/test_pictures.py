"""Folders and zips of picture files, with everything that is awkward about them."""

import io
import json
import struct
import sys
import zipfile
import zlib

import numpy as np
import pytest
import torch
from data.samples import by_name, everything, linear_profile, noise, plain, save
from PIL import Image, PngImagePlugin

from wherewhat.data.opening import open_as, open_dataset
from wherewhat.data.readers.pages import load_pictures
from wherewhat.data.settings import Preprocessing
from wherewhat.errors import DataError


def test_mixed_modes_are_converted_and_counted(tmp_path):
    save(tmp_path / "a.png", plain(90, "L"))
    save(tmp_path / "b.png", plain(1, "1"))
    save(tmp_path / "c.png", plain((60, 255), "LA"))
    save(tmp_path / "d.png", plain((30, 30, 30)).quantize())
    grey = open_dataset(tmp_path)
    assert everything(grey)[:, 0, 0].tolist() == [[90], [255], [60], [30]]

    save(tmp_path / "e.png", plain((10, 200, 30)).quantize())
    save(tmp_path / "f.png", plain((1, 2, 3)))
    data = open_dataset(tmp_path)
    assert everything(data)[[0, 4, 5], 0, 0].tolist() == [[90, 90, 90], [10, 200, 30], [1, 2, 3]]
    assert data.manifest.modes == {"L": 1, "1": 1, "LA": 1, "P": 2, "RGB": 1}


def test_one_colour_picture_after_many_grey_ones(tmp_path):
    greys = noise(70, 256, 256)  # more than is widened in one step
    for index, grey in enumerate(greys):
        save(tmp_path / f"{index:02}.bmp", grey)
    save(tmp_path / "last.bmp", plain("red", size=(256, 256)))
    data = open_dataset(tmp_path)
    assert np.array_equal(everything(data)[:70], greys[..., None].repeat(3, axis=-1))
    assert data.fingerprint == open_dataset(everything(data)).fingerprint


@pytest.mark.parametrize(
    ("background", "expected"), [("white", [255] * 3), ("#0000ff", [0, 0, 255])]
)
def test_hidden_colours_never_show(tmp_path, background, expected):
    hidden = noise(30, 30, 4) * np.uint8([1, 1, 1, 0])
    save(tmp_path / "rgba.png", hidden)
    save(tmp_path / "rgba.webp", hidden, lossless=True, exact=True)
    save(tmp_path / "la.png", hidden[..., 2:])
    save(tmp_path / "keyed.png", plain("red"), transparency=(255, 0, 0))
    save(tmp_path / "palette.gif", plain("red").quantize(), transparency=0)
    assert (everything(open_dataset(tmp_path, 16, background=background)) == expected).all()


@pytest.mark.parametrize(("name", "dtype"), [("a.png", "<u2"), ("a.tif", "<u2"), ("a.tif", ">u2")])
def test_a_16_bit_ramp_stays_a_ramp(tmp_path, caplog, name, dtype):
    ramp = np.arange(256).reshape(16, 16)
    save(tmp_path / name, (ramp * 257).astype(dtype))
    assert np.array_equal(everything(open_dataset(tmp_path))[0, ..., 0], ramp)
    assert not caplog.text


def test_a_jpeg_without_its_end_marker_is_read_only_if_it_is_whole(tmp_path):
    for kind, options in (("plain", {}), ("progressive", {"progressive": True})):
        whole = save(tmp_path / kind / "whole.jpg", noise(64, 64, 3), **options).read_bytes()
        endings = {"bare": whole[:-2], "half": whole[:-1], "padded": whole[:-2] + bytes(99)}
        cut = {"cut": whole[:-40], "halved": whole[: len(whole) // 2]}
        for name, content in (endings | cut).items():
            (tmp_path / kind / f"{name}.jpg").write_bytes(content)
        data = open_dataset(tmp_path / kind)
        assert data.names == ["bare.jpg", "half.jpg", "padded.jpg", "whole.jpg"]
        assert (everything(data) == np.asarray(Image.open(io.BytesIO(whole)))).all()


def test_cmyk_progressive_and_profiles_give_srgb(tmp_path):
    colour = (200, 100, 50)
    save(tmp_path / "cmyk.jpg", plain((55, 155, 205, 0), "CMYK"), quality=98)
    save(tmp_path / "progressive.jpg", plain(colour), progressive=True, quality=98)
    save(tmp_path / "broken profile.png", plain(colour), icc_profile=b"not a profile")
    linear = tuple(round(255 * ((c / 255 + 0.055) / 1.055) ** 2.4) for c in colour)
    save(tmp_path / "linear.png", plain(linear), icc_profile=linear_profile())
    save(tmp_path / "linear alpha.png", plain((*linear, 255), "RGBA"), icc_profile=linear_profile())
    pixels = everything(open_dataset(tmp_path)).astype(int)
    assert len(pixels) == 5
    assert abs(pixels - colour).max() <= 2


def test_heic_is_read_upright(tmp_path):
    pytest.importorskip("pillow_heif").register_heif_opener()
    upright = np.zeros((64, 32, 3), np.uint8)
    upright[:32] = (220, 40, 40)
    exif = Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / "IMG_1.HEIC", np.rot90(upright), exif=exif.tobytes(), quality=95)
    data = open_dataset(tmp_path, 8, "stretch")
    assert abs(everything(data)[0, [1, 6], 4].astype(int) - [(220, 40, 40), (0, 0, 0)]).max() < 8
    assert data.manifest.sizes == {"32x64": 1}


def test_heic_without_the_extra_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    monkeypatch.setattr("wherewhat.imagefiles.pillow._formats", lambda: ["PNG"])
    (tmp_path / "IMG_1.HEIC").write_bytes(b"\0\0\0\x18ftypheic" + bytes(64))
    with pytest.raises(DataError, match="'heic' extra"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("ending", ["png", "jpg", "webp", "tif"])
def test_orientation_comes_before_the_crop(tmp_path, ending):
    upright = np.zeros((218, 178), np.uint8)
    upright[57:121, 25:153] = 255  # the upper half of the CelebA crop
    exif = Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / f"a.{ending}", np.rot90(upright), exif=exif)
    data = open_dataset(tmp_path, 2, recipe="celeba", channels=1)
    assert abs(everything(data)[0, ..., 0].astype(int) - [[255, 255], [0, 0]]).max() < 4
    assert data.manifest.sizes == {"178x218": 1}


def test_every_exif_sample_comes_out_upright(shared):
    pictures = by_name(open_dataset(shared / "images/exif", 32))
    upright = Image.open(shared / "images/exif/Landscape_1.jpg").resize(
        (32, 32), box=(300, 0, 1500, 1200)
    )
    assert len(pictures) == 9
    assert max(abs(p - np.asarray(upright)).mean() for p in pictures.values()) < 3


def test_all_of_pngsuite_is_read(shared):
    data = open_dataset(shared / "images/pngsuite", background="magenta", strict=True)
    pictures = {name[-12:-4]: pixels for name, pixels in by_name(data).items()}
    assert len(pictures) == 161
    for name, pixels in pictures.items():
        if name.startswith("basi"):  # interlaced twins
            assert np.array_equal(pixels, pictures[name.replace("basi", "basn")])
        if name.startswith(("tb", "tp1")):  # every kind of transparent colour
            assert pixels[0, 0].tolist() == [255, 0, 255], name


def zipped(folder):
    with zipfile.ZipFile(path := folder.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.rglob("*"):
            archive.write(file, file.relative_to(folder))
    return path


@pytest.mark.parametrize("pack", [lambda folder: folder, zipped])
def test_odd_names_are_read_and_clutter_is_ignored(tmp_path, pack):
    folder = tmp_path / "my [best] pictures"
    names = [
        "A.JPG",
        "b (1).jpeg",
        "png named.jpg",
        "no ending",
        "写真/café [2].webp",
        "c.bmp",
        "d.gif",
        "e.TIFF",
    ]
    for name, kind in zip(
        names, ["JPEG", "JPEG", "PNG", "PNG", "WEBP", "BMP", "GIF", "TIFF"], strict=True
    ):
        save(folder / name, plain((0, 102, 204)), format=kind)
    save(folder / "__MACOSX/x.png", plain("red"))
    for clutter in ("._A.JPG", ".DS_Store", "Thumbs.db", "LICENSE.txt"):
        (folder / clutter).write_text("BM is not always a bitmap")
    data = open_dataset(pack(folder), strict=True)
    assert data.names == sorted(names)
    assert abs(everything(data).astype(int) - (0, 102, 204)).max() <= 3


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_zip_names_whose_encoding_is_not_declared(tmp_path, encoding):
    stored = "café.png".encode(encoding)
    save(tmp_path / "set" / ("x" * len(stored)), plain("red"), format="PNG")
    archive = zipped(tmp_path / "set")
    archive.write_bytes(archive.read_bytes().replace(b"x" * len(stored), stored))
    assert open_dataset(archive).names == ["café.png"]


def test_links_are_followed_once_and_runs_are_left_out(tmp_path):
    save(tmp_path / "elsewhere/a.png", plain("red"))
    save(tmp_path / "set/run/progress/samples.png", plain("blue"))
    for name in ("config.toml", "log.jsonl"):
        (tmp_path / "set/run" / name).touch()
    (tmp_path / "set/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/loop").symlink_to(tmp_path / "set")
    assert open_dataset(tmp_path / "set").names == ["linked/a.png"]


@pytest.mark.parametrize(
    ("fit", "top", "middle"),
    [
        ("crop", [80, 80, 120, 120], [80, 80, 120, 120]),
        ("pad", [255] * 4, [40, 80, 120, 160]),
        ("stretch", [40, 80, 120, 160], [40, 80, 120, 160]),
    ],
)
def test_fits_and_their_reuse(tmp_path, fit, top, middle):
    path = save(tmp_path / "wide.png", np.tile(np.uint8([40, 80, 120, 160]).repeat(4), (8, 1)))
    save(tmp_path / "x.png", noise(50, 31))
    data = open_dataset(tmp_path, 4, fit)
    assert data.pixels([0])[0, :2, :, 0].tolist() == [top, middle]
    stored = Preprocessing.model_validate_json(data.preprocessing.model_dump_json())
    assert open_as(tmp_path, stored).fingerprint == data.fingerprint
    files = [path, io.BytesIO((tmp_path / "x.png").read_bytes())]
    assert torch.equal(load_pictures(files, stored), data.images([0, 1]))


@pytest.mark.parametrize("side", [32, 24])
def test_scaling_down_does_not_alias(tmp_path, side):
    board = np.uint8(255) * (np.indices((64, 64)).sum(0) % 2).astype(np.uint8)
    save(tmp_path / "a.png", board)
    pixels = everything(open_dataset(tmp_path, side))
    assert abs(pixels.astype(int) - 128).max() <= 4
    assert np.array_equal(pixels, everything(open_dataset(board[None], side)))


def test_own_size_is_bounded_for_mixed_sizes(tmp_path):
    for index, size in enumerate([(900, 600), (640, 480), (20, 30)]):
        save(tmp_path / f"{index}.jpg", plain("red", size=size))
    assert open_dataset(tmp_path).resolution == 256


def test_the_celeba_crop(tmp_path):
    face = noise(218, 178, 3)
    save(tmp_path / "celeba/000001.png", face)
    data = open_dataset(zipped(tmp_path / "celeba"), recipe="celeba")
    assert np.array_equal(everything(data)[0], face[57:185, 25:153])


def test_pairs_are_split_and_both_halves_keep_the_label(tmp_path):
    pairs = noise(2, 16, 32, 3)
    paths = [save(tmp_path / f"{index}_AB.png", pair) for index, pair in enumerate(pairs)]
    (tmp_path / "labels.csv").write_text("file,kind\n0_AB.png,boot\n1_AB.png,heel\n")
    data = open_dataset(tmp_path, recipe="halves")
    assert np.array_equal(everything(data), [half for pair in pairs for half in np.hsplit(pair, 2)])
    assert data.factors[:, 0].tolist() == [0, 0, 1, 1]
    assert torch.equal(load_pictures(paths, data.preprocessing), data.images([1, 3]))


@pytest.mark.parametrize("labelled", [True, False])
def test_stylegan2_ada_zip(tmp_path, labelled):
    images, names = noise(3, 8, 8, 3), [f"00000/img{i:08}.png" for i in range(3)]
    for name, image in zip(names, images, strict=True):
        save(tmp_path / "set" / name, image)
    labels = [[names[2], 0], [names[0], 10], [names[1], 2]] if labelled else None
    (tmp_path / "set/dataset.json").write_text(json.dumps({"labels": labels}))
    data = open_dataset(zipped(tmp_path / "set"))
    assert np.array_equal(everything(data), images)
    assert data.factors.tolist() == [[2], [1], [0]] if labelled else data.factors is None


def test_broken_files_are_skipped_by_name_unless_strict(tmp_path, caplog):
    whole = save(tmp_path / "b.jpg", noise(64, 64, 3)).read_bytes()
    save(tmp_path / "sub/d.png", plain("red"))
    (tmp_path / "a cut.jpg").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "sub/c.png").touch()
    (tmp_path / "labels.csv").write_text("file,n\na cut.jpg,1\nb.jpg,2\nsub/c.png,3\nsub/d.png,4\n")
    with pytest.raises(DataError, match=r"a cut\.jpg.*--strict"):
        open_dataset(tmp_path, strict=True)
    data = open_dataset(tmp_path)
    assert data.names == ["b.jpg", "sub/d.png"]
    assert [data.factor_values[0][c] for c in data.factors[:, 0]] == ["2", "4"]
    assert "a cut.jpg" in caplog.text
    assert "sub/c.png (the file is empty)" in caplog.text
    with pytest.raises(DataError, match=r"a cut\.jpg.*--strict"):  # now from the cache
        open_dataset(tmp_path, strict=True)
    with pytest.raises(DataError, match=r"sub/c\.png: the file is empty"):
        load_pictures([tmp_path / "sub/c.png"], data.preprocessing)


def test_no_usable_picture_says_what_was_found(tmp_path):
    (tmp_path / "clip.mp4").write_text("x")
    with pytest.raises(DataError, match=rf"{tmp_path}.*1 \.mp4"):
        open_dataset(tmp_path)
    (tmp_path / "page.png").write_text("<html>")
    with pytest.raises(DataError, match=rf"{tmp_path}.*page\.png \(not a picture"):
        open_dataset(tmp_path)


def test_a_picture_past_the_limit_is_refused_from_its_header(tmp_path):
    content = bytearray(save(tmp_path / "huge.png", plain(0, "L")).read_bytes())
    content[16:24] = struct.pack(">2I", 60_000, 60_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "huge.png").write_bytes(content)
    with pytest.raises(DataError, match="60000×60000 pixels, past the limit"):
        open_dataset(tmp_path)


def test_pillows_lower_limit_does_not_apply_and_is_left_alone(tmp_path, monkeypatch):
    save(tmp_path / "a.png", noise(20, 20))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert len(open_dataset(tmp_path, strict=True)) == 1
    assert Image.MAX_IMAGE_PIXELS == 10


def test_a_png_with_megabytes_of_metadata(tmp_path):
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", "<history/>" * 200_000, zip=True)
    save(tmp_path / "a.png", plain("red"), pnginfo=notes)
    save(tmp_path / "b.png", plain("red"), icc_profile=bytes(2_000_000))
    assert (everything(open_dataset(tmp_path, strict=True)) == (255, 0, 0)).all()


@pytest.mark.parametrize("failure", [MemoryError(), OSError("broken data stream")])
def test_too_little_memory_is_not_blamed_on_the_file(tmp_path, monkeypatch, failure):
    def fail(*_):
        raise failure

    save(tmp_path / "a.jpg", plain("red"))
    monkeypatch.setattr("wherewhat.imagefiles.pillow._load", fail)
    monkeypatch.setattr("wherewhat.imagefiles.reading._DECODER_BYTES", 2**50)
    with pytest.raises(DataError, match=r"a\.jpg: too little memory"):
        open_dataset(tmp_path)


def test_a_run_in_the_folder_of_its_pictures_adds_none_to_them(tmp_path):
    for name in ("a.png", "progress/step-0000000001-samples.png"):
        save(tmp_path / name, plain(200, "L"))
    assert len(open_dataset(tmp_path)) == 2
    for name in ("config.toml", "log.jsonl"):
        (tmp_path / name).touch()
    assert open_dataset(tmp_path).names == ["a.png"]
