import json
import math
import shutil

import numpy as np
import pytest
import tiny
import torch
from metrics.toys import dinov2_or_skip, draw_blobs, read_blobs, write_blob_data
from torch.nn import functional

import wherewhat
from wherewhat.data.store import Store
from wherewhat.errors import DataError, ModelError, SettingsError
from wherewhat.evaluation.results import stored_evaluations

CHEAP = {"distance": "pixel", "points": 9, "draws": 2}
FLAGS = ["--distance", "pixel", "--points", 9, "--draws", 2]


def sharp_blobs(codes):
    discs = draw_blobs(codes * torch.tensor([0.6, 0.6, 0])) > 0.2
    return discs * (codes[:, 2] / 2).sigmoid().view(-1, 1, 1, 1)


def toy(generate, encode=None):
    return wherewhat.wrap(generate=generate, encode=encode, latent_dim=3)


def train(out, data=None, **changes):
    data = tiny.pixels() if data is None else data
    return wherewhat.train(data, out, set=tiny.SETTINGS | tiny.dotted(changes)).run_folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    for seed in (1, 2):
        train(folder / f"seed-{seed}", seed=seed)
    return folder


@pytest.fixture
def runs(trained, tmp_path):
    return sorted(shutil.copytree(trained, tmp_path / "runs").iterdir())


def test_a_collapsed_model_and_a_blurred_one_do_not_win():
    dinov2_or_skip()
    real = sharp_blobs(torch.randn(150, 3, generator=torch.Generator().manual_seed(3)))
    mixing = torch.linalg.qr(torch.tensor([[1.0, 1, 1], [1, -1, 0], [1, 1, -2]])).Q
    models = [
        toy(lambda codes: sharp_blobs(codes * 0)),
        toy(lambda codes: sharp_blobs(codes * torch.tensor([1, 0, 0]))),
        toy(lambda codes: functional.avg_pool2d(sharp_blobs(codes), 5, 1, 2)),
        toy(lambda codes: sharp_blobs(codes @ mixing)),
        toy(sharp_blobs),
    ]
    options = {"distance": "pixel", "points": 25, "draws": 10, "samples": 150}
    result = wherewhat.rank(models, real, **options)
    assert [one.model for one in result.ranking] == [f"model {n}" for n in (4, 3, 2, 1, 0)]
    best, mixed, blurred, partial, collapsed = result.ranking
    assert result.best == best.model
    assert best.reason is mixed.reason is None
    assert blurred.reason.startswith("poor pictures")
    assert partial.reason == "too few active codes: 1, under 2"
    assert collapsed.reason == "collapsed: its codes change next to nothing"
    # Each of the three would have won without the guards.
    assert max(one.scores["tpl"] for one in result.ranking[2:]) < best.scores["tpl"]


def test_udr_prefers_models_that_agree_and_no_label_is_touched(tmp_path, monkeypatch):
    dinov2_or_skip()
    data = wherewhat.open_dataset(write_blob_data(tmp_path / "blobs.npz"))
    monkeypatch.setattr(Store, "factors", property(lambda _: pytest.fail("labels")), raising=False)
    mixing = torch.tensor([[1.0, 1, 1], [1, -1, 1], [1, 1, -1]])
    encoders = [
        lambda images: read_blobs(images) @ mixing,
        read_blobs,
        lambda images: -read_blobs(images).flip(1),
        lambda images: read_blobs(images) * 2,
    ]
    models = [toy(draw_blobs, encode) for encode in encoders]
    result = wherewhat.rank(models, data, by="udr", samples=10, **CHEAP)
    assert result.ranking[-1].model == "model 0"
    assert result.ranking[0].scores["udr"] > 0.8 > 0.6 > result.ranking[-1].scores["udr"]


def test_any_score_orders_them_in_its_own_direction(tmp_path):
    data = write_blob_data(tmp_path / "blobs.npz")
    mixing = torch.tensor([[1.0, 1, 1], [1, -1, 1], [1, 1, -1]])
    readers = (lambda images: read_blobs(images) @ mixing, read_blobs)
    models = [
        wherewhat.wrap(encode=read, latent_dim=3, name=f"<{n}>") for n, read in enumerate(readers)
    ]
    for by, score in {"mig": "mig", "dci_fast": "dci_fast_disentanglement"}.items():
        result = wherewhat.rank(models, data, by=by)
        assert (result.by, result.best) == (score, "<1>")
    assert repr(result) == "<Ranking of 2 models by dci_fast_disentanglement, best '<1>'>"
    assert "&lt;1&gt;" in result._repr_html_()
    with pytest.raises(SettingsError, match="Did you mean 'dci_fast_completeness'"):
        wherewhat.rank(models, data, by="dci_fast_completness")
    gentle = toy(lambda codes: draw_blobs(codes / 2))
    by_ppl = wherewhat.rank([toy(draw_blobs), gentle], by="ppl", samples=20, **CHEAP)
    assert by_ppl.best == "model 1"


def test_the_command_gives_paths_best_first(runs, cli):
    lengths = {str(run): wherewhat.tpl(run, **CHEAP).total for run in runs}
    twice = runs[0] / "model.safetensors"
    outcome = cli("rank", *runs, twice, *FLAGS, "--min-active", 0, "--json")
    ranking = json.loads(outcome.stdout)["ranking"]
    assert [one["model"] for one in ranking] == sorted(lengths, key=lengths.get)
    assert [one["scores"]["tpl"] for one in ranking] == pytest.approx(sorted(lengths.values()))
    assert "Add --data" in outcome.stderr

    outcome = cli("rank", runs[0].parent, *FLAGS, "--min-active", 99)
    assert outcome.stdout.count("too few active codes") == 2
    assert "Best" not in outcome.stdout
    assert "No model passed" in outcome.stderr


def test_a_stored_result_is_reused_only_when_all_its_settings_match(runs):
    def stored_after(data=None, **options):
        wherewhat.rank(runs[0], data, **CHEAP | options)
        return [list(found.metrics) for found in stored_evaluations(runs[0])]

    wherewhat.evaluate(runs[0], metrics="tpl", **CHEAP)
    assert len(stored_after()) == 1
    assert len(stored_after(draws=3)) == 2
    assert len(stored_after(seed=1)) == 3
    shutil.copy(runs[1] / "model.safetensors", runs[0])
    assert len(stored_after()) == 4
    assert len(stored_after()) == 4
    dinov2_or_skip()
    assert stored_after(tiny.pixels(), samples=10)[4:] == [["fd"]]
    assert stored_after(tiny.pixels(), samples=10)[4:] == [["fd"]]
    assert stored_after(tiny.pixels(seed=1), samples=10)[4:] == [["fd"], ["fd"]]


def test_models_that_do_not_compare_are_refused_before_any_work(runs, tmp_path):
    for name, changes in {
        "channels": {"data__channels": 1},
        "resolution": {"data__resolution": 20},
        "prior": {"generator__prior": "uniform"},
    }.items():
        with pytest.raises(ModelError, match=f"has {name} .* do not compare"):
            wherewhat.rank([runs[0], train(tmp_path / name, **changes)], **CHEAP)
    dinov2_or_skip()
    wide = np.concatenate([tiny.pixels(), tiny.pixels(seed=1)], axis=2)
    with pytest.raises(DataError, match="fit the real pictures differently"):
        wherewhat.rank([runs[0], train(tmp_path / "pad", data__fit="pad")], wide, **CHEAP)
    assert not stored_evaluations(runs[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "tlp"}, "Did you mean 'tpl'"),
        ({"by": "udr"}, "UDR needs real pictures"),
        ({"by": "udr", "data": "builtin:sprites"}, "at least two"),
        ({"max_fd_ratio": 2}, "needs real pictures"),
        ({"max_fd_ratio": math.nan}, "1 or more"),
        ({"min_active": -1}, "min_active"),
        ({"distance": "pixels"}, "Did you mean 'pixel'"),
        ({"models": []}, "nothing to rank"),
        ({"by": "merit"}, "merit needs real pictures"),
        ({"by": "mig"}, "mig needs real pictures"),
        ({"include": "a/*"}, "--include needs real pictures"),
    ],
)
def test_bad_arguments_are_explained(options, message):
    with pytest.raises(SettingsError, match=message):
        wherewhat.rank(**{"models": [toy(draw_blobs)]} | options)
