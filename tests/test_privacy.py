"""Nothing that is made for sharing holds a local path, and a run still finds its data."""

import shutil

import pytest
import tiny
from PIL import Image
from sweeps.conftest import in_process  # noqa: F401

import wherewhat
from wherewhat.data.for_model import training_data
from wherewhat.privacy import distinct_ends, last_part, without_folders, without_paths
from wherewhat.visualization import effort

USER = "lovelace"
SETTINGS = {"vae.widths": [4, 4], "vae.hidden": 8, "vae.batch": 8, "evaluation.distance": "pixel"}
TINY = {"method": "beta-vae", "resolution": 16, "kimg": 0.016}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A user's folder with pictures, labels, a first run, and one that was tuned from it."""
    home = tmp_path_factory.mktemp("privacy") / USER
    (home / "shoes").mkdir(parents=True)
    for index, pixels in enumerate(tiny.pixels(24)):
        Image.fromarray(pixels).save(home / "shoes" / f"{index}.png")
    rows = "".join(f"{index}.png,{index % 2}\n" for index in range(24))
    (home / "labels.csv").write_text(f"file,odd\n{rows}")
    settings = SETTINGS | {"output.report": False}
    wherewhat.train(home / "shoes", home / "first", set=settings, **TINY)
    labels = home / "labels.csv"
    wherewhat.train(home / "shoes", home / "run", init_from=home / "first", labels=labels)
    return home


def test_a_run_finds_its_data_and_labels_also_after_it_has_moved(home, tmp_path):
    moved = shutil.copytree(home / "run", tmp_path / "moved")
    wherewhat.align(moved, "pixel", out=moved / "aligned.safetensors", draws=4)
    for model in (moved, moved / "aligned.safetensors"):
        data = training_data(wherewhat.load(model))
        assert (len(data), list(data.factor_names)) == (24, ["odd"])


def test_a_model_alone_has_no_path_and_asks_for_its_data(home, tmp_path, caplog):
    copy = shutil.copy(home / "run/model.safetensors", tmp_path)
    assert USER.encode() not in (tmp_path / "model.safetensors").read_bytes()
    assert training_data(wherewhat.load(copy)) is None
    assert "training data shoes is. Name it with --data." in caplog.text


def test_pages_have_no_path(home, tmp_path, monkeypatch):
    monkeypatch.setattr(effort, "Effort", lambda: effort.GLANCE)
    wherewhat.report(home / "run", out=tmp_path / "report.html", distance="pixel")
    wherewhat.export(home / "run", out=tmp_path / "sliders.html")
    wherewhat.browse(home / "run", home / "shoes", out=tmp_path / "browse.html")
    pages = {page.name: page.read_text() for page in tmp_path.glob("*.html")}
    assert "wherewhat train FOLDER/shoes --out run" in pages["report.html"]
    assert len(pages) == 3 and [name for name in pages if USER in pages[name]] == []


def test_compare_tables_have_no_path(home, tmp_path):
    files = [tmp_path / f"table.{suffix}" for suffix in ("csv", "md", "tex")]
    models = [home / "first", wherewhat.load(home / "run")]
    wherewhat.compare(models, home / "shoes", metrics="tpl", distance="pixel", draws=1, out=files)
    for file in files:
        assert "first" in file.read_text() and USER not in file.read_text()


@pytest.mark.usefixtures("in_process")
def test_a_sweeps_page_has_no_path(home, tmp_path):
    (home / "sweep.toml").write_text(
        f"""data = "shoes"
        grid.training.init_from = ['{home / "first"}', '{home / "run"}']
        evaluate = {{ metrics = ["tpl"], distance = "pixel", points = 3, draws = 1 }}"""
    )
    wherewhat.sweep(home / "sweep.toml", tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "training.init_from=first" in page
    assert USER not in page and home.parts[2] not in page


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/home/ada/my shoes/", "my shoes"),
        ("/home/ada", "~"),
        (r"C:\Users\ada", "~"),
        (r"C:\Users\ada\shoes.zip", "shoes.zip"),
        (r"\\server\ada\shoes", "shoes"),
        ("~/work/shoes", "shoes"),
        ("../../ada/shoes", "shoes"),
    ],
)
def test_a_path_of_any_system_is_cut_to_its_name(path, name):
    assert last_part(path) == name
    assert without_paths({"a": [path, 1, "hf://a/b"]}) == {"a": [name, 1, "hf://a/b"]}


@pytest.mark.parametrize(
    ("message", "public"),
    [
        ("Cannot write /home/Ada King/run/log.jsonl: full.", "Cannot write log.jsonl: full."),
        (r"'C:\Users\ada\a.png' and /mnt/ada/b differ", "'a.png' and b differ"),
        ("3/4 of hf://a/b, or 1 / 2", "3/4 of hf://a/b, or 1 / 2"),
    ],
)
def test_a_message_loses_only_its_folders(message, public):
    assert without_folders(message) == public


def test_paths_stay_distinct_without_the_users_name():
    names = ["/home/ada/run", "/home/bob/run", "/mnt/a/x", "/mnt/b/x", "runs/y", "/mnt/z"]
    assert list(distinct_ends(names).values()) == [
        "~/run",
        "~/run (2)",
        "a/x",
        "b/x",
        "runs/y",
        "z",
    ]
