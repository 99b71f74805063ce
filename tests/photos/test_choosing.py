import logging

import numpy as np
import pytest
from PIL import Image

import wherewhat
from wherewhat.data.framing import usual_size
from wherewhat.data.texture import flat_and_edges
from wherewhat.training.choosing import choose_preset
from wherewhat.training.folder import RunFolder


@pytest.fixture
def choose(tmp_path, caplog):
    caplog.set_level(logging.INFO, "wherewhat")

    def run(source, preset=None, **changes):
        changes = {name.replace("__", "."): value for name, value in changes.items()}
        folder = RunFolder(tmp_path / "run")
        return choose_preset(source, folder, preset, changes, resume=False)

    return run


def test_a_square_is_flat_inside_until_it_is_striped():
    picture, inside = np.zeros((1, 32, 32), np.uint8), 14**2 / 16**2
    picture[:, 8:24, 8:24] = 100
    assert flat_and_edges(picture[..., None]) == (inside, 1 - inside)
    picture[:, 8:24:2, 8:24] += 4
    assert flat_and_edges(picture[..., None]) == (0, 1 - inside)


def test_photographs_get_photos_in_their_own_shape(choose, crops, caplog):
    assert choose(crops(8, 136, 102)) == ("photos", {"data.resolution": "64x48"})
    assert "Chose the preset photos: the pictures have the fine shading" in caplog.text
    assert choose(crops(8, 136, 102), data__resolution=32) == ("photos", {"data.resolution": 32})


def test_drawings_and_noise_get_quick(choose, caplog):
    discs = np.hypot(*np.indices((64, 64)) - 32)[None] < np.arange(8, 16)[:, None, None]
    noise = np.random.default_rng(0).integers(0, 256, (8, 64, 64, 3), np.uint8)
    for source in ("builtin:rooms", discs.astype(np.uint8) * 255, noise):
        assert choose(source) == ("quick", {})
    assert caplog.text.count("Chose the preset quick") == 3


def test_cartoons_get_quick(choose, shared):
    assert choose(shared / "data/cartoon64.npz") == ("quick", {})


def test_enlarging_does_not_make_a_drawing_a_photograph(choose):
    noise = np.random.default_rng(0).integers(0, 256, (8, 16, 16, 3), np.uint8)
    assert choose(noise, data__resolution=64)[0] == "quick"


def test_a_size_that_is_not_square_needs_photos(choose):
    assert choose("builtin:sprites", data__resolution="64x32")[0] == "photos"


@pytest.mark.parametrize("preset", ["quick", "standard"])
def test_a_named_preset_stays_and_is_told_of_photos(choose, crops, caplog, preset):
    assert choose(crops(8, 64, 64), preset) == (preset, {})
    assert "--preset photos suits them better" in caplog.text


@pytest.mark.parametrize(
    "changes", [{"training__batch": 16}, {"photos__codes": 8}, {"data__fit": "pad"}, {"seed": 3}]
)
def test_settings_do_not_change_the_choice(choose, crops, changes):
    assert choose(crops(8, 120, 60), **changes)[0] == "photos"


def test_a_method_brings_its_own_preset(choose, crops):
    assert choose(crops(8, 64, 64), method="dials") == (None, {"method": "dials"})


def cells(noise):
    """Pale discs on black, whose shading changes by less than a level from pixel to pixel."""
    rng = np.random.default_rng(0)
    radius = np.hypot(*np.indices((128, 128)) - 64)[None, ..., None]
    stain = rng.uniform(140, 200, (8, 1, 1, 3)) + radius / 8
    stain = stain + rng.normal(0, noise, (8, 128, 128, 3))
    return (stain * (radius < 56)).round().astype(np.uint8)


def test_smooth_micrographs_are_photographs_and_renderings_are_not(choose):
    assert choose(cells(noise=0.7))[0] == "photos"
    assert choose(cells(noise=0))[0] == "quick"


@pytest.mark.parametrize("size", [16, 32, 64, "96x48"])
def test_the_source_decides_at_any_size_and_an_import_remembers(crops, tmp_path, size):
    # Stripes three pixels wide have flat middles, which shrinking blurs away.
    stripes = np.random.default_rng(0).integers(60, 160, (8, 22, 22, 3), np.uint8)
    drawings = stripes.repeat(3, axis=1).repeat(3, axis=2)[:, :64, :64]
    for name, source in {"drawings": drawings, "photographs": crops(8, 120, 80)}.items():
        imported = wherewhat.data_import(source, tmp_path / name, resolution=size, fit="pad")
        for data in (imported, wherewhat.open_dataset(tmp_path / name, 24), imported.subset([1])):
            assert data.photographic == (name == "photographs")


@pytest.mark.parametrize("size", [32, 64])
def test_cartoons_are_drawings_at_any_size(shared, size):
    assert not wherewhat.open_dataset(shared / "data/cartoon64.npz", size).photographic


def test_other_presets_are_left_alone(choose, crops, caplog):
    assert choose(crops(8, 64, 64), "quick-gan") == ("quick-gan", {})
    assert not caplog.text


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ({"136x102": 9, "102x136": 1}, "64x48"),
        ({"178x218": 5}, "56x64"),
        ({"4000x3000": 5, "3000x4000": 5}, 64),
        ({"4032x3024": 5, "1600x1200": 5}, "64x48"),
        ({"32x32": 5}, 32),
        ({"4000x100": 5}, "256x16"),
        ({"8x8": 5}, 16),
    ],
)
def test_the_usual_size(sizes, expected):
    assert usual_size(sizes) == expected


def test_the_same_command_resumes_a_chosen_run(tmp_path, cli, crops, resnet, monkeypatch):
    monkeypatch.setattr("wherewhat.reporting.report.write_report", lambda *given: given[2].touch())
    folder, run = tmp_path / "pictures", tmp_path / "run"
    folder.mkdir()
    for number, pixels in enumerate(crops(12, 48, 32)):
        Image.fromarray(pixels).save(folder / f"{number}.png")
    first = cli("train", folder, "--out", run, "--kimg", 0.032)
    assert first.status == 0 and "Chose the preset photos" in first.stderr, first.stderr
    assert "12 pictures are too few" in first.stderr
    again = ("--preset", "photos", "--set", "output.report=false", "--resume")
    assert cli("train", folder, "--out", run, "--kimg", 0.064, *again).status == 0
    model = wherewhat.load(run)
    assert (model.resolution, model.provenance.kimg) == ("48x32", 0.064)
