import base64
import html
import io
import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest
import torch
from PIL import Image

import wherewhat
from tests.reporting import toys
from wherewhat.errors import MissingDependencyError
from wherewhat.features import load_distance
from wherewhat.model.provenance import DataSource, Provenance
from wherewhat.reporting.run import read_history
from wherewhat.visualization import effort

MARKUP = '<script>alert("$\\x{$")</script>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.html, self.elements, self._texts = path.read_text(encoding="utf-8"), [], []
        self.feed(self.html)
        self.text = " ".join(" ".join(self._texts).split())
        self.ids = [attributes["id"] for _, attributes in self.elements if "id" in attributes]
        self.cards = [int(name[5:]) for name in self.ids if name.startswith("code-")]

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._texts.append(data)

    @property
    def command(self):
        return html.unescape(re.search(r'id="next-step"><code>(.*?)</code>', self.html)[1])

    def picture(self, alt):
        uri = next(a["src"] for _, a in self.elements if a.get("alt") == alt)
        return Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2])))


def page_of(model, folder, data=None):
    return Page(wherewhat.report(model, data, out=folder / "r.html", distance="pixel"))


def labelled_bars(path, factors=None):
    grid = np.indices((6, 6, 10)).reshape(3, -1).T
    images = toys.draw_bars(torch.tensor(grid - 2.5).float())[:, 0]
    labels = grid[:, :2] if factors is None else factors
    np.savez(path, imgs=(images * 255).round().byte().numpy(), factors=labels)
    return wherewhat.open_dataset(path)


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """The report of a model with everything: masks, names, labels and a run folder."""
    folder = tmp_path_factory.mktemp("run")
    masks = torch.zeros(3, 16, 16)
    masks[0, :8], masks[1:] = 1, 1
    model = toys.with_masks(toys.bars(), masks, [True, False, False])
    model.code_names, model.run_folder = {MARKUP: [1]}, folder
    model.provenance = Provenance(method="ps-sc", data="<i>.npz", kimg=1.5, seed=0)
    model.source = DataSource(data="/home/me/<i>.npz")
    lines = [{"step": n, "kimg": n / 2, f"loss/{MARKUP}": 1 / n} for n in (1, 2, 3)]
    (folder / "log.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    data = labelled_bars(folder / "data.npz")
    return model, data, Page(wherewhat.report(model, data, distance="pixel"))


def test_the_page_is_self_contained(full):
    *_, page = full
    assert "http" not in page.html.replace("http-equiv", "")
    for _, attributes in page.elements:
        for key in {"src", "href", "xlink:href"} & set(attributes):
            target = attributes[key]
            assert target.startswith("data:") or target.removeprefix("#") in page.ids
    assert all(target.startswith("#") for target in re.findall(r"url\((.*?)\)", page.html))


def test_users_text_stays_text(full):
    *_, page = full
    assert "script" not in {tag for tag, _ in page.elements}
    assert f"Code 1 {MARKUP}" in page.text and f"{MARKUP} loss" in page.text
    assert "Trained on <i>.npz" in page.text and "/home/me" not in page.html


def test_the_numbers_are_those_of_evaluate(full):
    model, data, page = full
    scores = wherewhat.evaluate(model, data, "tpl,locality,mig,factor_vae", "pixel").scores
    assert scores["mig"] == pytest.approx(1) and scores["locality"] == pytest.approx(1)
    assert f"TPL (pixel) {scores['tpl']:#.3g}" in page.text
    for shown in ("Clear codes 2 of 3", "MIG 1.00", "FactorVAE score 1.00", "Locality 100%"):
        assert shown in page.text
    assert "100% of its change in 50% of the picture" in page.text
    heat = [a["style"] for tag, a in page.elements if tag == "td" and "style" in a]
    assert heat == [f"--share: {share}%" for share in (100, 0, 0, 100, 0, 0)]


def test_a_card_shows_the_motion_the_mask_and_the_change(full):
    *_, page = full
    assert page.picture("Code 0, moving").n_frames == 32
    mask = np.asarray(page.picture("The mask of code 0").convert("L"))
    assert mask[:8].min() > 150 and mask[8:].max() < 60
    change = np.asarray(page.picture("Where code 1 changes the picture").convert("L"))
    assert set(np.nonzero(change > 100)[0]) == set(range(6, 11))
    assert {"rotation", "training", "labels"} <= set(page.ids)


def test_codes_are_ordered_by_tpl_and_dead_ones_folded(tmp_path):
    page = page_of(toys.bars(gains=(0.5, 0.0, 1.0, 0.05), prior="uniform"), tmp_path)
    assert page.cards == [2, 0, 3, 1]
    assert page.html.index('id="code-0"') < page.html.index("<details>") < page.html.index("code-3")
    assert "2 dead codes (1, 3)" in page.text
    assert not {"training", "labels"} & set(page.ids) and "Locality" not in page.text


def test_a_collapsed_model_and_a_single_code(tmp_path):
    page = page_of(toys.bars(gains=(0.0,)), tmp_path)
    assert "Clear codes 0 of 1" in page.text and "No code visibly changes" in page.text
    assert "rotation" not in page.ids and not re.search(r"\bnan\b", page.text)


@pytest.mark.parametrize(
    ("encoder", "factors", "shown"),
    [
        (False, None, "scoring needs an encoder"),
        (True, np.zeros((360, 2), int), "labels were not used"),
        (True, np.arange(360)[:, None] // 60, "MIG 1.00"),
    ],
)
def test_labels_that_allow_less(tmp_path, encoder, factors, shown):
    page = page_of(toys.bars(encoder=encoder), tmp_path, labelled_bars(tmp_path / "d.npz", factors))
    assert shown in page.text and "FactorVAE score" not in page.text and "Real" in page.text


def test_large_pictures_are_shrunk(tmp_path):
    texture = torch.rand(3, 200, 320, generator=torch.Generator().manual_seed(0))
    model = wherewhat.wrap(lambda c: texture * c.sigmoid().view(-1, 1, 1, 1), latent_dim=1)
    page = page_of(model, tmp_path)
    assert page.picture("Code 0, moving").size == (160, 100) and len(page.html) < 1_000_000


def test_only_the_runs_own_report_is_replaced_without_force(tmp_path, monkeypatch, cli):
    model = toys.bars(gains=(1.0,))
    model.run_folder = tmp_path
    for name in ("report.html", "other.html"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(wherewhat.WherewhatError, match="--force"):
        wherewhat.report(model, out=tmp_path / "other.html", distance="pixel")
    monkeypatch.chdir(tmp_path)
    assert cli("report", "tests.reporting.toys:bars", "--distance", "pixel").status == 2
    assert {path.read_text() for path in tmp_path.iterdir()} == {"mine"}
    (tmp_path / "report.html").write_text("<!DOCTYPE html><p>Made by wherewhat 0.1.0.</p>")
    assert "Clear codes" in Page(wherewhat.report(model, distance="pixel")).text


def test_only_the_default_distance_falls_back(tmp_path, monkeypatch, caplog):
    def offline(name, device):
        if name != "pixel":
            raise MissingDependencyError("No weights.")
        return load_distance(name, device)

    monkeypatch.setattr("wherewhat.features.load_distance", offline)
    with pytest.raises(MissingDependencyError):
        wherewhat.report(toys.bars(), out=tmp_path / "r.html", distance="resnet18")
    page = Page(wherewhat.report(toys.bars(gains=(1.0,)), out=tmp_path / "r.html"))
    assert "TPL (pixel)" in page.text and "weights were not available" in page.text
    assert "pixel distance in place of resnet18. No weights." in caplog.text


def test_history_survives_a_torn_and_repeated_log(tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_bytes(
        b'{"kimg": 1, "loss/a": 5, "seconds": 3}\n{"kimg": 2, "loss/a": 9}\n[1]\n\xff\n'
        b'{"kimg": 2, "loss/a": 4, "loss/b": NaN}\n{"kimg": 2, "score/tpl": 0.5}\n{"kimg": 3, "lo'
    )
    history = {key: np.array(series).tolist() for key, series in read_history(log).items()}
    assert history == {"loss/a": [[1, 2], [5, 4]], "score/tpl": [[2], [0.5]]}


def test_a_long_history_is_averaged(tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_text("\n".join(json.dumps({"kimg": n, "loss/a": n % 2}) for n in range(2000)))
    kimg, values = read_history(log)["loss/a"]
    assert kimg[:2].tolist() == [4.5, 14.5] and values.tolist() == [0.5] * 200


@pytest.mark.parametrize("method", ["ps-sc", "gan"])
def test_a_trained_run(tmp_path, cli, method):
    labelled_bars(tmp_path / "d.npz")
    run, quiet = tmp_path / "my run", {"output.report": False}
    wherewhat.train(tmp_path / "d.npz", run, method=method, resolution=16, kimg=0.064, set=quiet)
    assert cli("report", run, "--distance", "pixel").stdout.strip() == str(run / "report.html")
    page = Page(run / "report.html")
    assert page.text.startswith("my run") and sorted(page.cards) == list(range(8))
    for shown in (f"Method {method}", "Real pictures 360", "discriminator loss"):
        assert shown in page.text
    assert ("FactorVAE score" in page.text) == (method == "ps-sc")
    assert cli("traverse", run).stdout.strip() == str(run / "traversal.png")


def test_a_heavy_model_on_a_cpu_gets_a_rough_report(tmp_path, monkeypatch):
    directions = torch.rand(2, 1, 72, 72, generator=torch.Generator().manual_seed(0)) * 0.05
    flops = 2 * directions.numel()
    assert effort.effort_for(toys.linear(directions)).tpl_points == 25
    monkeypatch.setattr(effort, "_MOST_CPU_FLOPS", flops)
    page = page_of(toys.linear(directions), tmp_path)
    assert "numbers and maps are rough" in page.text and "5 points, 1 draw " in page.text
    assert "rotation" not in page.ids and page.picture("Code 1, moving").n_frames > 8


def test_a_code_does_not_follow_a_label_by_chance(tmp_path):
    rng = np.random.default_rng(0)
    codes = torch.randn(300, 3, generator=torch.Generator().manual_seed(0))
    gains = (1.0, 0.8, 0.9)
    images = (toys.draw_bars(codes, 16, gains)[:, 0] * 255).round().byte().numpy()
    factors = np.column_stack([codes[:, 1] > 0, rng.permutation(300) % 60]).astype(int)
    np.savez(tmp_path / "d.npz", imgs=images, factors=factors)
    page = page_of(toys.bars(gains=gains), tmp_path, tmp_path / "d.npz")
    assert set(re.findall(r"Code (\d) follows", page.text)) == {"1"}
    assert "The sample is too small" in page.text
