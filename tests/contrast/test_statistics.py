"""The statistics of `contrast`, against brute force and by simulation."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from wherewhat.controls.contrast.analysis import Measurements, analyse
from wherewhat.controls.contrast.columns import Groups, Label
from wherewhat.controls.contrast.concordance import Pairs
from wherewhat.controls.contrast.effects import control_effects
from wherewhat.controls.contrast.resampling import design_for


def two_valued(values):
    return Label("kind", np.asarray(values, int), ["a", "b"])


@pytest.mark.parametrize("levels", [2, 3, 11, 60])
@pytest.mark.parametrize("strata", [1, 4])
def test_auroc_is_the_share_of_pairs_in_order(levels, strata):
    rng = np.random.default_rng(0)
    labels, groups = rng.integers(levels, size=90), np.arange(90) % strata
    values = (labels / levels + rng.normal(size=90) / 2).round(1)
    paired = (labels[:, None] > labels) & (groups[:, None] == groups)
    expected = ((np.sign(values[:, None] - values) + 1) / 2)[paired].mean()
    assert Pairs(labels, groups).auroc(values) == pytest.approx(expected)
    if (levels, strata) == (2, 1):
        assert expected == pytest.approx(roc_auc_score(labels, values))


@pytest.mark.parametrize("design", ["pictures", "whole groups", "within groups"])
def test_a_90_percent_interval_covers_the_truth_that_often(design):
    """Two unit normals a unit apart have an AUROC of Φ(1/√2)."""
    rng, groups, covered = np.random.default_rng(0), np.arange(400) // 10, []
    labels = (groups if design == "whole groups" else np.arange(400)) % 2
    pairs = Pairs(labels, groups if design == "within groups" else None)
    for _ in range(300):
        noise, shared = rng.normal(size=400), rng.normal(size=40)[groups]
        if design == "whole groups":
            noise = (noise + shared) / 2**0.5
        values = labels + noise + (3 * shared if design == "within groups" else 0)
        found = pairs.estimate(values, 0.1, None if design == "pictures" else groups)
        covered.append(found.low <= 0.7602 <= found.high)
    assert 0.86 < np.mean(covered) < 0.97


def test_a_perfect_separation_of_few_pictures_is_not_certain():
    def low(count):
        values = np.arange(count)
        return Pairs(values >= count / 2).estimate(values, 0.05, None).low

    assert 0.5 < low(20) < 0.9 < low(2000) < 1
    in_pairs = Pairs(np.arange(200) % 2, np.arange(200) // 2)
    assert in_pairs.estimate(np.arange(200), 0.05, None).low == pytest.approx(
        100 / (100 + 1.96**2), 1e-4
    )


@pytest.mark.parametrize("design", ["pictures", "within groups", "between groups"])
def test_shuffled_labels_give_no_finding(design):
    """Most of each measurement is its group's, so a test that ignored groups would find much."""
    rng, index, found = np.random.default_rng(1), np.arange(120) // 10, 0
    groups = None if design == "pictures" else Groups("slide", index)
    codes, colour, framing = (
        rng.normal(size=(120, k)) + 2 * rng.normal(size=(12, k))[index] for k in (30, 3, 10)
    )
    for seed in range(20):
        if design == "between groups":
            label = two_valued(rng.permutation(12)[index] % 2)
        else:
            label = two_valued(rng.permutation(120) % 2)
        analysis = analyse(Measurements(codes, 30, colour, framing), label, groups, seed)
        assert analysis.design == design
        found += analysis.found
    assert found <= 1


def test_labels_of_whole_groups_are_tested_and_a_few_slips_do_not_change_that():
    rng, index = np.random.default_rng(0), np.arange(700) // 50
    groups, truth = Groups("patient", index), index % 2
    controls = rng.normal(size=(700, 4)) + rng.normal(size=(14, 4))[index] / 3
    controls[:, 2] -= 2 * truth
    label = two_valued(truth ^ (np.arange(700) % 100 == 0))
    assert design_for(label, groups) == "between groups"
    effects = control_effects(controls, label, groups, "between groups", rng)
    assert [(effect.code, effect.rises) for effect in effects if effect.found] == [(2, False)]


def test_an_effect_that_the_groups_reverse_is_found_in_its_true_direction():
    rng, index = np.random.default_rng(0), np.arange(600) // 200
    values = rng.random(600) < np.array([0.1, 0.5, 0.9])[index]
    control = 4 * index - 1.5 * values + rng.normal(size=600)
    (effect,) = control_effects(
        control[:, None], two_valued(values), Groups("site", index), "within groups", rng
    )
    assert effect.found and not effect.rises
    assert effect.overall.auroc == pytest.approx(roc_auc_score(values, control))
    assert effect.overall.low > 0.5 > effect.within_groups.high


def test_an_effect_in_one_group_of_many_is_not_found():
    rng, index = np.random.default_rng(0), np.r_[np.zeros(300, int), 1 + np.arange(440) // 40]
    values = np.arange(740) % 2
    control = rng.normal(size=740) + 3 * values * (index == 0) - 0.3 * values * (index > 0)
    (effect,) = control_effects(
        control[:, None], two_valued(values), Groups("slide", index), "within groups", rng
    )
    assert effect.p_value <= 0.01 and not effect.found
