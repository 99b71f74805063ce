"""The report's diagnosis."""

import re

import numpy as np
import pytest
import tiny
import torch

import wherewhat
from tests.reporting import toys
from tests.reporting.test_page import Page
from wherewhat.config.toml import parse_assignments
from wherewhat.metrics.symptoms import Symptoms, measure_symptoms
from wherewhat.reporting.diagnosis import diagnose

GAINS = (1.0, 0.8, 0.9)
HEALTHY = Symptoms(np.ones(3), np.ones(3), spread=1.0, spacing=1.0)


@pytest.fixture(scope="module")
def real():
    codes = torch.randn(300, 3, generator=torch.Generator().manual_seed(1))
    return wherewhat.open_dataset(toys.draw_bars(codes, gains=GAINS).numpy())


def titles(model, real):
    symptoms, active = measure_symptoms(model, real, 256), wherewhat.tpl(model, "pixel").active
    return [problem.title for problem in diagnose(symptoms, active, {}, None, None)]


def test_a_model_of_the_true_distribution_is_healthy(real):
    symptoms = measure_symptoms(toys.bars(gains=GAINS), real, 256)
    assert (symptoms.spread, symptoms.spacing) == pytest.approx((1, 1), abs=0.2)
    assert titles(toys.bars(gains=GAINS), real) == []


@pytest.mark.parametrize("narrowed", [lambda c: c / 5, lambda c: c.sign() + c / 100])
def test_one_picture_or_a_few_is_a_collapse(real, narrowed):
    model = wherewhat.wrap(generate=lambda c: toys.draw_bars(narrowed(c), 16, GAINS), latent_dim=3)
    assert titles(model, real) == ["The samples have collapsed"]


def test_a_faint_code_is_hidden_if_it_is_read_and_else_dead():
    assert titles(toys.bars(gains=(1.0, 0.01, 0.0)), None) == ["Code 1 is hidden", "Code 2 is dead"]
    unread = toys.bars(gains=(1.0, 0.01, 0.0), encoder=False)
    assert titles(unread, None) == ["Codes 1 and 2 are dead"]


def history(kimg, last_loss):
    return {"loss/discriminator": (np.linspace(0, kimg, 10), np.array([1.3] * 5 + [last_loss] * 5))}


@pytest.mark.parametrize(
    ("kimg", "loss", "below", "advice"),
    [
        (50, 0.2, 0, "loss.augment_below=501"),
        (50, 0.2, 1000, "loss.r1_gamma=3"),
        (50, 1.0, 0, None),
        (5, 0.2, 0, None),
    ],
)
def test_memorising_takes_many_passes_and_a_sure_discriminator(kimg, loss, below, advice):
    config = tiny.config(loss__augment_below=below)
    problems = diagnose(HEALTHY, np.ones(3, bool), history(kimg, loss), config, 500)
    assert [advice in problem.advice for problem in problems] == [True] * bool(advice)


@pytest.mark.parametrize("method", ["ps-sc", "gan", "dials", "beta-vae"])
def test_every_setting_that_is_advised_can_be_set(method):
    sick = Symptoms(np.zeros(3), np.array([1.0, 0, 0]), spread=0.0, spacing=0.0)
    config = tiny.config(method=method)
    problems = diagnose(sick, np.zeros(3, bool), history(50, 0.1), config, 500)
    advised = re.findall(r"--set ([\w.]+=[\d.]*\d)", " ".join(map(str, problems)))
    assert len(advised) >= 2
    for assignment in advised:
        assert tiny.config(method=method, **parse_assignments([assignment])) != config


@pytest.mark.parametrize(("kimg", "advice"), [(70, ["Go on with --resume --kimg 192."]), (96, [])])
def test_a_run_that_ends_before_its_starts_are_compared_is_told_so(kimg, advice):
    config = tiny.config(method="dials", dials__starts=2, training__kimg=kimg)
    problems = diagnose(HEALTHY, np.ones(3, bool), history(kimg, 1.3), config, 500)
    assert [problem.advice for problem in problems] == advice


def test_training_ends_with_the_report_s_diagnosis(tmp_path, caplog):
    # Stripes in fixed places differ far more than anything that an untrained generator draws.
    stripes = np.random.default_rng(0).integers(0, 2, (40, 16, 1, 1), np.uint8).repeat(16, 2) * 255
    quiet = {"generator.layers": ["Const:4 Softmax-1 Conv-up-2"], "output.report": True}
    wherewhat.train(stripes, tmp_path, set=tiny.SETTINGS | quiet)
    (said,) = [line for line in caplog.messages if line.startswith("The samples have collapsed")]
    assert "training.learning_rate=0.005" in said
    assert said in Page(tmp_path / "report.html").text


@pytest.mark.parametrize(("kimg", "count"), [(12.0, 1), (50.0, 0), (50.016, 0), (None, 0)])
def test_a_run_that_was_interrupted_is_told_so(kimg, count):
    problems = diagnose(HEALTHY, np.ones(3, bool), {}, tiny.config(training__kimg=50), 500, kimg)
    assert ["12 of 50 kimg" in problem.explanation for problem in problems] == [True] * count


def test_dozens_of_dead_or_hidden_codes_are_counted():
    peaks, read_back = np.repeat([1.0, 0, 0], [30, 30, 40]), np.repeat([1.0, 1, 0], [30, 30, 40])
    problems = diagnose(Symptoms(peaks, read_back, None, None), np.ones(100, bool), {}, None, None)
    assert [problem.title for problem in problems] == ["30 codes are hidden", "40 codes are dead"]
