import math

import numpy as np
import pytest
import torch
from scipy import stats

from wherewhat import open_dataset
from wherewhat.metrics.rank_correlation import rank_correlation
from wherewhat.metrics.udr import active_codes, udr
from wherewhat.selection.criteria import Candidate, fewest_active, guarded_order


def candidate(tpl, active, fd=None, error=0.0):
    return Candidate(tpl, active, fd, tpl, error)


def test_the_bar_on_active_codes():
    counts = (1, 2, 3, 4, 7, 10, 11, 128)
    assert [fewest_active(count) for count in counts] == [1, 2, 2, 3, 3, 3, 4, 39]


@pytest.mark.parametrize("with_fd", [True, False])
@pytest.mark.parametrize("overrides", [(None, None), (4, None), (None, math.inf), (0, None)])
def test_a_model_that_is_set_aside_changes_nothing_for_the_others(with_fd, overrides):
    rng, tried = np.random.default_rng(0), 0

    def drawn():
        fd = float(rng.lognormal(3, 0.8)) if with_fd else None
        return candidate(float(rng.lognormal(0, 1.5)), int(rng.integers(0, 13)), fd)

    for _ in range(500):
        field = [drawn() for _ in range(rng.integers(1, 9))]
        before = guarded_order(field, *overrides)
        after = guarded_order([*field, *[drawn()] * rng.integers(1, 20)], *overrides)
        if after.reasons[-1]:
            tried += 1
            assert [place for place in after.order if place < len(field)] == before.order
            assert (after.reasons[: len(field)], after.doubts) == (before.reasons, before.doubts)
    assert tried > 50 or (overrides[0] == 0 and not with_fd)


def test_barely_trained_models_with_many_active_codes_do_not_set_the_bar():
    # TPL, active codes and fd of short VAE runs on dSprites.
    sound = [(0.96, 5, 28), (0.97, 4, 36), (1.20, 8, 44), (1.28, 3, 31), (1.46, 10, 22.5)]
    barely_trained = [(0.075, 10, 73), (0.11, 10, 80), (0.23, 10, 164), (0.019, 10, 75)]
    for field in (sound, sound[1:3]):
        verdict = guarded_order([candidate(*model) for model in field + barely_trained])
        assert verdict.order[: len(field)] == list(range(len(field)))
        assert [bool(reason) for reason in verdict.reasons] == [False] * len(field) + [True] * 4


@pytest.mark.parametrize(
    ("second", "doubt"),
    [
        (candidate(1.5, 5, error=0.04), None),
        (
            candidate(1.09, 5, error=0.04),
            "first 2 models apart: they lie within two standard errors",
        ),
        (candidate(1.11, 6, error=0.04), None),
        (candidate(1.5, 7), "it has 5 active codes, and the second 7"),
    ],
)
def test_it_says_when_it_cannot_tell(second, doubt):
    doubts = guarded_order([candidate(1.0, 5, error=0.03), second]).doubts
    assert [doubt in found for found in doubts] == [True] * bool(doubt)


def test_it_doubts_a_winner_with_clearly_worse_pictures():
    # Short runs of photos on faces: the first has learned less, and has the lower tad.
    slow, further, best = candidate(0.59, 46, 49), candidate(0.65, 47, 33), candidate(0.7, 48, 30)
    (doubt,) = guarded_order([slow, further, best]).doubts
    assert "its fd is 49, and another's 30" in doubt
    assert not guarded_order([further, best]).doubts


def test_those_that_pass_come_first_and_the_collapsed_last():
    models = [
        Candidate(0.0, 0, 90),
        Candidate(0.1, 2, 10.5),
        Candidate(0.2, 6, 60),
        Candidate(0.9, 6, 10),
        Candidate(0.5, 6, 11),
    ]
    verdict = guarded_order(models)
    assert verdict.order == [4, 3, 2, 1, 0]
    assert verdict.reasons == [
        "collapsed: its codes change next to nothing",
        "too few active codes: 2, under 3",
        "poor pictures: fd 60, over 25",
        None,
        None,
    ]
    assert guarded_order(models, 0, math.inf).order == [0, 1, 2, 4, 3]
    assert guarded_order(models, 2, 6.5).order == [1, 2, 4, 3, 0]


def test_a_blank_model_does_not_win_by_its_ripples():
    scores = [{"tpl": tpl, "active_codes": 6} for tpl in (0.01, 0.4, 1.1, 1.2, 2.0)]
    models = [Candidate.from_scores(found) for found in scores]
    verdict = guarded_order(models)
    assert verdict.order == [1, 2, 3, 4, 0]
    assert verdict.reasons[0].startswith("collapsed")
    assert guarded_order(models, min_active=0).order == [0, 1, 2, 3, 4]


def test_udr_equals_its_definition_written_out():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(200, 4))
    codes = [factors @ rng.normal(size=(4, width)) ** 3 for width in (2, 4, 3, 5, 4)]

    def agreement(a, b):
        r = np.abs(stats.spearmanr(a, b).statistic[: a.shape[1], a.shape[1] :])
        return np.mean([(r.max(axis) ** 2 / r.sum(axis)).mean() for axis in (0, 1)])

    expected = [np.median([agreement(a, b) for b in codes if b is not a]) for a in codes]
    np.testing.assert_allclose(udr(codes), expected, atol=1e-5)


def test_udr_ignores_order_sign_and_scale_and_gives_a_dead_model_nothing():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(2000, 3))
    alike = [factors, -factors[:, ::-1], np.exp(factors), factors * 5, factors + 1]
    mixed = factors @ stats.ortho_group.rvs(3, random_state=1)
    *good, entangled, constant, dead = udr([*alike, mixed, factors * 0, factors[:, :0]])
    assert min(good) > 0.9 > 0.7 > entangled
    assert constant == dead == 0


def test_udr_takes_a_vaes_active_codes_from_its_kl():
    class Vae:
        latent_dim, control_count, device = 3, 3, torch.device("cpu")

        def encode(self, images):
            return torch.tensor([1.0, 2.0, 3.0]).expand(len(images), 3)

        def posterior_kl(self, images):
            return torch.tensor([0.009, 0.011, 2.0]).expand(len(images), 3)

    pictures = open_dataset(np.zeros((12, 8, 8), np.uint8))
    assert active_codes(Vae(), pictures, [True, False, False]).tolist() == [[2, 3]] * 12
    Vae.posterior_kl = lambda self, images: None
    assert active_codes(Vae(), pictures, [True, False, False]).tolist() == [[1]] * 12


def test_spearman_and_its_interval_agree_with_scipy():
    rng = np.random.default_rng(1)
    x = rng.normal(size=48)
    y = (rng.normal(size=48) - x).round()
    found = rank_correlation(x, y)
    assert found.spearman == pytest.approx(stats.spearmanr(x, y).statistic)
    expected = stats.bootstrap(
        (x, y),
        lambda a, b: stats.spearmanr(a, b).statistic,
        paired=True,
        method="percentile",
        n_resamples=1000,
        random_state=5,
    ).confidence_interval
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=0.04)


def test_spearman_is_undefined_for_few_or_constant_values():
    assert rank_correlation([], []) is None
    assert rank_correlation([1, 2, 3], [3, 2, 1]) is None
    assert rank_correlation([1, 2, 3, 4], [5, 5, 5, 5]) is None
    assert str(rank_correlation([1, 2, 3, 4], [9, 7, 5, 1])) == "−1.00 [−1.00, −1.00]"
