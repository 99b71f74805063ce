import csv
import json
import shutil
import tomllib

import numpy as np
import pytest
import tiny
import tomli_w
import torch
from metrics.toys import dinov2_or_skip, resnet_or_skip, weave_pictures
from PIL import Image
from sweeps.toys import CHEAP, TINY, stamps, statuses, write_sweep

import wherewhat
from tests.release.frozen import NEWEST, unpacked
from wherewhat.data.cropping import crop_box
from wherewhat.errors import DataError, SettingsError
from wherewhat.sweeps.local import shares

pytestmark = pytest.mark.usefixtures("in_process")


def test_a_run_is_what_train_evaluate_and_rank_give(tmp_path):
    table = wherewhat.sweep(write_sweep(tmp_path, seeds=[1, 2, 3]), tmp_path / "out")
    alone = wherewhat.train(
        tmp_path / "blobs.npz",
        tmp_path / "alone",
        seed=2,
        set=TINY | {"output.report": False, "evaluation.distance": "pixel"},
    )
    row = next(run for run in table.runs if run["seed"] == 2)
    assert wherewhat.load(row["model"]).fingerprint == alone.fingerprint
    assert row["scores"] == wherewhat.evaluate(alone, **CHEAP).scores

    before = stamps(tmp_path / "out")
    ranking = wherewhat.rank(tmp_path / "out", **{k: CHEAP[k] for k in CHEAP if k != "metrics"})
    assert [one.model for one in ranking.ranking] == [run["model"] for run in table.runs]
    assert ranking.best == table.best
    assert stamps(tmp_path / "out") == before


def test_a_table_that_the_user_has_changed_is_not_written_anew(tmp_path):
    file, table = write_sweep(tmp_path, seeds=[1]), tmp_path / "out/results.csv"
    wherewhat.sweep(file, tmp_path / "out")
    table.write_bytes(annotated := table.read_bytes() + b"my notes")
    with pytest.raises(SettingsError, match=r"results\.csv exists"):
        wherewhat.sweep(file, tmp_path / "out")
    assert table.read_bytes() == annotated


def test_photographs_go_by_merit_unless_the_sweep_was_finished_without(tmp_path):
    dinov2_or_skip()
    np.save(tmp_path / "weave.npy", (weave_pictures(20) * 255).byte().permute(0, 2, 3, 1).numpy())
    options = {k: CHEAP[k] for k in CHEAP if k != "metrics"} | {"samples": 10}

    def swept(out, **evaluate):
        settings = TINY | {"data.resolution": 32}
        content = {"data": "weave.npy", "seeds": [1, 2], "set": settings}
        file = tmp_path / "sweep.toml"
        file.write_text(tomli_w.dumps(content | {"evaluate": options | evaluate}))
        return wherewhat.sweep(file, tmp_path / out)

    table, before = swept("new"), stamps(tmp_path / "new/runs")
    ranking = wherewhat.rank(tmp_path / "new", tmp_path / "weave.npy", **options)
    assert (table.by, ranking.by, swept("new").by) == ("merit",) * 3
    assert [one.scores for one in ranking.ranking] == [run["scores"] for run in table.runs]
    assert stamps(tmp_path / "new/runs") == before
    assert "Best merit" in (tmp_path / "new/report.html").read_text(encoding="utf-8")

    swept("old", metrics=["tpl", "fd"])
    before = stamps(tmp_path / "old/runs")
    assert swept("old").by == "tpl"
    assert stamps(tmp_path / "old/runs") == before


def test_runs_with_a_holdout_are_scored_on_it(tmp_path):
    grid, evaluate = {"data.holdout": [0.25, 0.5]}, {"metrics": ["tpl", "mig"]}
    file = write_sweep(tmp_path, seeds=[1], grid=grid, evaluate=evaluate)
    table, data = (
        wherewhat.sweep(file, tmp_path / "out"),
        wherewhat.open_dataset(tmp_path / "blobs.npz"),
    )
    held = [np.loadtxt(f"{run['model']}/holdout.txt", dtype=int) for run in table.runs]
    unseen = data.subset(np.intersect1d(*held))
    assert (len(unseen), table.holdout) == (60, 0.25)
    for run in table.runs:
        codes = wherewhat.load(run["model"]).encode(unseen.images(range(60)))
        expected = wherewhat.score_codes(codes, unseen.factors, "mig").scores["mig"]
        assert run["scores"]["mig"] == pytest.approx(expected)


def test_a_ranking_never_mixes_two_embeddings(tmp_path, in_process, caplog):
    resnet_or_skip()
    dinov2_or_skip()

    def swept(seeds, **evaluate):
        evaluate |= {"metrics": ["tpl", "fd"], "samples": 10}
        table = wherewhat.sweep(
            write_sweep(tmp_path, seeds=seeds, evaluate=evaluate), tmp_path / "out"
        )
        return table.evaluate["embedding"], {r["seed"]: r["scores"]["fd"] for r in table.runs}

    before = swept([1], embedding="resnet18")
    assert swept([1]) == before and "with the embedding resnet18" in caplog.text
    embedding, scores = swept([1, 2])
    assert embedding == "dinov2-fast" and len(in_process) == 2
    for seed, fd in scores.items():
        run = tmp_path / f"out/runs/beta-vae_seed={seed}"
        assert fd == wherewhat.evaluate(run, metrics="fd", samples=10).scores["fd"] != before[1][1]


def test_an_edited_file_keeps_only_the_runs_that_still_fit(tmp_path, in_process):
    out = tmp_path / "out"

    def trained_by(force=False, **keys):
        in_process.clear()
        table = wherewhat.sweep(write_sweep(tmp_path, **keys), out, force=force)
        assert {run["status"] for run in table.runs} == {"done"}
        return sorted(name[-1] for name in in_process), table.runs[0]

    assert trained_by(seeds=[1])[0] == ["1"]
    assert trained_by(seeds=[1, 2], set={"output.log_seconds": 9})[0] == ["2"]
    trained, best = trained_by(seeds=[1], evaluate={"metrics": ["mig"]})
    assert (trained, "mig" in best["scores"]) == ([], True)

    before = stamps(out)
    with pytest.raises(SettingsError, match=r"training.kimg = 0.16, not 0.32.*the 2 runs"):
        trained_by(seeds=[1, 2, 3], set={"training.kimg": 0.32})
    with pytest.raises(SettingsError, match="other pictures"):
        wherewhat.sweep(write_sweep(tmp_path, seeds=[1]), out, data=_other_data(tmp_path))
    assert stamps(out) == before
    trained, best = trained_by(seeds=[1], set={"training.kimg": 0.32}, force=True)
    assert (trained, best["kimg"]) == (["1"], 0.32)

    wherewhat.train(tmp_path / "blobs.npz", out / "runs/beta-vae_seed=2", kimg=0.2, resume=True)
    with pytest.raises(SettingsError, match="holds another model"):
        trained_by(seeds=[2])


def _other_data(folder):
    np.save(folder / "other.npy", tiny.pixels(channels=1))
    return folder / "other.npy"


def test_shards_merge_into_one_table_that_survives_a_copy(tmp_path, in_process):
    file, out = write_sweep(tmp_path, seeds=[0, 1, 2]), tmp_path / "out"
    wherewhat.sweep(file, out, shard="1/2")
    assert in_process == ["beta-vae_seed=1"]
    assert sorted(statuses(out).values()) == ["done", "pending", "pending"]
    assert "2 of 3 runs have not finished" in (out / "report.html").read_text(encoding="utf-8")
    wherewhat.sweep(file, out, shard="0/2")
    assert list(statuses(out).values()) == ["done"] * 3

    copy = shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copy)
    assert wherewhat.sweep(file, copy, shard="5/9").best.startswith(str(copy))
    assert len(in_process) == 3


def test_a_failed_run_is_listed_and_the_rest_go_on(tmp_path, cli, in_process):
    file = write_sweep(
        tmp_path, set={"vae.learning_rate": None}, grid={"vae.learning_rate": [1e30, 0.01]}
    )
    outcome = cli("sweep", file, "--out", tmp_path / "out")
    assert outcome.status == 1
    assert "Failed: beta-vae_vae.learning_rate=1e+30_seed=0. " in outcome.stdout
    assert "Finished: 1 of 2 runs" in outcome.stdout
    assert "is not finite" in (tmp_path / "out/report.html").read_text(encoding="utf-8")

    again = cli("sweep", file, "--out", tmp_path / "out", "--json")
    assert json.loads(again.stdout) == json.loads((tmp_path / "out/results.json").read_text())
    assert in_process[2:] == ["beta-vae_vae.learning_rate=1e+30_seed=0"]


def test_a_users_text_stays_text(tmp_path):
    name = '=HYPERLINK("x") <b>é'
    file = write_sweep(tmp_path, description="<script>", variants=[{"name": name}])
    table = wherewhat.sweep(file, tmp_path / "out")
    with (tmp_path / "out/results.csv").open(encoding="utf-8-sig", newline="") as opened:
        (row,) = csv.DictReader(opened)
    assert row["variant"] == "'" + name
    assert float(row["tpl"]) == table.runs[0]["scores"]["tpl"]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page


def test_each_run_gets_the_metrics_that_apply_to_it(tmp_path):
    gan = {k: v for k, v in tiny.SETTINGS.items() if v is not None and k != "generator.layers"}
    layers = ["Const:4 AdaIN-2", "Conv-up-1", "Conv-up-1"]
    variants = [{"set": gan | {"method": "gan", "generator.layers": layers}}, {}]
    file = write_sweep(tmp_path, variants=variants, evaluate={"metrics": ["mig", "locality"]})
    runs = wherewhat.sweep(file, tmp_path / "out").runs
    assert {run["method"]: set(run["seconds"]) for run in runs} == {
        "gan": {"training", "tpl"},
        "beta-vae": {"training", "tpl", "mig"},
    }
    with pytest.raises(DataError, match="mig needs labels"):
        wherewhat.sweep(file, tmp_path / "unlabelled", data=_other_data(tmp_path))


def test_nothing_else_is_written_over_and_a_dry_run_writes_nothing(tmp_path, cli):
    file, out = write_sweep(tmp_path), tmp_path / "out"
    assert "beta-vae_seed=0  pending" in cli("sweep", file, "--out", out, "--dry-run").stdout
    assert not out.exists()
    theirs = out / "runs" / "beta-vae_seed=0" / "config.toml"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("mine")
    assert "has no sweep-run.json" in cli("sweep", file, "--out", out).stderr
    (out / "results.csv").write_text("mine")
    assert "results.csv exists" in cli("sweep", file, "--out", out).stderr
    assert theirs.read_text() == (out / "results.csv").read_text() == "mine"


@pytest.mark.parametrize(
    "flags",
    [("--shard", "2/2"), ("--shard", "1"), ("--workers", 0), ("--ray", "local"), ("--ray", "")],
)
def test_a_bad_option_is_named(flags, tmp_path, cli):
    outcome = cli("sweep", write_sweep(tmp_path), "--out", tmp_path / "out", *flags)
    assert outcome.status == 2
    assert flags[0].lstrip("-") in outcome.stderr


def test_workers_share_the_threads_and_take_the_gpus_in_turn(monkeypatch):
    def given(variable, *arguments):
        return [environment[variable] for _, environment in shares(*arguments)]

    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    assert given("OMP_NUM_THREADS", "cpu", None, 99) == ["1"] * 8
    assert given("OMP_NUM_THREADS", "cpu", 3, 99) == ["2"] * 3
    assert given("OMP_NUM_THREADS", "cpu", None, 2) == ["4"] * 2
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    assert given("CUDA_VISIBLE_DEVICES", "auto", None, 99) == ["5", "7"]
    assert given("CUDA_VISIBLE_DEVICES", "cuda", 4, 99) == ["5", "7", "5", "7"]
    assert given("CUDA_VISIBLE_DEVICES", "cuda:1", 2, 99) == ["7", "7"]


def test_data_options_choose_a_sweep_s_pictures_and_labels(tmp_path, in_process):
    (tmp_path / "own").mkdir()
    for index in range(60):
        Image.new("L", (16, 16), index * 4).save(
            tmp_path / "own" / f"{'ab'[index < 20]}{index}.png"
        )
    rows = "".join(f"a{index}.png,{index // 10}\n" for index in range(20, 60))
    (tmp_path / "shades.csv").write_text(f"file,shade\n{rows}")
    file = write_sweep(
        tmp_path, data="own", set={"data.labels": "shades.csv"}, evaluate={"metrics": ["mig"]}
    )
    table = wherewhat.sweep(file, tmp_path / "out", include="a*")
    chosen = wherewhat.open_dataset(tmp_path / "own", 16, include="a*")
    assert len(chosen) == 40
    assert wherewhat.load(table.best).provenance.data_fingerprint == chosen.fingerprint
    assert table.runs[0]["scores"]["mig"] >= 0
    assert repr(table).startswith("<SweepTable: 1 of 1 runs finished, 0 failed, best ")
    assert "beta-vae_seed=0" in table._repr_html_()


def test_runs_of_photos_are_framed_as_by_train_and_scored_on_their_controls(tmp_path):
    dinov2_or_skip()
    pixels = np.zeros((40, 64, 64, 3), np.uint8)
    pixels[:, 8:24, 40:56] = tiny.pixels(40)  # a small subject, off centre
    np.save(tmp_path / "noise.npy", pixels)
    cheap = {"distance": "pixel", "points": 3, "draws": 1, "samples": 10}
    content = {"data": "noise.npy", "preset": "photos", "evaluate": cheap}
    content["set"] = tiny.PHOTOS | {"data.resolution": 16}
    (file := tmp_path / "sweep.toml").write_text(tomli_w.dumps(content))
    (run,) = wherewhat.sweep(file, tmp_path / "out").runs
    assert run["status"] == "done", run["reason"]
    alone = wherewhat.evaluate(run["model"], metrics="obedience,tpl", **cheap)
    assert alone.scores.items() <= run["scores"].items()
    assert len(alone.metrics["tpl"].details["per_code"]) == 6
    left, top, right, bottom = crop_box((64, 64), wherewhat.load(run["model"]).preprocessing.crop)
    assert 30 < left <= 40 and top <= 8 and right >= 56 and 24 <= bottom < 34
    before = stamps(tmp_path / "out/runs")
    assert wherewhat.sweep(file, tmp_path / "out").runs == [run]
    assert stamps(tmp_path / "out/runs") == before
    assert "obedience" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_sweep_of_the_first_photos_is_not_trained_again(tmp_path, in_process):
    (runs := tmp_path / "out" / "runs").mkdir(parents=True)
    run = unpacked(NEWEST / "runs" / "photos", runs).rename(runs / "photos_seed=0")
    model, config = wherewhat.load(run), tomllib.loads((run / "config.toml").read_text())
    record = {"config": config, "weights": model.fingerprint}
    record["data_fingerprint"] = model.provenance.data_fingerprint
    (run / "sweep-run.json").write_text(json.dumps(record))

    def swept(seeds, **options):
        content = {"data": str(NEWEST / "data"), "preset": "photos", "seeds": seeds}
        content |= {"set": {"data.resolution": 16}, "evaluate": CHEAP}
        (file := tmp_path / "sweep.toml").write_text(tomli_w.dumps(content))
        return wherewhat.sweep(file, tmp_path / "out", **options)

    expected = wherewhat.tpl(model, "pixel", 5, 2, threshold=0.0).total
    for force in (False, True):
        assert swept([0], force=force).runs[0]["scores"]["tpl"] == pytest.approx(expected)
    assert not in_process
    with pytest.raises(SettingsError, match="was trained with"):
        swept([0, 1])
