import numpy as np
import pytest
import torch
from metrics.toys import (
    blobs,
    dinov2_or_skip,
    draw_blobs,
    draw_weave,
    read_weave,
    weave_pictures,
)
from sweeps.toys import TINY

import wherewhat
from wherewhat.errors import ModelError, SettingsError
from wherewhat.selection.criteria import order_without_labels, with_merit

CHEAP = {"distance": "pixel", "points": 9, "draws": 2}


def scores(tpl, active, fd, gap=None, error=0.0):
    found = {"tpl": tpl, "active_codes": active, "fd": fd}
    if gap is not None:
        found |= {"feature_gap": gap, "feature_gap_standard_error": error}
    return with_merit(found)


def test_merit_is_the_gap_over_the_root_of_fd():
    found = scores(1, 5, 25, 0.05, 0.002)
    assert (found["merit"], found["merit_standard_error"]) == pytest.approx((0.01, 0.0004))
    assert np.isfinite(scores(1, 5, 0, 0.05)["merit"])
    assert "merit" not in scores(1, 5, 25)


def test_merit_keeps_a_model_of_few_codes_and_sets_aside_one_without_an_encoder():
    field = [
        scores(0.59, 46, 49, 0.037),
        scores(0.5, 40, 33),
        scores(0.70, 94, 30, 0.047),
        scores(0.63, 24, 31, 0.049),
        scores(0.80, 44, 108, 0.2),
    ]
    by, verdict = order_without_labels(field, "auto", None, None)
    assert (by, verdict.order) == ("merit", [3, 2, 0, 1, 4])
    assert [reason and reason.split(":")[0] for reason in verdict.reasons] == [
        *(None, "not scored", None, None, "poor pictures")
    ]


def test_merit_says_when_it_cannot_tell():
    first, near, far = (scores(1, 5, 25, gap, 0.001) for gap in (0.05, 0.048, 0.046))
    (doubt,) = order_without_labels([first, near, far], "auto", None, None)[1].doubts
    assert "first 2 models" in doubt
    assert "--samples" in doubt
    assert not order_without_labels([first, far], "auto", None, None)[1].doubts


def test_a_model_that_is_set_aside_changes_neither_the_criterion_nor_the_order():
    rng, tried = np.random.default_rng(0), []

    def drawn():
        gap = rng.uniform(0, 0.1) if rng.random() < 0.6 else None
        return scores(rng.lognormal(0, 1.5), int(rng.integers(0, 13)), rng.lognormal(3, 0.8), gap)

    for _ in range(1000):
        field = [drawn() for _ in range(rng.integers(1, 9))]
        by, before = order_without_labels(field, "auto", None, None)
        by_after, after = order_without_labels([*field, drawn()], "auto", None, None)
        if after.reasons[-1]:
            tried.append(by)
            assert by_after == by
            assert [place for place in after.order if place < len(field)] == before.order
            assert (after.reasons[:-1], after.doubts) == (before.reasons, before.doubts)
    assert min(tried.count("tpl"), tried.count("merit")) > 100


def test_on_photographs_a_model_that_mixes_and_draws_less_does_not_win():
    dinov2_or_skip()
    mixing = torch.linalg.qr(torch.tensor([[1.0, 1, 1], [1, -1, 0], [1, 1, -2]])).Q
    models = [
        wherewhat.wrap(
            generate=lambda codes: draw_weave(0.95 * codes @ mixing.T),
            encode=lambda images: read_weave(images) @ mixing,
            latent_dim=3,
            name="mixed",
        ),
        wherewhat.wrap(generate=draw_weave, encode=read_weave, latent_dim=3, name="clean"),
    ]
    found = wherewhat.rank(models, weave_pictures(150), samples=150, **CHEAP)
    assert (found.by, found.best) == ("merit", "clean")
    assert found.ranking[1].reason is None
    assert (
        wherewhat.rank(models, weave_pictures(150), by="tpl", samples=150, **CHEAP).best == "mixed"
    )


def test_tpl_orders_drawings_and_models_without_an_encoder():
    dinov2_or_skip()
    drawings, options = draw_blobs(torch.eye(3).repeat(4, 1)), CHEAP | {"samples": 10}
    assert wherewhat.rank([blobs()], drawings, **options).by == "tpl"
    assert wherewhat.rank([blobs()], drawings, by="merit", **options).by == "merit"
    blind = wherewhat.wrap(generate=draw_weave, latent_dim=3)
    assert wherewhat.rank([blind], weave_pictures(10), **options).by == "tpl"
    with pytest.raises(ModelError, match="needs an encoder"):
        wherewhat.rank([blind], weave_pictures(10), by="merit", **options)


def test_runs_on_photographs_are_judged_on_their_own_data_or_refused(tmp_path):
    dinov2_or_skip()
    settings = TINY | {"output.report": False, "evaluation.distance": "pixel"}
    pixels = (weave_pictures(24) * 255).byte().numpy()
    for name, rows in {"a": slice(None), "b": slice(1, None)}.items():
        np.save(source := tmp_path / f"{name}.npy", pixels[rows])
        wherewhat.train(source, tmp_path / name, set=settings)
    run, options = tmp_path / "a", CHEAP | {"samples": 10, "threshold": 0.0}
    found = wherewhat.rank([run], **options)
    assert found.by == "merit"
    assert found.ranking == wherewhat.rank([run], tmp_path / "a.npy", **options).ranking
    with pytest.raises(SettingsError, match="b was trained on other pictures"):
        wherewhat.rank([run, tmp_path / "b"], **options)
    (tmp_path / "a.npy").unlink()
    with pytest.raises(SettingsError, match=r"learned from photographs.*--data"):
        wherewhat.rank([run], **options)
    assert wherewhat.rank([run], by="tpl", **options).by == "tpl"
