import json

import numpy as np
import pytest
import torch
from metrics.toys import REFERENCE
from sklearn.metrics import mutual_info_score

from wherewhat import score_codes
from wherewhat.errors import DataError, SettingsError

CHEAP = ["mig", "factor_vae", "dci_fast", "sap", "modularity"]


def grid(*sizes, repeats=1):
    return np.tile(np.indices(sizes).reshape(len(sizes), -1).T, (repeats, 1))


def jittered(factors, noise=0.05):
    return factors + noise * np.random.default_rng(0).standard_normal(factors.shape)


FACTORS = grid(2, 3, repeats=15)
CODES = jittered(FACTORS)


# Boosting takes most of the time, so it runs on one set alone.
@pytest.mark.parametrize(("name", "slow"), [("codes_aligned", ["dci"]), ("codes_mixed", [])])
def test_scores_match_disentanglement_lib(name, slow):
    arrays, metrics = np.load(REFERENCE / f"{name}.npz"), [*CHEAP, "beta_vae", *slow]
    scores = score_codes(arrays["codes"], arrays["factors"], metrics, split="ordered").scores
    for key, expected in json.loads((REFERENCE / f"{name}.json").read_text()).items():
        tolerance = 1e-4 if key in ("mig", "modularity") else 0.02
        if slow or not key.startswith("dci"):
            assert scores[key] == pytest.approx(expected, abs=tolerance), key
        if key.startswith("dci"):
            assert scores[key.replace("dci", "dci_fast")] == pytest.approx(expected, abs=0.05)


def test_the_information_matrix_matches_scikit_learn():
    codes = jittered(FACTORS, 0.7)
    bins = [np.digitize(code, np.histogram(code, 20)[1][:-1]) for code in codes.T]
    expected = [[mutual_info_score(factor, code) for factor in FACTORS.T] for code in bins]
    details = score_codes(codes, FACTORS, "mig").metrics["mig"].details
    np.testing.assert_allclose(details["mutual_information"], expected, atol=1e-12)


def test_perfect_codes_score_one():
    scores = score_codes(FACTORS, FACTORS).scores
    assert scores.pop("sap") > 0.3
    assert scores == pytest.approx(dict.fromkeys(scores, 1.0), abs=1e-6)


def test_constant_codes_score_zero_or_chance():
    scores = score_codes(np.full((90, 3), 7.0), FACTORS).scores
    assert scores.pop("beta_vae") == pytest.approx(0.5, abs=0.03)
    assert 0.2 < scores.pop("dci_informativeness") < 0.6
    assert 0.2 < scores.pop("dci_fast_informativeness") < 0.6
    assert scores == dict.fromkeys(scores, 0.0)


def test_codes_that_differ_in_their_last_bit_get_defined_scores():
    codes = np.where(FACTORS > 0, np.nextafter(1.0, 2), 1.0)
    scores = score_codes(codes, FACTORS).scores
    assert all(0 <= value <= 1 for value in scores.values())
    assert scores["factor_vae"] == 0


def test_duplicated_codes_leave_no_gap():
    scores = score_codes(np.tile(CODES, 2), FACTORS, CHEAP).scores
    assert (scores["mig"], scores["sap"], scores["factor_vae"]) == (0, 0, 1)


def test_one_code(caplog):
    scores = score_codes(FACTORS[:, 0], FACTORS).scores
    assert scores["mig"] == pytest.approx(0.5)
    assert scores["factor_vae"] == pytest.approx(0.5, abs=0.03)
    assert all(0 <= value <= 1 for value in scores.values())
    assert "With one code" in caplog.text


def test_one_factor_skips_the_scores_that_tell_factors_apart():
    result = score_codes(FACTORS, FACTORS[:, 1])
    assert set(result.skipped) == {"factor_vae", "beta_vae", "modularity"}
    assert result.scores["mig"] == pytest.approx(1)
    with pytest.raises(DataError, match="beta_vae needs two factors"):
        score_codes(FACTORS, FACTORS[:, 1], "beta_vae")


@pytest.mark.parametrize(
    ("column", "reason"),
    [(np.zeros(90), "is constant"), (np.arange(90), "90 values"), (np.full(90, -1), "0 labelled")],
)
def test_an_unusable_factor_is_left_out_and_named(column, reason, caplog):
    scores = score_codes(CODES, np.column_stack([column, FACTORS]), CHEAP).scores
    assert scores == score_codes(CODES, FACTORS, CHEAP).scores
    assert "factor '0'" in caplog.text and reason in caplog.text
    with pytest.raises(DataError, match=reason):
        score_codes(CODES, column)


def test_an_incomplete_grid():
    factors = grid(4, 4, 3, repeats=4)[np.random.default_rng(0).random(192) < 0.7]
    factors = factors[factors[:, 0] + factors[:, 1] < 6]
    scores = score_codes(jittered(factors), factors, ["factor_vae", "beta_vae", "mig"]).scores
    assert scores["factor_vae"] == scores["beta_vae"] == 1
    assert scores["mig"] > 0.7


@pytest.mark.parametrize("missing", [-1, np.nan])
def test_rows_without_a_label_do_not_count_for_that_factor(missing):
    factors = np.vstack([FACTORS, np.full((30, 2), missing)])
    codes = np.vstack([FACTORS, np.random.default_rng(0).normal(size=(30, 2))])
    scores = score_codes(codes, factors, ["mig", "factor_vae", "dci_fast"]).scores
    assert scores == pytest.approx(dict.fromkeys(scores, 1.0))


@pytest.mark.parametrize(
    "relabel",
    [
        lambda f: f * 0.25 - 1,
        lambda f: np.array(["a", "b", "c"])[f],
        lambda f: np.column_stack([f[:, 0] * 2 - 1, f[:, 1] * 10 - 30]),
        lambda f: f.tolist(),
        torch.tensor,
    ],
)
def test_factors_may_be_any_distinct_values(relabel):
    expected = score_codes(CODES, FACTORS, "mig").scores
    assert (
        score_codes(torch.tensor(CODES).requires_grad_(), relabel(FACTORS), "mig").scores
        == expected
    )


def test_the_fewest_rows_get_defined_scores():
    scores = score_codes(CODES[:10], FACTORS[:10], split="ordered").scores
    assert len(scores) == 11
    assert all(0 <= value <= 1 for value in scores.values())


def test_an_ordered_split_of_sorted_rows_sees_one_class():
    factors = np.repeat([0, 1], [20, 10])
    scores = score_codes(factors, factors, ["dci", "sap"], split="ordered").scores
    assert scores == dict.fromkeys(scores, 0.0)
    assert score_codes(factors, factors, "dci").scores["dci_informativeness"] == 1


def test_the_seed_fixes_the_scores_and_the_order_of_codes_does_not_enter():
    codes = jittered(FACTORS @ np.array([[1, 0.6, 0.1], [0.9, 1, 0.2]]), 0.4)
    scores = score_codes(codes, FACTORS, seed=1).scores
    assert score_codes(codes[:, [2, 0, 1]], FACTORS, seed=1).scores == pytest.approx(scores)
    again, other = (score_codes(codes, FACTORS, CHEAP, seed=seed).scores for seed in (1, 2))
    assert again == {name: scores[name] for name in again} != other


@pytest.mark.parametrize(
    ("codes", "factors", "message"),
    [
        (np.where(np.arange(90)[:, None] == 4, np.nan, CODES), FACTORS, "NaN in row 4"),
        (CODES + np.inf, FACTORS, "finite"),
        (CODES * 1e200, FACTORS, "below"),
        (CODES[:80], FACTORS, "80 rows.*90"),
        (CODES.T, FACTORS, "transpose"),
        (CODES[:3], FACTORS[:3], "at least 10 rows"),
        (CODES[:, :0], FACTORS, "N×D"),
        (CODES[:, :, None], FACTORS, "N×D"),
        (CODES.astype(complex), FACTORS, "real numbers"),
        ([[1, 2], [3]], FACTORS, "N×D"),
        (CODES, None, "N×K"),
    ],
)
def test_unusable_arrays_are_explained(codes, factors, message):
    with pytest.raises(DataError, match=message):
        score_codes(codes, factors)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metrics": ["factorvae"]}, "Did you mean 'factor_vae'"),
        ({"metrics": "tpl"}, "needs a model"),
        ({"metrics": []}, "No metric"),
        ({"split": "random"}, "Unknown split"),
    ],
)
def test_wrong_settings_are_refused(settings, message):
    with pytest.raises(SettingsError, match=message):
        score_codes(CODES, FACTORS, **settings)
