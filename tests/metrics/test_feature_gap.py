import numpy as np
import pytest
from scipy import stats

from wherewhat.errors import DataError
from wherewhat.metrics.feature_gap import feature_gap


def test_it_equals_its_definition_written_out():
    rng = np.random.default_rng(0)
    codes = rng.normal(size=(130, 4))
    features = np.maximum(codes @ rng.normal(size=(4, 7)) + rng.normal(size=(130, 7)), 0)
    gaps = []
    for feature in features.T:
        strengths = sorted(abs(stats.spearmanr(code, feature).statistic) for code in codes.T)
        gaps.append(strengths[-1] - strengths[-2])
    assert feature_gap(codes, features)[0] == pytest.approx(np.mean(gaps))


def test_codes_whose_answer_is_known():
    factors = np.random.default_rng(0).normal(size=(20_000, 2))
    assert feature_gap(-np.exp(factors[:, ::-1]), factors)[0] == pytest.approx(1, abs=0.02)
    assert feature_gap(factors @ [[1, 1], [1, -1]], factors)[0] == pytest.approx(0, abs=0.02)
    assert feature_gap(factors * [1, 0], factors)[0] == pytest.approx(0.5, abs=0.02)
    assert feature_gap(factors.repeat(2, axis=1), factors) == (0, 0)
    assert feature_gap(factors * 0, factors) == (0, 0)


def test_the_standard_error_is_the_spread_over_fresh_samples():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(5, 30))

    def drawn():
        codes = rng.normal(size=(800, 5))
        return feature_gap(codes, codes @ mixing + 4 * rng.normal(size=(800, 30)))

    gaps, errors = np.transpose([drawn() for _ in range(200)])
    assert 0.9 < errors.mean() / gaps.std() < 1.4  # A jackknife errs on the high side.


def test_one_code_has_no_gap():
    with pytest.raises(DataError, match="two codes or more"):
        feature_gap(np.ones((9, 1)), np.ones((9, 3)))
