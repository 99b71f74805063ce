"""What a result says about each label, about continuous ones, and about small samples."""

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import wherewhat
from wherewhat.evaluation import choice
from wherewhat.evaluation.results import store_evaluation, stored_evaluations

RNG = np.random.default_rng(0)
HIDDEN = RNG.normal(size=(600, 3))
CODES = (HIDDEN * [-1, 1, -1] + RNG.normal(size=(600, 3)) / 3).round(1)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels")
    np.save(folder / "c.npy", CODES)
    kinds = np.array(["sandal", "<shoe>", "boot"])[np.digitize(HIDDEN[:, 1], [-0.5, 0.5])]
    rows = zip(np.where(HIDDEN[:, 0] > 0.8, "yes", "no"), kinds, HIDDEN[:, 2] + 9, strict=True)
    (folder / "f.csv").write_text("hat,kind,kg\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows))
    return wherewhat.score(folder / "c.npy", folder / "f.csv", "mig,sap,dci_fast,infoe")


def test_each_label_gets_its_best_code_in_its_own_words(result):
    hat, kind, kg = result.labels
    areas = np.array([roc_auc_score(HIDDEN[:, 0] > 0.8, code) for code in CODES.T])
    areas = np.maximum(areas, 1 - areas)
    assert (hat.code, hat.low, hat.high, hat.measure) == (0, "yes", "no", "AUROC")
    assert [hat.strength, hat.runner_up_strength] == pytest.approx(np.sort(areas)[:0:-1])
    assert hat.runner_up == np.argsort(areas)[1]
    assert hat.guessing == pytest.approx((HIDDEN[:, 0] <= 0.8).mean(), abs=0.05)
    assert hat.accuracy > hat.guessing + 0.08
    assert (kind.code, kind.low, kind.high, kind.measure) == (1, "sandal", "boot", "eta")
    assert (kg.code, kg.measure, kg.accuracy) == (2, "Spearman", None)
    assert float(kg.low) > float(kg.high)
    assert kg.strength == pytest.approx(-spearmanr(CODES[:, 2], HIDDEN[:, 2])[0])


def test_a_continuous_label_is_fitted_where_it_can_be_and_binned_elsewhere(result):
    explainable = np.corrcoef(CODES[:, 2], HIDDEN[:, 2])[0, 1] ** 2
    details = {name: metric.details for name, metric in result.metrics.items()}
    assert details["sap"]["per_factor"][2] == pytest.approx(explainable, abs=0.04)
    assert details["dci_fast"]["accuracy"][2] == pytest.approx(explainable, abs=0.06)
    assert details["infoe"]["per_factor"][2] == pytest.approx(explainable, abs=0.01)
    assert "kg (10 bins). Binned for mig. Fitted by regression" in result.notes[0]


@pytest.mark.parametrize("measured", [HIDDEN[:, 0], np.exp(4 * HIDDEN[:, 0])])
def test_a_code_that_is_the_measurement_scores_high(measured):
    result = wherewhat.score_codes(HIDDEN, measured, "mig")
    assert result.scores["mig"] > 0.6 and result.labels[0].strength == pytest.approx(1)


def test_class_numbers_need_no_order():
    classes = np.arange(300) % 3
    (best,) = wherewhat.score_codes(np.c_[HIDDEN[:300, 0], classes == 1], classes, "mig").labels
    assert (best.code, best.high, best.measure, best.accuracy) == (
        1,
        "1",
        "eta",
        pytest.approx(2 / 3, abs=0.1),
    )


@pytest.mark.parametrize(
    ("common", "rare"), [(["cat", "dog", "owl"], ["emu", "yak"]), ([10, 20, 30], [-5, 99])]
)
def test_a_codes_ends_are_named_after_common_classes(common, rare):
    classes = np.arange(300) % 3
    code = np.r_[classes + HIDDEN[:300, 0] / 2, -9, -9, 9]
    labels = np.array([*np.array(common)[classes], rare[0], rare[0], rare[1]])
    (best,) = wherewhat.score_codes(np.c_[code, HIDDEN[:303, 1]], labels, "mig").labels
    assert (best.code, best.low, best.high) == (0, str(common[0]), str(common[2]))


def test_it_is_stored_and_shown_as_text(result, tmp_path):
    stored = store_evaluation(result, tmp_path)
    assert stored_evaluations(tmp_path) == [stored]
    assert len(repr(result)) < 200
    page = result._repr_html_()
    assert "sandal" in page and "by guessing" in page and len(page) < 6500
    assert "low to high" not in page and "sandal to boot" not in page
    assert "eta: the correlation ratio" in page and "runner-up: the code" in page


@pytest.mark.parametrize(("rows", "warns"), [(20, True), (1500, False)])
def test_a_small_sample_is_pointed_out(rows, warns, caplog):
    factors = np.random.default_rng(0).integers(5, size=(rows, 2))
    result = wherewhat.score_codes(factors, factors, "mig")
    assert ("sample is too small" in caplog.text) == bool(result.notes) == warns


def test_so_is_a_rare_value(caplog):
    wherewhat.score_codes(CODES, np.arange(600) < 3, "tad")
    assert "About 2,000 labelled rows" in caplog.text


def test_many_codes_leave_out_what_takes_minutes_unless_it_is_named(monkeypatch):
    monkeypatch.setattr(choice, "_MOST_WORK", dict.fromkeys(choice._MOST_WORK, 1000))
    codes, factors = RNG.normal(size=(40, 40)), np.arange(40) % 2
    assert {"dci", "dci_fast", "sap"} < set(wherewhat.score_codes(codes, factors).skipped)
    assert "sap" in wherewhat.score_codes(codes, factors, "sap").scores
    model = wherewhat.wrap(lambda c: c.sigmoid().view(-1, 1, 5, 8), latent_dim=40)
    for given, draws in (({}, 3), ({"draws": 5}, 5)):
        result = wherewhat.evaluate(model, None, "tpl", "pixel", points=3, **given)
        assert result.metrics["tpl"].settings["draws"] == draws
