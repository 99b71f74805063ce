import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image, ImageSequence

import wherewhat
from tests.reporting import toys
from wherewhat.visualization import sheets, tiles
from wherewhat.visualization.pictures import write_progress_pictures

BARS = "tests.reporting.toys:bars"
GAP = 2


def flat(latent_dim=2):
    """Plain 8 px pictures whose grey level is 100 + 40·c₀."""
    return wherewhat.wrap(
        lambda c: ((100 + 40 * c[:, 0]) / 255).clamp(0, 1).view(-1, 1, 1, 1).expand(-1, 1, 8, 8),
        latent_dim=latent_dim,
    )


def levels(image, rows, columns, side):
    """The grey level of each tile, found from the bottom right corner."""
    pixels = np.asarray(image.convert("L"))[::-1, ::-1]
    return pixels[GAP :: side + GAP, GAP :: side + GAP][:rows, :columns][::-1, ::-1]


def test_a_traversal_has_a_row_for_each_code_and_start(tmp_path):
    path = wherewhat.traverse(flat(), out=tmp_path / "t.png", codes=[1, 0], count=2, steps=5)
    found = levels(Image.open(path), 4, 5, 64)
    assert found[2:].tolist() == [[20, 60, 100, 140, 180]] * 2
    assert (found[:2] == found[:2, :1]).all() and found[0, 0] != found[1, 0]


def test_a_traversal_gif_goes_there_and_back(tmp_path):
    gif = Image.open(wherewhat.traverse(flat(), out=tmp_path / "t.GIF", steps=3, limit=1))
    frames = [levels(frame, 1, 2, 64)[0] for frame in ImageSequence.Iterator(gif)]
    assert [frame[0] for frame in frames] == [60, 100, 140, 100]
    assert len({frame[1] for frame in frames}) == 1 and gif.info["loop"] == 0


def test_samples_follow_the_seed_and_the_count(tmp_path):
    def sheet(name, **options):
        return Image.open(wherewhat.sample(flat(), out=tmp_path / name, scale=2, **options))

    first = sheet("a.png", count=6)
    assert first.size == (GAP + 3 * 18, GAP + 2 * 18)
    assert first.tobytes() == sheet("b.png", count=6).tobytes()
    assert first.tobytes() != sheet("c.png", count=6, seed=1).tobytes()
    assert levels(sheet("d.png", count=1), 1, 1, 16) == levels(first, 2, 3, 16)[0, 0]
    assert sheet("e.gif", count=5).n_frames > 24


def test_each_sample_has_its_own_noise():
    def generate(codes, noise_seeds=None):
        return (torch.tensor(noise_seeds or [0] * len(codes)) % 251 / 255).view(-1, 1, 1, 1)

    assert len(np.unique(tiles.sample_tiles(wherewhat.wrap(generate, latent_dim=1), 8, 0))) > 5


def test_still_regions_of_a_gif_do_not_flicker(tmp_path):
    rng = np.random.default_rng(0)
    frames = rng.integers(256, size=(4, 32, 32, 3), dtype=np.uint8)
    frames[:, :16] = frames[0, :16]
    path = tmp_path / "a.gif"
    path.write_bytes(sheets.animation_bytes([Image.fromarray(f) for f in frames], seconds=1))
    shown = np.array([frame.convert("RGB") for frame in ImageSequence.Iterator(Image.open(path))])
    assert len(shown) == 4 and (shown[:, :16] == shown[0, :16]).all()
    assert np.abs(shown.astype(int) - frames).mean() < 16


def test_codes_can_be_named(tmp_path):
    model = flat(3)
    model.code_names = {"hell\nünd " * 30: [1], "light": [2, 0]}
    image = Image.open(wherewhat.traverse(model, out=tmp_path / "t.png", codes="1, light", steps=2))
    assert levels(image, 3, 2, 64)[2].tolist() == [20, 180] and image.width < 320
    with pytest.raises(wherewhat.WherewhatError, match="Did you mean 'light'"):
        wherewhat.traverse(model, out=tmp_path / "u.png", codes="ligt")


@pytest.mark.parametrize(("command", "name"), [("sample", "samples"), ("traverse", "traversal")])
def test_nothing_is_overwritten_without_force(cli, tmp_path, monkeypatch, command, name):
    monkeypatch.chdir(tmp_path)
    target = tmp_path / f"{name}.png"
    target.write_text("mine")
    assert cli(command, BARS).status == 2 and target.read_text() == "mine"
    assert json.loads(cli(command, BARS, "--force", "--json").stdout) == {"path": target.name}
    assert Image.open(target).format == "PNG"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("sample", "--count", 0), "count must be"),
        (("sample", "--count", 10_000, "--scale", 64), "Ask for fewer"),
        (("sample", "--seed", 2**70), "seed must be"),
        (("sample", "--out", "a.bmp"), ".png or .gif"),
        (("sample", "--out", "."), "is a folder"),
        (("traverse", "--codes", "-1"), "codes 0 to 2"),
        (("traverse", "--codes", ""), "no code ''"),
        (("traverse", "--steps", 1), "steps must be"),
        (("traverse", "--limit", "nan"), "limit must be"),
        (("traverse", "--scale", 0), "scale must be"),
    ],
)
def test_mistakes_are_explained(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    outcome = cli(arguments[0], BARS, *arguments[1:])
    assert outcome.status == 2 and message in outcome.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["report", "sample", "traverse", "rotate"])
def test_a_model_without_a_generator_is_refused(name):
    with pytest.raises(wherewhat.WherewhatError, match="cannot make pictures"):
        getattr(wherewhat, name)(wherewhat.wrap(encode=toys.read_bars, latent_dim=3))


def test_progress_pictures(tmp_path):
    write_progress_pictures(flat(), tmp_path / "progress", "000012")
    traversal = Image.open(tmp_path / "progress/000012-traversal.png")
    assert levels(traversal, 2, 7, 64)[0, ::3].tolist() == [20, 100, 180]
    assert Image.open(tmp_path / "progress/000012-samples.png").size == (530, 266)


def test_progress_pictures_do_not_wait_for_matplotlib():
    program = "import sys, wherewhat.visualization.pictures; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_japanese_is_drawn_and_a_group_s_codes_are_told_apart():
    def drawn(label):
        return sheets.sheet(np.zeros((1, 1, 20, 20, 1), np.uint8), 1, row_labels=[label]).tobytes()

    assert drawn("笑顔") != drawn("眼鏡")  # two missing letters would give the same boxes
    model = flat(3)
    model.code_names = {"hair": [2, 0]}
    labels = [tiles.code_label(model, code) for code in range(3)]
    assert labels == ["0 hair 2/2", "code 1", "2 hair 1/2"]
