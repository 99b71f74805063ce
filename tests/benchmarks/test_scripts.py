"""The scripts that take hours or a GPU, at a tiny size on a CPU."""

import importlib
import json
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tiny
import tomli_w
import torch
from metrics.toys import write_blob_data
from PIL import Image
from scipy import stats
from sweeps.conftest import in_process  # noqa: F401
from torch.nn import functional

import wherewhat
from wherewhat.config.toml import to_toml

ROOT = Path(__file__).parents[2]


@pytest.fixture
def script(monkeypatch):
    def imported(topic, name, *arguments):
        monkeypatch.syspath_prepend(ROOT / "benchmarks" / topic)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return importlib.import_module(name)

    return imported


def test_the_ablation_s_intervals_are_student_s_and_welch_s(script):
    interval, rng = script("paper", "ablation").interval, np.random.default_rng(0)
    groups = {"a": rng.normal(0.3, 0.1, 7), "b": rng.normal(0.2, 0.02, 12)}
    welch = stats.ttest_ind(groups["a"], groups["b"], equal_var=False).confidence_interval()
    assert interval(groups, {"a": 1, "b": -1})[1:] == pytest.approx(welch)
    student = stats.ttest_1samp(groups["a"], 0).confidence_interval()
    assert interval(groups, {"a": 1}) == pytest.approx((groups["a"].mean(), *student))


@pytest.mark.usefixtures("in_process")
def test_the_ablation_tests_each_best_weight_on_new_seeds(script, tmp_path):
    sweep = tomllib.loads((ROOT / "studies/ablation-cpu.toml").read_text(encoding="utf-8"))
    sweep["set"]["training"]["kimg"] = 0.016
    sweep["evaluate"] = {"metrics": ["mig", "factor_vae"], "distance": "pixel", "points": 3}
    sweep |= {"seeds": [7], "grid": {"loss": {"code_weight": [0.01, 0.1]}}}
    file, page, data = (tmp_path / name for name in ("ablation-cpu.toml", "page.md", "blobs.npz"))
    file.write_text(tomli_w.dumps(sweep), encoding="utf-8")
    page.write_text("")
    write_blob_data(data)
    flags = (f"--data={data}", f"--out={tmp_path}", f"--page={page}", "--seeds=2")
    script("paper", "ablation", file, *flags).main()

    search, test = (
        json.loads((tmp_path / part / "results.json").read_text())["runs"]
        for part in ("search", "test")
    )
    assert sorted(run["seed"] for run in test) == [8] * 4 + [9] * 4
    for run in test:
        rivals = [other for other in search if other["variant"] == run["variant"]]
        totals = {
            other["settings"]["loss.code_weight"]: other["scores"]["mig"]
            + other["scores"]["factor_vae"]
            for other in rivals
        }
        used = wherewhat.load(run["model"]).provenance.config["loss"]["code_weight"]
        assert totals[used] == max(totals.values())
    ours, theirs = (
        np.mean([run["scores"]["mig"] for run in test if run["variant"] == name])
        for name in ("PS-SC", "InfoGAN")
    )
    gain = f"{ours - theirs:.3f}".replace("-", "−")
    assert f"| PS-SC less InfoGAN | {gain} [" in page.read_text(encoding="utf-8")


def test_the_factorial_design_recovers_each_choice_s_effect(script):
    differences = script("paper", "differences")
    design, truth = differences.design(), np.linspace(-0.3, 0.3, len(differences.CHOICES))
    interplay = 0.1 * design[:, 0] * design[:, 4]
    scores = 0.5 + (design / 2) @ truth + interplay
    found = np.array(differences.effects(scores))
    assert found[:, 0] == pytest.approx([0.5, *truth])
    # Eight runs on each side, and the interplay's squares over eight degrees of freedom.
    margin = stats.t.ppf(0.975, 8) * (16 * 0.1**2 / 8 * (1 / 8 + 1 / 8)) ** 0.5
    assert found[1:, 2] - found[1:, 0] == pytest.approx(margin)


def test_the_modulated_convolution_is_stylegan2_s(script):
    layer = script("paper", "authors").ModulatedConv(4, 1)
    x, code = torch.randn(1, 4, 5, 5), torch.tensor([[0.7]])
    weight = layer.weight * (1 + 0.7 * layer.style_weight).view(1, 4, 1, 1)
    weight = weight / weight.square().sum((1, 2, 3), keepdim=True).sqrt()
    expected = 2**0.5 * functional.leaky_relu(functional.conv2d(x, weight, padding=1), 0.2)
    assert torch.allclose(layer(x, code), expected, atol=1e-5)


def test_the_paper_s_figures_are_made(script, tmp_path, capsys):
    run, data, preset = tmp_path / "run", tmp_path / "data.npy", tmp_path / "tiny.toml"
    np.save(data, tiny.pixels())
    preset.write_text(to_toml(tiny.config()))
    script("paper", "figures", "masks", run, "--train", data, "--preset", preset).main()
    wherewhat.name(run, {"left": 2, "right": 3})
    script("paper", "figures", "transfer", run).main()
    script(
        "paper", "figures", "rotation", run, "--distance=pixel", "--points=3", "--step=15"
    ).main()
    assert " of 1 pairs have minima at both axes." in capsys.readouterr().out
    for name in ("masks", "transfer", "rotation"):
        with Image.open(run / f"{name}.png") as figure:
            assert np.ptp(np.asarray(figure)) > 0


def test_the_gpu_check_goes_on_from_call_to_call(script, tmp_path, monkeypatch):
    check, clock = script("speed", "gpu_check"), [0.0]
    write_blob_data(data := tmp_path / "blobs.npz")
    (preset := tmp_path / "tiny.toml").write_text(to_toml(tiny.config()))
    flags = [f"--out={tmp_path}", f"--data={data}", f"--preset={preset}", "--device=cpu"]
    options = check.parsed([*flags, "--seconds=0", "--set=training.batch=4", "--minutes=15"])

    def on_a_false_clock(task, options, seconds):
        """Each task seems to use its whole limit. Training takes a single step."""
        clock[0] += seconds + 1
        if task.func is check.training:
            return check.training(1e-9, options)
        return {} if "graphs" in task.args else task(options)  # Tracing takes long.

    monkeypatch.setattr(check, "in_own_process", on_a_false_clock)
    monkeypatch.setattr(check, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    results, is_finished = check.run_slice(options)
    assert (len(results), is_finished) == (4, False)
    assert (
        results[f"{preset} agreement"]["float32"] == 0 < results[f"{preset} agreement"]["bfloat16"]
    )
    assert results[f"{preset} baseline"]["images_per_second"] > 0
    results, is_finished = check.run_slice(options)
    assert is_finished and not any("failed" in result for result in results.values())
    assert results["training 1"]["kimg"] == 0.004 and 0 <= results["training 1"]["mig"] <= 1
    assert clock[0] <= 15 * 60 + 1
