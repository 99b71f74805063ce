import io

import imagecodecs
import numpy as np
import pytest
import tifffile
import torch
from PIL import ExifTags, Image, ImageCms

import wherewhat
from tests.editing import toys
from wherewhat.data.settings import Preprocessing
from wherewhat.editing.locating import overlap
from wherewhat.editing.photo import PhotoEditor
from wherewhat.errors import DataError

Tag = ExifTags.Base
DATE = "2021:05:06 07:08:09"
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def as_bytes(values):
    return np.rint(values * 255).astype(np.uint8)


def edit(images, out, model=None, **options):
    options = {"keep_detail": True, "steps": 0} | options
    return wherewhat.edit(model or toys.ball(), images, out=out, **options)


def reddened(path, amount=2):
    return edit(path, path.parent / f"by {amount}", shift={"red": amount}, keep_paths=True).paths[0]


def test_detail_moves_with_the_subject_and_leaves_no_ghost(tmp_path):
    before, wanted = as_bytes(toys.ball_photo()), as_bytes(toys.ball_photo((1, 0, 0)))
    edit(Image.fromarray(before), tmp_path / "a.png", shift={"x": 1})
    after = toys.read_picture(tmp_path / "a.png")
    rings = np.s_[52:76, 60:84, 1]
    assert np.corrcoef(after[rings].ravel(), wanted[rings].ravel())[0, 1] > 0.6  # 0 if unmoved
    assert np.abs(after - wanted)[56:72, 34:42].max() <= 6
    assert np.array_equal(after[:16], before[:16])


def test_a_new_colour_keeps_the_detail(tmp_path):
    edit(Image.fromarray(as_bytes(toys.ball_photo())), tmp_path / "a.png", shift={"red": 2})
    gap = toys.read_picture(tmp_path / "a.png") - as_bytes(toys.ball_photo((0, 0, 2)))
    assert np.abs(gap).mean() < 0.5 and np.abs(gap[52:76, 52:76]).max() <= 8
    assert not gap[as_bytes(toys.ball_photo())[..., 1] > 175].clip(0).any()


def test_faint_stirring_is_dropped_but_a_mild_change_beside_a_strong_one_is_not(tmp_path):
    def generate(codes):
        image = torch.full((len(codes), 1, 32, 32), 0.2) + 0.02 * codes[:, :1, None, None]
        image[..., :12, :12] += 0.7 * codes[:, :1, None, None]
        image[..., 20:, 20:] += 0.15 * codes[:, 1:, None, None]
        return image.clamp(0, 1)

    model = wherewhat.wrap(generate, lambda images: torch.zeros(len(images), 2), 2)
    edit(Image.new("L", (64, 64), 51), tmp_path / "a.png", model, shift={"0,1": 1}, box="whole")
    change = toys.read_picture(tmp_path / "a.png") - 51
    assert change[[8, 56, 60], [8, 56, 4]].tolist() == pytest.approx([184, 43, 0], abs=1)


def test_a_photos_model_writes_the_photograph_and_others_their_drawing(tmp_path):
    photo = Image.fromarray(as_bytes(toys.ball_photo())[:90])
    for model, size in ((toys.untrained_photos(), (128, 90)), (toys.untrained(), (16, 16))):
        result = wherewhat.edit(model, photo, shift={5: 2}, steps=0, out=tmp_path, force=True)
        assert Image.open(result.paths[0]).size == size
        assert len(repr(result)) < 100 and "<img" in result._repr_html_()


def scene(path):
    pixels = np.full((200, 300, 3), 178, np.uint8)
    pixels[:, :100] = (
        np.random.default_rng(0).integers(256, size=(20, 10, 3)).repeat(10, 0).repeat(10, 1)
    )
    pixels[90:186, 190:286] = as_bytes(toys.ball_photo(side=96))
    Image.fromarray(pixels).save(path)
    return pixels


@pytest.mark.parametrize("box", [None, "190,90,286,186"])
def test_the_subject_is_found_and_the_rest_is_untouched(tmp_path, caplog, box):
    caplog.set_level("INFO")
    before = scene(tmp_path / "scene.png")
    result = edit(tmp_path / "scene.png", tmp_path / "out.png", shift={"red": 2}, box=box)
    left, top, right, bottom = found = result.boxes[0]
    assert overlap(torch.tensor(found), torch.tensor([190, 90, 286, 186])) > 0.7
    assert (f"--box {left},{top},{right},{bottom}" in caplog.text) == (box is None)
    change = toys.read_picture(tmp_path / "out.png") - before
    assert change[138, 238].tolist() == pytest.approx([51, 0, 0], abs=4)
    change[top:bottom, left:right] = 0
    assert not change.any()


def test_a_part_of_a_subject_on_a_backdrop_is_not_taken_for_all_of_it():
    pixels = np.full((200, 200, 3), 178, np.uint8)
    pixels[20:84, 20:84] = as_bytes(toys.ball_photo(side=64))
    assert PhotoEditor(toys.ball(), steps=0).open(Image.fromarray(pixels)).box[2] < 110
    pixels[50:54, 84:110] = pixels[40:64, 100:110] = 40
    assert PhotoEditor(toys.ball(), steps=0).open(Image.fromarray(pixels)).box == (0, 0, 200, 200)


def test_an_unlike_picture_gets_a_warning_with_its_fit(tmp_path, caplog):
    scene(tmp_path / "scene.png")
    result = edit(tmp_path / "scene.png", None, shift={"red": 1}, box=(0, 0, 100, 100))
    assert result.fit[0] < 0.3 and f"fit is {result.fit[0]:.2f}" in caplog.text
    with pytest.raises(DataError, match="300×200"):
        edit(tmp_path / "scene.png", None, shift={"red": 1}, box=(280, 0, 400, 100))


def test_a_preview_is_the_file_in_small(tmp_path):
    scene(tmp_path / "scene.png")
    photo = PhotoEditor(toys.ball(), steps=0).open(tmp_path / "scene.png", (190, 90, 286, 186))
    codes = photo.codes + torch.tensor([1.0, 0, 2])
    content, suffix = photo.file(codes)
    small = np.asarray(Image.open(io.BytesIO(content)).resize((150, 100)), int)
    assert suffix == ".png" and np.abs(small - photo.preview(codes, 150))[:, 60:].max() < 12
    part = (200, 100, 300, 200)
    assert (
        np.abs(
            np.asarray(Image.open(io.BytesIO(content)).crop(part), int)
            - photo.preview(codes, 150, part)
        ).max()
        <= 2
    )


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_the_profile_dpi_and_date_survive_and_zero_changes_nothing(tmp_path, suffix):
    exif, path = Image.Exif(), tmp_path / f"a{suffix}"
    exif[Tag.DateTime] = DATE
    picture = Image.fromarray(as_bytes(toys.ball_photo()))
    picture.save(path, exif=exif, dpi=(300, 300), icc_profile=PROFILE)
    assert reddened(path, 0).read_bytes() == path.read_bytes()
    as_png = edit(path, tmp_path / "b.png", shift={"red": 2}).paths[0]
    before = Image.open(path)
    for after in map(Image.open, (reddened(path), as_png)):
        assert after.getexif()[Tag.DateTime] == DATE and after.info["icc_profile"] == PROFILE
        if suffix != ".webp":
            assert list(map(float, after.info["dpi"])) == pytest.approx([300, 300], abs=0.01)
        assert after.getpixel((64, 64))[0] - before.getpixel((64, 64))[0] == pytest.approx(
            51, abs=8
        )


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bits_and_alpha_survive(tmp_path, suffix):
    noise = np.random.default_rng(0).integers(200, size=(128, 128, 4))
    values = (np.dstack([toys.ball_photo(), np.ones((128, 128))]) * 65535 - noise).astype(np.uint16)
    values[:4, :4, 3] = 0
    path = tmp_path / f"a{suffix}"
    if suffix == ".png":
        path.write_bytes(imagecodecs.png_encode(values.copy()))
    else:
        tifffile.imwrite(path, values, photometric="rgb", extrasamples=["unassalpha"])
    after = imagecodecs.imread(reddened(path))
    assert after.dtype == np.uint16 and np.array_equal(after[..., 3], values[..., 3])
    assert np.array_equal(after[:16], values[:16])
    assert (int(after[64, 64, 0]) - int(values[64, 64, 0])) / 65535 == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        ("L", ".pgm"),
        ("LA", ".png"),
        ("P", ".gif"),
        ("CMYK", ".jpg"),
        ("RGB", ".bmp"),
        ("RGB", ".avif"),
    ],
)
def test_other_modes_and_formats_are_kept(tmp_path, mode, suffix):
    path = tmp_path / f"a{suffix}"
    picture = Image.fromarray(as_bytes(toys.ball_photo()))
    picture.convert(mode, palette=Image.Palette.ADAPTIVE).save(path)
    before, after = Image.open(path), Image.open(reddened(path))
    assert (after.mode, after.format) == (before.mode, before.format)
    old, new = (np.asarray(each.convert("L"), int)[56:72, 56:72].mean() for each in (before, after))
    assert new - old == pytest.approx(0.299 * 51, abs=3)


def test_a_deep_tiff_whose_zero_is_white_is_not_inverted(tmp_path):
    values = (toys.ball_photo()[..., 1] * 65535).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", 65535 - values, photometric="miniswhite")
    assert np.array_equal(tifffile.imread(reddened(tmp_path / "a.tif"))[:16], values[:16])


def test_a_twelve_bit_picture_stays_on_its_own_scale(tmp_path):
    model, values = toys.ball(), (toys.ball_photo() * 4095).astype(np.uint16)
    model.preprocessing = Preprocessing(resolution=32, channels=3, value_range=(0, 4095))
    tifffile.imwrite(tmp_path / "a.tif", values)
    edit(tmp_path / "a.tif", tmp_path / "b.tif", model, set={"red": 2})
    change = tifffile.imread(tmp_path / "b.tif").astype(int) - values
    assert change[64, 64].tolist() == pytest.approx([819, 0, 0], abs=80)


def test_every_orientation_gives_the_same_upright_result(shared, tmp_path):
    model, files = toys.untrained_photos(), sorted((shared / "images/exif").glob("*_[1-8].jpg"))[:8]
    for file in files:
        picture = Image.open(file)
        picture.reduce(10).save(tmp_path / file.name, exif=picture.getexif())
    previews = [PhotoEditor(model).open(tmp_path / file.name, "whole") for file in files]
    results = [Image.open(io.BytesIO(photo.file(photo.codes + 0.5)[0])) for photo in previews]
    small = np.stack([result.convert("L").resize((24, 16)) for result in results]).astype(int)
    assert len(files) == 8 and np.abs(small - small[0]).mean((1, 2)).max() < 2
    assert {result.getexif().get(Tag.Orientation, 1) for result in results} == {1}
