"""From a labelled sweep to its report, and to the tables and plots of the studies' page."""

import json
import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image
from scipy.stats import spearmanr
from sklearn.tree import DecisionTreeClassifier
from sweeps.toys import write_sweep

from wherewhat.sweeps.figures import scatter_svg
from wherewhat.sweeps.summary import among, comparisons, over_seeds

ROOT = Path(__file__).parents[2]


def row(tpl, active, mig, reason=None, strength=1):
    scores = {"tpl": tpl, "active_codes": active, "mig": mig}
    return {"variant": "v", "settings": {"s": strength}, "scores": scores, "reason": reason}


def test_each_group_holds_the_models_with_more_active_codes():
    runs = [row(0, 0, 0, "few"), row(1, 3, 0.1, "few"), row(2, 4, 0.2)]
    runs += [row(3 + n, 5, 0.9 - n / 10) for n in range(4)]
    found = comparisons(runs)
    assert [one["models"] for one in found] == [6, 5, 4, 5]
    assert [one["spearman"] for one in found] == pytest.approx([3 / 7, 0, -1, 0], abs=1e-9)


def test_the_report_judges_the_criterion_that_orders_the_runs():
    # Merit follows MIG, and TPL does not. The last run has no encoder, and so no merit.
    runs = [row(n, 5, n / 10) for n in range(1, 6)]
    for run in runs[:-1]:
        run["scores"]["merit"] = -1 / run["scores"]["mig"]
    runs[0]["scores"]["tpl"] = 9
    assert comparisons(runs)[0]["spearman"] == pytest.approx(0)
    by_merit = comparisons(runs, "merit")[0]
    assert (by_merit["models"], by_merit["spearman"]) == (4, pytest.approx(1))
    assert among(runs, by_merit["among"], "mig", "merit") == runs[3::-1]
    assert "rank by merit, highest first" in scatter_svg(runs, "merit", by_merit)


def test_means_over_seeds_follow_the_settings_values():
    runs = [
        row(1.0, 4, 0.1, strength=10),
        row(2.0, 4, 0.1, strength=2),
        row(4.0, 5, 0.3, strength=2),
    ]
    assert [(group.label, group.cells["tpl"]) for group in over_seeds(runs)] == [
        ("v, s = 2", "3.00 ± 1.41"),
        ("v, s = 10", "1.00"),
    ]


def test_every_place_on_the_page_has_its_study():
    page = (ROOT / "docs" / "paper.md").read_text(encoding="utf-8")
    places = re.findall(r"<!-- (\S+) -->\n.*?<!-- /\1 -->", page, re.S)
    studies = {re.sub("-(tpl|differences)$", "", place) for place in places}
    assert set() < studies <= {file.stem for file in (ROOT / "studies").glob("*.toml")}


def test_one_command_fills_a_studys_place(tmp_path, monkeypatch, in_process):
    page, out = Path(shutil.copy(ROOT / "docs" / "paper.md", tmp_path)), tmp_path / "out"
    monkeypatch.syspath_prepend(ROOT / "benchmarks" / "paper")
    # The published estimator takes seconds even on few rows.
    monkeypatch.setattr("sklearn.ensemble.GradientBoostingClassifier", DecisionTreeClassifier)

    def filled(name):
        file = write_sweep(
            tmp_path,
            name,
            seeds=[1, 2],
            grid={"vae.strength": [0, 1, 4]},
            evaluate={"metrics": ["ppl", "dci"], "samples": 10},
        )
        monkeypatch.setattr(sys, "argv", ["", str(file), f"--out={out}", f"--page={page}"])
        runpy.run_path(str(ROOT / "benchmarks" / "paper" / "study.py"), run_name="__main__")
        text = page.read_text(encoding="utf-8")
        return re.search(f"<!-- {name} -->(.*)<!-- /{name} -->", text, re.S)[1]

    selection = filled("selection-cpu")
    scores = [run["scores"] for run in json.loads((out / "results.json").read_text())["runs"]]
    dci = [own["dci_disentanglement"] for own in scores]
    for title, name in (("TPL, plain", "tpl"), ("PPL", "ppl")):
        values = [own[name] for own in scores]
        rho = f"{spearmanr(values, dci).statistic:+.2f}".replace("-", "−")
        place = sorted(dci, reverse=True).index(dci[values.index(min(values))]) + 1
        assert re.search(rf"\| {title} \| 6 \| {re.escape(rho)} .* \| {place} of 6", selection)
    assert "| UDR (higher is better) | 6 |" in selection
    assert "| 30 or more | 6 | **missed** |" in selection
    with Image.open(tmp_path / "figures" / "selection-cpu.png") as plot:
        assert plot.width > plot.height

    report = (out / "report.html").read_text(encoding="utf-8")
    assert report.count("<svg") == 2  # These models have 3 codes, so two groups are empty.
    assert report.count('class="moves"') == 3
    assert "| beta-vae, vae.strength = 4 | 2 |" in filled("ablation-paper")
    assert len(in_process) == 6
