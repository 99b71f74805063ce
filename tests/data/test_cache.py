"""The cache, imported folders, Dataset, and the data commands."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from collections import namedtuple

import numpy as np
import pytest
from data.samples import everything, noise, plain, save
from PIL import Image

from wherewhat.api.data import data_import, data_info
from wherewhat.data import opening
from wherewhat.data.opening import open_as, open_dataset
from wherewhat.data.store import PixelFile
from wherewhat.errors import DataError, SettingsError

KILLED_MIDWAY = """
import os, signal, sys
from wherewhat.data.store import PixelFile
from wherewhat.api.data import data_import, data_info
PixelFile.finish = lambda self: os.kill(os.getpid(), signal.SIGKILL)
data_import(*sys.argv[1:]) if sys.argv[2:] else data_info(sys.argv[1])
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEREWHAT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def folder(tmp_path):
    for index, image in enumerate(noise(4, 16, 24, 3)):
        save(tmp_path / f"set/{index}.png", image)
    (tmp_path / "set/labels.csv").write_text("file,kind\n0.png,[b]x\n1.png,y\n2.png,y\n9.png,y\n")
    return tmp_path / "set"


def test_a_source_is_decoded_once(folder, monkeypatch):
    first = open_dataset(folder)
    monkeypatch.setattr(opening, "write_import", None)
    (folder / "notes.txt").write_text("no picture")
    assert open_as(folder, first.preprocessing).fingerprint == first.fingerprint
    assert open_dataset(first.source, 16).factor_names == ["kind"]


def test_a_changed_source_or_setting_is_noticed(folder, cache):
    path = save(folder / "0.bmp", plain("red"))
    before, status = open_dataset(folder, 8), path.stat()
    save(path, plain("blue"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))  # same size, same date
    assert open_dataset(folder, 8).pixels([0])[0, 0, 0].tolist() == [0, 0, 255]
    assert before.pixels([0])[0, 0, 0].tolist() == [255, 0, 0]
    (folder / "labels.csv").write_text("file,other\n0.png,1\n")
    assert open_dataset(folder, 8).factor_names == ["other"]
    assert len(list(cache.rglob("pixels.npy"))) == 1
    settings = [{}, {"fit": "pad"}, {"fit": "pad", "background": "black"}, {"channels": 1}]
    assert len({open_dataset(folder, 8, **s).fingerprint for s in settings}) == 4


def test_a_damaged_cache_is_rebuilt(folder, cache):
    fingerprint = open_dataset(folder).fingerprint
    os.truncate(next(cache.rglob("pixels.npy")), 500)
    assert open_dataset(everything(open_dataset(folder))).fingerprint == fingerprint
    assert len(list(cache.rglob("pixels.npy"))) == 1


def test_a_killed_import_is_never_taken_for_a_whole_one(folder, cache, tmp_path):
    for arguments in ([folder], [folder, tmp_path / "out"]):
        status = subprocess.call([sys.executable, "-c", KILLED_MIDWAY, *arguments])
        assert status == -signal.SIGKILL
    assert not (tmp_path / "out").exists()
    assert len(open_dataset(folder)) == len(data_import(folder, tmp_path / "out")) == 4
    assert not list(tmp_path.rglob("*.partial"))


def test_processes_that_start_together_share_one_import(tmp_path, cache):
    np.save(tmp_path / "a.npy", noise(3000, 32, 32))
    script = "import sys, wherewhat; print(wherewhat.open_dataset(sys.argv[1], 24).fingerprint)"
    command = [sys.executable, "-c", script, tmp_path / "a.npy"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    printed = {process.communicate()[0].strip() for process in processes}
    assert printed == {open_dataset(tmp_path / "a.npy", 24).fingerprint}
    assert len(list(cache.rglob("pixels.npy"))) == 1


def test_disk_space_is_checked_first(folder, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(10**8))
    with pytest.raises(DataError, match=r"need 201 MB of disk space.*100 MB free"):
        open_dataset(folder, 4096)


def test_a_disk_that_fills_up_is_named(cli, folder, cache, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(PixelFile, "append", fail)
    out = tmp_path / "out"
    for place, arguments in {
        cache: ["info", folder],
        out: ["import", folder, "--out", out],
    }.items():
        outcome = cli("data", *arguments)
        assert outcome.status == 2
        assert f"{place}: No space left on device. Make room" in outcome.stderr
    assert not out.exists()
    assert not list(tmp_path.rglob("*.partial"))


def test_an_imported_folder_stands_alone(folder, tmp_path, caplog):
    original = data_import(folder, tmp_path / "out", resolution=8, fit="pad")
    shutil.rmtree(folder)
    moved = open_dataset((tmp_path / "out").rename(tmp_path / "moved"))
    assert (moved.preprocessing, moved.names) == (original.preprocessing, original.names)
    assert np.array_equal(np.load(tmp_path / "moved/pixels.npy"), everything(original))
    smaller = open_dataset(tmp_path / "moved", 4)
    means = everything(original).reshape(4, 4, 2, 4, 2, 3).mean(axis=(2, 4))
    assert abs(everything(smaller) - means).max() <= 0.5
    assert smaller.preprocessing.fit == "pad"
    assert smaller.factors[:, 0].tolist() == [0, 1, 1, -1]
    assert open_dataset(tmp_path / "moved", recipe="celeba").preprocessing.recipe == "none"
    assert "Start from the original files" in caplog.text


def test_a_newer_or_damaged_import_says_so(folder, tmp_path):
    data_import(folder, out := tmp_path / "out")
    (out / "pixels.npy").unlink()
    with pytest.raises(DataError, match=r"pixels\.npy is missing or damaged"):
        open_dataset(out)
    (out / "wherewhat-data.json").write_text('{"format_version": 3}')
    with pytest.raises(DataError, match="newer wherewhat"):
        open_dataset(out)


def test_force_replaces_only_an_import(folder, tmp_path):
    data_import(folder, out := tmp_path / "out")
    with pytest.raises(SettingsError, match="--force"):
        data_import(folder, out, resolution=4)
    with pytest.raises(DataError):
        data_import(np.zeros((0, 8, 8)), out, force=True)
    assert open_dataset(out).resolution == 16
    assert data_import(folder, out, resolution=4, force=True).resolution == 4
    with pytest.raises(SettingsError, match="other than an import"):
        data_import(out, folder, force=True)
    assert len(list(folder.iterdir())) == 5


def test_subsets_and_resizing_an_open_dataset(folder):
    data = open_dataset(folder, fit="pad", resolution=8)
    assert open_dataset(data) is open_dataset(data, 8) is data
    assert open_dataset(data, 24).fingerprint == open_dataset(folder, 24, "pad").fingerprint
    cropped = open_dataset(folder, 8)
    assert open_as(data, cropped.preprocessing).fingerprint == cropped.fingerprint
    part = data.subset([3, 0, 2]).subset([1, 0])
    assert np.array_equal(everything(part), data.pixels([0, 3]))
    assert (part.names, part.factors.tolist()) == (["0.png", "3.png"], [[0], [-1]])
    assert part.fingerprint == data.subset([0, 3]).fingerprint != data.subset([3, 0]).fingerprint
    assert open_dataset(part, 4, channels=1).images([0, 1]).shape == (2, 1, 4, 4)
    assert data.images([]).shape == (0, 3, 8, 8)


def test_info_and_its_contact_sheet(cli, folder, tmp_path):
    (folder / "empty.jpg").touch()
    outcome = cli("data", "info", folder, "--json", "--sheet", tmp_path / "sheet.png")
    info = json.loads(outcome.stdout)
    assert info == data_info(folder, sheet=tmp_path / "sheet.png", force=True)
    assert (info["count"], info["sizes"], info["modes"]) == (4, {"24x16": 4}, {"RGB": 4})
    assert info["factors"] == [
        {"name": "kind", "values": ["[b]x", "y"], "counts": [1, 2], "unlabelled": 1}
    ]
    assert info["skipped"] == [{"path": "empty.jpg", "reason": "the file is empty"}]
    assert (info["rows_without_picture"], info["pictures_without_row"]) == (["9.png"], ["3.png"])
    manifest = open_dataset(folder).manifest
    assert (manifest.rows_without_picture, manifest.pictures_without_row) == (["9.png"], ["3.png"])
    first_cell = np.asarray(Image.open(tmp_path / "sheet.png"))[4:100:6, 4:100:6]
    assert np.array_equal(first_cell, open_dataset(folder).pixels([0])[0])
    text = cli("data", "import", folder, "--out", tmp_path / "out").stdout
    assert all(part in text for part in ("Pictures: 4", "[b]x", "empty.jpg", "9.png"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "no file or folder 'nowhere'"),
        (["builtin:sprite"], "Did you mean 'builtin:sprites'"),
        (["builtin:sprites", "--fit", "corp"], "Did you mean 'crop'"),
        (["builtin:sprites", "--resolution", "0"], "from 1 to 4096"),
        (["builtin:sprites", "--background", "blurple"], "background colour"),
        (["builtin:sprites", "--value-range", "5"], "LOW,HIGH"),
        (["builtin:sprites", "--sheet", "sheet.pdf"], "must end in .png"),
        ([__file__], "no format that can be read"),
    ],
)
def test_mistakes_get_one_line(cli, arguments, message):
    outcome = cli("data", "info", *arguments)
    assert (outcome.status, outcome.stderr.count("\n")) == (2, 1)
    assert message in outcome.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_file_names_that_are_not_utf8(cli, tmp_path):
    good, empty = os.fsdecode(b"caf\xe9.png"), os.fsdecode(b"vid\xe9.png")
    save(tmp_path / good, plain("red"))
    (tmp_path / empty).touch()
    assert open_dataset(tmp_path).names == [good]
    outcome = cli("data", "info", tmp_path)
    assert outcome.status == 0
    assert "vid\\udce9.png: the file is empty" in outcome.stdout
