import json

import numpy as np
import pytest
import torch
from PIL import Image

import wherewhat
from tests.editing import toys
from wherewhat.data.readers.pages import load_pictures
from wherewhat.data.settings import Preprocessing
from wherewhat.editing import rendering
from wherewhat.editing.photo import PhotoEditor
from wherewhat.errors import SettingsError

CODES = torch.tensor([[1.0, -1.0, 0.5], [-1.5, 0.5, -1.0], [0.0, 1.5, 1.5]])
PICTURES = toys.draw_disc(CODES)


def edit(images, model=None, **options):
    if model is None:
        model = toys.disc()
        wherewhat.name(model, {"place": [0, 1], "size": 2})
    defaults = {"distance": "pixel", "steps": 40, "pull": 0, "out": None}
    return wherewhat.edit(model, images, **defaults | options)


def assert_codes(actual, expected):
    torch.testing.assert_close(actual, torch.tensor(expected), atol=0.03, rtol=0)


def test_codes_are_taken_then_set_then_shifted():
    result = edit(PICTURES[0], from_=PICTURES[1], take="place", set={1: 1}, shift={"1,size": 0.5})
    assert_codes(result.codes, [[-1.5, 1.5, 1.0]])
    assert toys.centre(result.images[0]) == pytest.approx([-1.5, 1.5], abs=0.03)


def test_several_sources_combine_or_fill_a_grid(tmp_path):
    options = {"from_": PICTURES[1:], "take": ["place", "size"]}
    assert_codes(edit(PICTURES[0], **options).codes, [[-1.5, 0.5, 1.5]])
    grid = edit(PICTURES[:2], **options, grid=True, out=tmp_path)
    assert_codes(grid.codes[0], [[-1.5, 0.5, 0.5], [1.0, -1.0, 1.5]])
    assert_codes(grid.codes[1], [[-1.5, 0.5, -1.0], [-1.5, 0.5, 1.5]])
    side = 3 * toys.SIDE
    corner = toys.read_picture(tmp_path / "grid.png")[-side - 2 : -2 : 3, -side - 2 : -2 : 3, 0]
    np.testing.assert_allclose(corner, grid.images[1, 1, 0] * 255, atol=0.51)
    with pytest.raises(SettingsError, match="--grid"):
        edit(PICTURES[0], from_=PICTURES[1:], take="size")


def test_seeds_stand_for_generated_pictures(cli, model_file, tmp_path):
    first, second = (toys.random_codes(1, 6, seed)[0] for seed in (7, 8))
    out = tmp_path / "results"
    arguments = ("--from", "seed:8", "--take", "1,2", "--shift", "4=-1", "--out", out, "--json")
    result = json.loads(cli("edit", model_file, "7", *arguments).stdout)
    expected = torch.cat([first[:1], second[1:3], first[3:]]) - torch.eye(6)[4]
    torch.testing.assert_close(torch.tensor(result["codes"]), expected[None])
    assert result["paths"] == [str(out / "seed-7-edited.png")]
    drawn = wherewhat.load(model_file).generate(expected[None])[0].permute(1, 2, 0) * 255
    np.testing.assert_allclose(toys.read_picture(result["paths"][0]), drawn, atol=0.51)


def test_pictures_of_one_name_get_a_file_each(tmp_path):
    files = [tmp_path / "a" / "x.png", tmp_path / "b" / "X.png"]
    paths = edit(list(map(toys.save_picture, files, PICTURES)), set={2: 0}, out=tmp_path).paths
    assert [path.name for path in paths] == ["x-edited.png", "X-edited-2.png"]


def test_a_photograph_is_turned_upright_and_changes_only_where_the_model_looked(tmp_path):
    def brightness(codes):
        return (0.5 + codes / 10).view(-1, 1, 1, 1).expand(-1, 1, 8, 8)

    upright = np.random.default_rng(0).integers(80, 160, (64, 96, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "photo.png", exif=exif)
    model, out = wherewhat.wrap(brightness, latent_dim=1), tmp_path / "out.png"
    edit(tmp_path / "photo.png", model, shift={0: 2}, keep_detail=True, out=out)
    change = toys.read_picture(out) - upright
    assert np.abs(change[:, 36:60] - 51).max() <= 1
    assert not change[:, :16].any() and not change[:, 80:].any()
    assert 0 < change[0, 22, 0] < change[0, 26, 0] < 51
    assert not Image.open(out).getexif()


@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((161, 96), {}),
        ((96, 48), {"fit": "pad"}),
        ((50, 130), {"fit": "pad"}),
        ((50, 130), {"fit": "stretch"}),
        ((178, 218), {"recipe": "celeba"}),
        ((128, 64), {"recipe": "halves"}),
    ],
)
def test_a_change_lands_where_the_model_saw_it(tmp_path, monkeypatch, size, options):
    monkeypatch.setattr(rendering, "_PIXELS_AT_ONCE", 1000)
    to = Preprocessing(resolution=16, channels=3, **options)
    places = torch.arange(16)
    bump = 0.4 * (-((places - 7) ** 2 + (places[:, None] - 8.5) ** 2) / 3).exp()
    change = torch.stack([bump, -bump, 0 * bump])
    model = wherewhat.wrap(
        lambda codes: 0.5 + codes.clamp(-1, 1)[..., None, None] * change,
        lambda images: torch.zeros(len(images), 1),
        latent_dim=1,
    )
    model.preprocessing, paths = to, [tmp_path / "before.png", tmp_path / "after.png"]
    Image.new("RGB", size, "grey").save(paths[0])
    photo = PhotoEditor(model, steps=0).open(paths[0], "whole")
    paths[1].write_bytes(photo.file(torch.ones(1))[0])
    before, after = load_pictures(paths, to)
    np.testing.assert_allclose(after - before, change, atol=0.04)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "nothing to change"),
        (["--set", "frown=1"], "Known: smile"),
        (["--from", "2", "--take", "smile,frown"], "Known: smile"),
        (["--set", "6=1"], "codes 0 to 5"),
        (["--set", "smile"], "smile=1.5"),
        (["--set", "smile=much"], "not a number"),
        (["--shift", "smile=nan"], "±100"),
        (["--from", "2"], "go together"),
        (["--take", "0"], "go together"),
        (["--from", "2", "--from", "3", *["--take", "0"] * 3], "one for each"),
        (["2", "--set", "0=1", "--out", "one.png"], "--grid"),
        (["--set", "0=1", "--out", "one.gif"], ".png or .jpg"),
        (["--set", "0=1,2", "--out", "one.png"], "2 pictures do not fit"),
        (["--set", "0=1,1.0"], "twice"),
        (["--set", "0=1,"], "not a number"),
        ([f"--set={code}=1,2,3" for code in range(6)], "729 variants"),
        (["--set", "0=1", "--box", "1,2,3"], "LEFT,TOP,RIGHT,BOTTOM"),
        (["--set", "0=1", "--box", "0,0,9,9"], "picture files"),
        (["--set", "0=1", "--keep-paths", "--grid"], "fills a folder"),
        (["missing.jpg", "--set", "0=1"], "no picture 'missing.jpg'"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(
    refused, model_file, monkeypatch, arguments, message
):
    monkeypatch.chdir(model_file.parent)
    wherewhat.name(model_file, {"smile": 3})
    assert message in refused("edit", model_file, "seed:1", *arguments)
    assert list(model_file.parent.iterdir()) == [model_file]


def test_a_result_is_replaced_only_by_force(cli, refused, model_file, tmp_path):
    out = tmp_path / "mine.jpg"
    out.write_bytes(b"mine")
    command = ("edit", model_file, "1", "--set", "0=1", "--out", out)
    assert "--force" in refused(*command) and out.read_bytes() == b"mine"
    assert cli(*command, "--force").status == 0 and Image.open(out).format == "JPEG"
