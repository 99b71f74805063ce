"""InfoMEC on codes whose answer is known."""

import numpy as np
import pytest

from wherewhat import score_codes

RNG = np.random.default_rng(0)
FACTORS = RNG.integers(4, size=(1200, 2))
A, B = (FACTORS + RNG.normal(0, 0.01, FACTORS.shape)).T
NOISE = RNG.normal(size=(1200, 2))


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        ([A, B], (1, 1, 1)),
        ([A, B, NOISE[:, 0] / 100], (1, 1, 1)),  # too narrow to count
        ([A, -A, B, 2 * B], (1, 1 / 3, 1)),  # shares of ½, rescaled from [¼, 1]
        ([4 * A + B, A + 4 * B], (0, 0, 1)),  # each code tells both factors in full
        ([A, -A], (1, None, 0.5)),
        ([A * 0, B * 0], (0, 0, 0)),
    ],
    ids=["ideal", "a dead code", "each twice", "mixed", "a factor is lost", "constant"],
)
def test_known_answers(codes, expected):
    scores = score_codes(np.transpose(codes), FACTORS, "infom,infoc,infoe").scores
    for (name, found), right in zip(scores.items(), expected, strict=True):
        assert right is None or found == pytest.approx(right, abs=0.04), name


def test_information_is_a_share_of_the_factors_entropy():
    half = FACTORS[:, 0] // 2 + NOISE[:, 0] / 100
    details = score_codes(np.c_[half, B], FACTORS, "infom").metrics["infom"].details
    np.testing.assert_allclose(details["information"], [[0.5, 0], [0, 1]], atol=0.03)
