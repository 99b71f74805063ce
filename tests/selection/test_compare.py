import csv
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from markdown_it import MarkdownIt
from metrics.toys import draw_blobs, read_blobs, write_blob_data
from PIL import Image

import wherewhat
from wherewhat.errors import ModelError, SettingsError
from wherewhat.selection.entries import grouped_models
from wherewhat.selection.tables import Table

RELEASE = Path(__file__).parents[1] / "release/ff3d1d5"
CHEAP = {"distance": "pixel", "points": 5, "draws": 2}


def blobs(scale=1.0, name=None):
    return wherewhat.wrap(lambda codes: draw_blobs(codes * scale), read_blobs, 3, name=name)


@pytest.fixture
def data(tmp_path):
    return write_blob_data(tmp_path / "blobs.npz")


def test_a_row_holds_the_mean_and_deviation_over_its_models_and_the_seeds(data):
    reader = wherewhat.wrap(encode=read_blobs, latent_dim=3)
    models = {"pair": [blobs(), blobs(0.5)], "reader": reader}
    result = wherewhat.compare(models, data, metrics="tpl,mig", seeds=2, seed=3, **CHEAP)
    lengths = [
        wherewhat.tpl(m, seed=seed, **CHEAP).total for m in models["pair"] for seed in (3, 4)
    ]
    pair, alone = result.rows
    assert pair.values["tpl"] == pytest.approx(lengths)
    assert pair.mean["tpl"] == pytest.approx(np.mean(lengths))
    assert pair.deviation["tpl"] == pytest.approx(np.std(lengths, ddof=1))
    assert list(alone.mean) == ["mig"]
    assert "scoring seeds 3, 4" in result.protocol[1]
    assert "tpl: distance pixel" in result.protocol[2]
    assert "reader" in result._repr_html_()


def test_the_command_takes_factories_with_arguments_and_writes_each_format(cli, data, tmp_path):
    files = [tmp_path / f"table.{suffix}" for suffix in ("csv", "md", "tex")]
    words = ["compare", f"{__name__}:blobs(name='own')", f"slow={__name__}:blobs(0.5)"]
    words += ["--data", data, "--metrics=tpl", *(f"--{k}={v}" for k, v in CHEAP.items())]
    words += [f"--out={file}" for file in files]
    printed = cli(*words).stdout
    rows = list(csv.DictReader(files[0].read_text("utf-8-sig").splitlines()))
    assert [row["model"] for row in rows] == ["own", "slow"]
    assert float(rows[1]["tpl"]) == pytest.approx(wherewhat.tpl(blobs(0.5), **CHEAP).total)
    cell = f"{float(rows[1]['tpl']):#.3g}"
    assert all(cell in text for text in (printed, *(f.read_text("utf-8") for f in files[1:])))
    assert "exists" in cli(*words).stderr
    assert json.loads(cli(*words, "--force", "--json").stdout)["rows"][0]["name"] == "own"


def test_runs_that_differ_in_their_seed_share_a_row(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("b=4_seed=1", "b=4_seed=2", "b=8_seed=1", "other"):
        Path("sweep/runs", name).mkdir(parents=True)
        Path("sweep/runs", name, "model.safetensors").touch()
    rows = grouped_models(["sweep", "mine=a", "mine=b"])
    assert {title: len(models) for title, models in rows.items()} == {
        "b=4": 2,
        "b=8": 1,
        str(Path("sweep/runs/other")): 1,
        "mine": 2,
    }


def test_it_says_what_does_not_compare_and_who_saw_the_pictures(tmp_path):
    run = shutil.copytree(RELEASE / "runs/ps-sc", tmp_path / "run")
    large = wherewhat.wrap(lambda c: c.sigmoid().view(-1, 1, 1, 1).expand(-1, 3, 20, 20), None, 1)
    said = wherewhat.compare([run, large], RELEASE / "data", metrics="tpl", **CHEAP).protocol
    assert "tpl does not compare across rows: they differ in resolution." in said
    assert "Trained on these pictures: run." in said


def test_data_options_choose_the_rows(tmp_path):
    for index in range(40):
        (folder := tmp_path / "ab"[index % 2]).mkdir(exist_ok=True)
        Image.new("L", (8, 8), index * 5).save(folder / f"{'xy'[index < 20]}_{index}.png")
    shade = wherewhat.wrap(encode=lambda x: torch.cat([x, x * 0], 1).mean((2, 3)), latent_dim=2)
    options = {"include": "a/*", "labels_from_path": "{folder}/{half}_{id}.png", "factors": "half"}
    result = wherewhat.compare(shade, tmp_path, metrics="tad", **options)
    assert result.rows[0].mean["tad"] == pytest.approx(0.5)
    assert result.protocol[0].startswith(f"Scored on 20 pictures of {tmp_path.name}, include a/*")
    assert wherewhat.rank(shade, tmp_path, by="tad", **options).ranking[0].scores["tad"] == 0.5


def test_titles_stay_text():
    title = r"=a|b *c* _d_ <i> 5% & β_x\y"
    table = Table(["tpl"], [(title, 2, {"tpl": [1.0, 2.0]})], ["At 50%."])
    page = MarkdownIt().enable("table").render(table.markdown())
    assert r"<td>=a|b *c* _d_ &lt;i&gt; 5% &amp; β_x\y</td>" in page
    assert r"5\% \& $\beta$\_x\textbackslash{}y & 2 & 1.50 $\pm$ 0.71 \\" in table.latex()
    assert table.csv().splitlines()[1].startswith(f"'{title},2,1.5,0.707")


def test_a_header_is_no_formula():
    table = Table(["=cmd"], [("a", 1, {"=cmd": [-1.0]})], [])
    header, row = csv.reader(table.csv().splitlines())
    assert (header[2:4], row[2]) == (["'=cmd", "'=cmd_deviation"], "-1.0")


def test_latex_takes_any_letter(tmp_path):
    title = "σ=1 猫 é ő ą «к» 😀 Α ≤ [x]"
    text = Table(["Ω"], [(title, 1, {"Ω": [1.0]})], [title]).latex()
    assert r"$\sigma$=1 \unicodeletter{猫}{732B} é" in text
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}\listoftables "
    (tmp_path / "t.tex").write_text(start + text + r"\end{document}", "utf-8")
    for _ in range(2):  # the second run reads the caption back, for the list of tables
        command = ["pdflatex", "-halt-on-error", "-draftmode", "t.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"out": "table.xls"}, SettingsError, r"\.csv, \.md, \.tex"),
        ({"seeds": 0}, SettingsError, "seeds"),
        ({"models": []}, SettingsError, "nothing to rank or compare"),
        ({"models": f"{__name__}:blobs(size=2)"}, ModelError, "unexpected keyword"),
        ({"models": f"{__name__}:blobs(open('x'))"}, ModelError, "numbers and quoted text"),
        ({"metrics": "locality"}, ModelError, "None of the metrics applies"),
    ],
)
def test_bad_arguments_are_explained(data, changes, error, message):
    with pytest.raises(error, match=message):
        wherewhat.compare(**{"models": blobs(), "data": data} | changes)
