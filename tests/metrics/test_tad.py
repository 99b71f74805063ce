import json

import numpy as np
import pytest
from sklearn.metrics import mutual_info_score, roc_auc_score

import wherewhat
from wherewhat.errors import DataError
from wherewhat.metrics.tad import total_auroc_difference


def test_a_case_worked_by_hand():
    labels = np.array([[0], [0], [0], [1], [1], [1]])
    # Of the 9 pairs, code 0 orders 6 upwards. Code 1 orders 8 downwards and ties on one.
    codes = np.array([[1, 5], [2, 4], [9, 3], [3, 3], [4, 2], [5, 1]])
    found = total_auroc_difference(codes, labels, ["smile"])
    [smile] = found.attributes
    assert (smile.name, smile.code, smile.runner_up, smile.kept) == ("smile", 1, 0, True)
    assert (smile.auroc, smile.runner_up_auroc) == pytest.approx((8.5 / 9, 6 / 9))
    assert found.scores == pytest.approx({"tad": 2.5 / 9, "tad_captured": 1, "tad_kept": 1})


def test_an_auroc_of_exactly_three_quarters_is_kept():
    codes = np.array([[1, 0], [3, 0], [2, 0], [4, 0]])
    assert total_auroc_difference(codes, np.array([[0], [0], [1], [1]])).scores["tad"] == 0.25


def attributes_and_codes():
    """0 is plain, 1 is rare and implies 2, 2 is common, and no code follows 3."""
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(1500, 3))
    labels = (hidden[:, [0, 1, 1, 2]] > [0, 1.7, 0.2, 0]).astype(int)
    labels[rng.random(labels.shape) < 0.1] = -1
    codes = np.c_[-hidden[:, 1], hidden[:, 0], hidden[:, 0] / 2] + rng.normal(size=(1500, 3)) / 2
    return codes.round(1), labels


def test_agreement_with_scikit_learn_given_ties_and_missing_labels():
    codes, labels = attributes_and_codes()
    result = wherewhat.score_codes(codes, labels, "tad")
    found, total = result.metrics["tad"].details["attributes"], 0
    for k, entry in enumerate(found):
        own, has = labels[:, k], labels[:, k] >= 0
        areas = np.array([roc_auc_score(own[has], code[has]) for code in codes.T])
        areas = np.maximum(areas, 1 - areas)
        others = [(other, has & (other >= 0)) for other in np.delete(labels, k, axis=1).T]
        shared = max(mutual_info_score(own[both], other[both]) for other, both in others)
        second, best = np.sort(areas)[-2:]
        assert (entry["code"], entry["runner_up"]) == tuple(np.argsort(-areas)[:2])
        assert (entry["auroc"], entry["runner_up_auroc"]) == pytest.approx((best, second))
        assert entry["overlap"] == pytest.approx(shared / mutual_info_score(own[has], own[has]))
        total += (best - second) * (k in (0, 2))
    assert [entry["kept"] for entry in found] == [True, False, True, False]
    assert result.scores == pytest.approx({"tad": total, "tad_captured": 3, "tad_kept": 2})


def test_the_command_reads_minus_one_and_one_and_leaves_out_other_factors(tmp_path, cli):
    rows = np.arange(60)
    np.save(tmp_path / "c.npy", np.c_[np.ones(60), rows % 2])
    lines = ["smile,age", *(f"{row % 2 * 2 - 1},{row % 3}" for row in rows)]
    (tmp_path / "f.csv").write_text("\n".join(lines))
    command = ("score", tmp_path / "c.npy", tmp_path / "f.csv", "--metrics", "tad")
    shown = cli(*command)
    assert "Left out of tad" in shown.stderr and "'age'" in shown.stderr
    assert "smile 1 -1 1 AUROC 1.00 0: 0.50 100% " in " ".join(shown.stdout.split())
    assert json.loads(cli(*command, "--json").stdout)["scores"]["tad"] == 0.5


def test_evaluate_runs_it_only_on_request(tmp_path):
    bright = np.arange(40) % 2
    images = np.zeros((40, 4, 4), np.uint8)
    images[:, 0] = 255 * bright[:, None]
    np.savez(tmp_path / "d.npz", imgs=images, factors=bright[:, None])
    model = wherewhat.wrap(encode=lambda images: images[:, 0, :2, 0], latent_dim=2)
    assert wherewhat.evaluate(model, tmp_path / "d.npz", "tad").scores["tad"] == 0.5
    default = wherewhat.evaluate(model, tmp_path / "d.npz")
    assert "tad" not in default.scores | default.skipped


@pytest.mark.parametrize(
    ("codes", "classes", "message"), [(1, 2, "at least two codes"), (2, 3, "exactly two values")]
)
def test_what_it_cannot_score(codes, classes, message):
    arrays = np.ones((30, codes)), np.arange(30)[:, None] % classes
    with pytest.raises(DataError, match=message):
        wherewhat.score_codes(*arrays, "tad")
    with pytest.raises(DataError, match=message):
        total_auroc_difference(*arrays)
