import json

import numpy as np
import pytest
from PIL import Image

import wherewhat
from tests.editing import toys
from wherewhat.editing import job
from wherewhat.editing.projection import Projector
from wherewhat.errors import DataError, SettingsError

NAMES = ["a/one.jpg", "a/深い/one.JPEG", "two.png"]


@pytest.fixture
def folder(tmp_path):
    for place, name in enumerate(NAMES):
        path = tmp_path / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((toys.ball_photo((place / 2, 0, 0), 64) * 255).astype(np.uint8)).save(path)
    return tmp_path / "in"


def edit(folder, out, **options):
    options = {"shift": {"red": 1}, "keep_detail": True, "keep_paths": True, "steps": 0} | options
    return wherewhat.edit(toys.ball(), folder, out=out, **options)


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.*"))


def test_folders_names_and_formats_are_kept(folder, tmp_path):
    edit(folder, tmp_path / "out")
    assert files(tmp_path / "out") == sorted([*NAMES, "before-after.png"])
    assert [Image.open(tmp_path / "out" / name).format for name in NAMES] == ["JPEG", "JPEG", "PNG"]
    edit([folder / name for name in NAMES[:2]], tmp_path / "some")
    assert files(tmp_path / "some") == ["before-after.png", "one.jpg", "深い/one.JPEG"]


def test_several_values_give_several_variants(folder, tmp_path):
    result = edit(folder, tmp_path / "out", shift={"red": "-1,2", "y": 0})
    assert result.columns == ["red=-1", "red=2"] and result.codes.shape == (3, 2, 3)
    less, more = (toys.read_picture(tmp_path / "out" / t / "two.png") for t in result.columns)
    assert (more - less)[32, 36, 0] == pytest.approx(0.3 * 255, abs=5)
    flat = edit(folder / "two.png", tmp_path, shift={"red": [-1, 0.5]}, keep_paths=False)
    assert [path.name for path in flat.paths] == ["two-edited-red=-1.png", "two-edited-red=0.5.png"]


def test_the_sheet_starts_with_the_worst_fit(folder, tmp_path, caplog):
    Image.new("RGB", (64, 64), "blue").save(folder / "z.png")
    sheet = toys.read_picture(edit(folder, tmp_path / "out").sheet)
    assert sheet[30, -140].tolist() == [0, 0, 255] and sheet[160, -140, 0] > 150
    assert "z.png looks unlike" in caplog.text and "two.png" not in caplog.text


@pytest.mark.parametrize("keep_detail", [False, True])
def test_a_damaged_file_is_named_and_skipped_unless_strict(folder, tmp_path, caplog, keep_detail):
    (folder / "a/cut.jpg").write_bytes((folder / NAMES[0]).read_bytes()[:700])
    with pytest.raises(DataError, match=r"cut\.jpg"):
        edit(folder, tmp_path / "out", strict=True, keep_detail=keep_detail)
    result = edit(folder, tmp_path / "out", keep_detail=keep_detail)
    assert list(result.skipped) == [str(folder / "a/cut.jpg")] and "cut.jpg" in caplog.text
    assert result.paths == [tmp_path / "out" / name for name in NAMES] and len(result.codes) == 3


@pytest.mark.parametrize(("inside", "keep_paths"), [("a/out", True), ("out", False), (".", False)])
def test_results_inside_the_folder_are_not_edited_again(folder, inside, keep_paths):
    first, second = (edit(folder, folder / inside, keep_paths=keep_paths, force=True) for _ in "12")
    assert first.paths == second.paths and len(first.paths) == 3


def test_originals_are_never_replaced(folder):
    with pytest.raises(SettingsError, match="replace the original"):
        edit(folder, folder, force=True)


def test_an_interrupted_edit_goes_on_where_it_stopped(folder, tmp_path, monkeypatch):
    out, write = tmp_path / "out", job.write_atomic

    def interrupt(path, content, **options):
        if path.name == "two.png":
            raise KeyboardInterrupt
        write(path, content, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(job, "write_atomic", interrupt)
        edit(folder, out)
    with pytest.raises(SettingsError, match="--resume to continue"):
        edit(folder, out)
    with pytest.raises(SettingsError, match="mix two edits"):
        edit(folder, out, shift={"red": 2}, resume=True)
    with pytest.raises(SettingsError, match="mix two edits"):
        edit(folder, out, steps=3, resume=True)
    assert edit(folder, out, resume=True).paths == [out / "two.png"]
    assert edit(folder, out, resume=True).paths == []
    edit(folder, whole := tmp_path / "whole")
    assert all((out / name).read_bytes() == (whole / name).read_bytes() for name in files(whole))
    Image.open(folder / "two.png").rotate(90).save(folder / "two.png")
    assert edit(folder, out, resume=True).paths == [out / "two.png"]


def test_the_steps_that_were_typed_are_run(cli, folder, tmp_path, monkeypatch):
    toys.untrained_photos().save(model := tmp_path / "m.safetensors")
    searches = []

    def search(self, images, steps):
        searches.append(steps)
        return images.new_zeros(len(images), 8)

    monkeypatch.setattr(Projector, "_search", search)
    command = ("edit", model, folder / "two.png", "--shift", "5=1", "--box", "whole", "--force")
    for typed in ((), ("--steps", 100), ("--steps", 7)):
        assert cli(*command, "--distance", "pixel", "--out", tmp_path / "o", *typed).status == 0
    assert searches == [100, 7]


def test_the_command(cli, folder, tmp_path):
    toys.untrained_photos().save(model := tmp_path / "m.safetensors")
    options = ("--shift", "5=-1,1", "--box", "whole", "--keep-paths", "--json")
    result = json.loads(cli("edit", model, folder, "--out", tmp_path / "out", *options).stdout)
    assert result["paths"][1] == str(tmp_path / "out/5=1" / NAMES[0])
    assert result["boxes"] == [[0, 0, 64, 64]] * 3 and len(result["fit"]) == 3
