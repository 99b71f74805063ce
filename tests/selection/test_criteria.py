import math

import numpy as np
import pytest
import torch
from scipy import stats

from wherewhat import open_dataset
from wherewhat.metrics.rank_correlation import rank_correlation
from wherewhat.metrics.udr import active_codes, udr
from wherewhat.selection.guards import Candidate, fewest_active, guarded_order, highest_fd


@pytest.mark.parametrize(
    ("counts", "bar"),
    [
        ([0], 1),
        ([1], 1),
        ([3, 2], 3),
        ([8, 7], 7),
        ([3] * 18 + [4] * 30, 4),
        ([3] * 19 + [4] * 29, 3),
        ([0, 0, 0, 5], 4),
        ([8, 1, 1], 3),
        ([10, 5, 5], 4),
        ([3] * 6 + [4] * 14 + [6] * 18 + [10] * 10, 4),
        ([3] * 4 + [4] * 4 + [6] * 30 + [10] * 10, 5),
        ([3] * 800 + [8] * 1200, 5),
    ],
)
def test_the_bar_on_active_codes(counts, bar):
    assert fewest_active(counts) == bar


@pytest.mark.parametrize(
    ("distances", "bar"),
    [
        ([10], 15),
        ([10, 40], 15),
        ([10, 11, 19, 19], 16.5),
        ([10, 80, 80], 30),
        ([10] * 6 + [18] * 5, 15),
        ([10] * 24 + [18] * 12, 18),
        ([10] * 24 + [50] * 12, 20),
    ],
)
def test_the_bar_on_image_quality(distances, bar):
    assert highest_fd(distances, allowed=6) == pytest.approx(bar)


def test_the_guards_leave_30_of_48_models_that_differ_by_degrees():
    rng = np.random.default_rng(0)
    for _ in range(200):
        counts = rng.choice([3, 4, 5, 6, 7, 10], 48, p=[0.05, 0.3, 0.25, 0.15, 0.05, 0.2])
        models = [Candidate(rng.random(), int(n), rng.uniform(20, 70)) for n in counts]
        if np.median(counts) < 7:
            assert guarded_order(models).reasons.count(None) >= 30


def test_those_that_pass_come_first_and_the_collapsed_last():
    models = [
        Candidate(0.0, 0, 90),
        Candidate(0.1, 2, 10),
        Candidate(0.2, 6, 60),
        Candidate(0.9, 6, 10),
        Candidate(0.5, 6, 11),
    ]
    verdict = guarded_order(models)
    assert verdict.order == [4, 3, 2, 1, 0]
    assert verdict.reasons == [
        "collapsed: its codes change next to nothing",
        "too few active codes: 2, under 5",
        "poor pictures: fd 60, over 16.5",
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
        latent_dim, device = 3, torch.device("cpu")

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
