"""The report's diagnosis, its verdict, and the command that it gives."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch

import wherewhat
from tests.reporting import toys
from tests.reporting.test_page import Page
from wherewhat.config.toml import load_config
from wherewhat.reporting import commands
from wherewhat.reporting.diagnosis import Symptoms, diagnose_codes, measure_symptoms
from wherewhat.reporting.quality import reconstruction_of
from wherewhat.reporting.run import Run
from wherewhat.visualization import effort
from wherewhat.visualization.examples import Examples

GAINS = (1.0, 0.8, 0.9)
HEALTHY = Symptoms(np.ones(3), np.ones(3), spread=1.0, spacing=1.0)


@pytest.fixture(scope="module")
def real():
    codes = torch.randn(300, 3, generator=torch.Generator().manual_seed(1))
    return wherewhat.open_dataset(toys.draw_bars(codes, gains=GAINS).numpy())


def titles(model, real):
    symptoms, active = measure_symptoms(model, real, 256), wherewhat.tpl(model, "pixel").active
    found = diagnose_codes(symptoms, active, Run())
    return [problem.title for problem in (*found.problems, *found.remarks)]


def problems(run, explained=None, live=(True, True, True)):
    return diagnose_codes(HEALTHY, np.array(live), run, explained).problems


def test_a_model_of_the_true_distribution_is_healthy(real):
    symptoms = measure_symptoms(toys.bars(gains=GAINS), real, 256)
    assert (symptoms.spread, symptoms.spacing) == pytest.approx((1, 1), abs=0.2)
    assert titles(toys.bars(gains=GAINS), real) == []


@pytest.mark.parametrize("narrowed", [lambda c: c / 5, lambda c: c.sign() + c / 100])
def test_one_picture_or_a_few_is_a_collapse(real, narrowed):
    model = wherewhat.wrap(generate=lambda c: toys.draw_bars(narrowed(c), 16, GAINS), latent_dim=3)
    assert titles(model, real) == ["The generated pictures are too alike"]


def test_a_faint_code_is_hidden_if_it_is_read_and_else_dead():
    assert titles(toys.bars(gains=(1.0, 0.01, 0.0)), None) == ["Code 1 is hidden", "Code 2 is dead"]
    unread = toys.bars(gains=(1.0, 0.01, 0.0), encoder=False)
    assert titles(unread, None) == ["Codes 1 and 2 are dead"]


def history(kimg, last_loss):
    return {"loss/discriminator": (np.linspace(0, kimg, 10), np.array([1.3] * 5 + [last_loss] * 5))}


@pytest.mark.parametrize(("kimg", "loss", "count"), [(50, 0.2, 1), (50, 1.0, 0), (5, 0.2, 0)])
def test_memorising_takes_many_passes_and_a_sure_discriminator(kimg, loss, count):
    found = problems(Run(tiny.config(), history(kimg, loss), picture_count=500))
    assert ["memorised" in problem.title for problem in found] == [True] * count


@pytest.mark.parametrize(("kimg", "flags"), [(70, [("--resume", "--kimg", "192")]), (96, [])])
def test_a_run_that_ends_before_its_starts_are_compared_is_told_so(kimg, flags):
    config = tiny.config(method="dials", dials__starts=2, training__kimg=kimg)
    found = problems(Run(config, history(kimg, 1.3), picture_count=500))
    assert [problem.remedy.flags for problem in found] == flags


@pytest.mark.parametrize(("kimg", "count"), [(12.0, 1), (50.0, 0), (50.016, 0), (None, 0)])
def test_a_run_that_was_interrupted_is_told_so(kimg, count):
    found = problems(Run(tiny.config(training__kimg=50), kimg=kimg))
    assert ["12 of 50 kimg" in problem.explanation for problem in found] == [True] * count


def test_dozens_of_faint_codes_are_counted_and_need_no_training():
    peaks, read_back = np.repeat([1.0, 0, 0], [30, 30, 40]), np.repeat([1.0, 1, 0], [30, 30, 40])
    found = diagnose_codes(Symptoms(peaks, read_back, None, None), np.ones(100, bool), Run())
    assert [one.title for one in found.remarks] == ["70 codes are dead"]
    assert found.problems == []


@pytest.mark.parametrize(
    ("kimg", "count", "flag"), [(20, 500, "--resume"), (200, 500, "--set"), (200, None, None)]
)
def test_a_weight_is_advised_only_once_the_codes_have_had_their_time(kimg, count, flag):
    run = Run(tiny.config(method="beta-vae", training__kimg=kimg), {}, kimg, count)
    (problem,) = problems(run, explained=0.3, live=(True, True, False))
    assert "explain 30%" in problem.explanation
    assert (problem.remedy and problem.remedy.flags[0]) == flag
    assert problems(run, explained=0.9, live=(True, True, False)) == []


@pytest.mark.parametrize(
    ("method", "explained", "flags"),
    [("dials", 0.7, [("--preset", "photos")]), ("dials", 0.9, []), ("ps-sc", 0.7, [])],
)
def test_blurred_photographs_are_sent_to_their_preset(method, explained, flags):
    run = Run(tiny.config(method=method), picture_count=500)
    found = diagnose_codes(HEALTHY, np.ones(3, bool), run, explained, has_photographs=True)
    assert [problem.remedy.flags for problem in found.problems] == flags


def test_the_share_explained_is_that_of_the_variance(real):
    # A bar drawn at the mean picture explains nothing, and one drawn half-way there three quarters.
    images = real.images(range(300))
    for kept, expected in ((1, 1), (0.5, 0.75), (0, 0)):
        model = wherewhat.wrap(
            lambda c, kept=kept: images.mean(0).lerp(toys.draw_bars(c, 16, GAINS), kept),
            lambda x: toys.read_bars(x, GAINS),
            3,
        )
        found = reconstruction_of(model, Examples.sample(model, real, 300, 0), 300)
        assert found.explained == pytest.approx(expected, abs=0.01)
    error = float(images.var(0, correction=0).mean())
    assert found.psnr == pytest.approx(-10 * np.log10(error), abs=0.01)


def test_a_healthy_model_is_sent_to_the_explorer(real, tmp_path):
    model = toys.bars(gains=GAINS)
    model.run_folder = tmp_path / "it's mine"
    path = wherewhat.report(model, real, distance="pixel")
    page = Page(path)
    assert shlex.split(page.command) == ["wherewhat", "explore", "it's mine"]
    assert page.text.index("The model is ready to try.") < page.text.index("This model generates")
    assert "100% of their pixel variance" in page.text and "diagnosis" not in page.ids
    assert "The model is ready to try." in path._repr_html_()


@pytest.fixture(scope="module")
def weak(tmp_path_factory):
    """An untrained run, on some of a folder's pictures."""
    folder = tmp_path_factory.mktemp("weak")
    toys.write_pictures(folder / "my $pictures", tiny.pixels(30))
    options = {"exclude": "00*", "holdout": 0.1, "fit": "pad", "set": tiny.SETTINGS}
    return wherewhat.train(folder / "my $pictures", folder / "a run", **options).run_folder


@pytest.fixture
def run(weak, tmp_path, monkeypatch):
    monkeypatch.setattr(effort, "Effort", lambda: effort.GLANCE)
    return shutil.copytree(weak, tmp_path / "a run")


def follow(command, cli):
    """Run an advised command for a few steps, and load what it trains."""
    program, *words = shlex.split(command)
    outcome = cli(*words, "--kimg", 0.064, "--set", "output.report=false")
    assert (program, outcome.status) == ("wherewhat", 0), outcome.stderr
    return wherewhat.load(words[words.index("--out") + 1])


def test_a_weak_run_gets_one_command_that_goes_on_with_it(run, weak, cli, monkeypatch):
    outcome = cli("report", run, "--distance", "pixel")
    page = Page(run / "report.html")
    assert "The model is not ready." in page.text
    whole = ["train", str(weak.parent / "my $pictures"), "--out", str(run)]
    assert shlex.join(whole) in outcome.stderr
    assert page.text.count("wherewhat train") == 1 and "--set" not in page.text
    assert "wherewhat explore" in page.text and "wherewhat name" in page.text
    assert page.command.endswith("--resume --kimg 100")
    monkeypatch.chdir(run.parent)
    trained = follow(page.command.replace("FOLDER", str(weak.parent)), cli)
    assert trained.run_folder == run and trained.provenance.kimg == 0.064


@pytest.mark.parametrize(
    ("flags", "setting", "value"),
    [
        (("--set", "loss.q_noise=0.3"), "loss.q_noise", 0.3),
        (("--preset", "quick"), "method", "dials"),
        (("--resume",), "method", "ps-sc"),
    ],
)
def test_a_new_run_has_the_same_pictures_and_leaves_the_old_one(run, cli, flags, setting, value):
    shutil.rmtree(run / "checkpoints")
    model = wherewhat.load(run)
    command = commands.train_command(model, load_config(run / "config.toml"), flags)
    trained = follow(command, cli)
    config = load_config(trained.run_folder / "config.toml")
    assert (config.value(setting), config.data.fit, config.data.holdout) == (value, "pad", 0.1)
    assert config.data.exclude == ["00*"] and trained.source.data == model.source.data
    assert wherewhat.load(run).fingerprint == model.fingerprint


def test_a_run_whose_minutes_are_not_over_is_told_to_resume(run):
    config = run / "config.toml"
    config.write_text(config.read_text().replace("\nkimg = 0.032", "\nminutes = 9.0"))
    model = wherewhat.load(run)
    model.provenance.config["training"] |= {"kimg": None, "minutes": 9.0}
    assert Page(wherewhat.report(model, distance="pixel")).command.endswith(" --resume")


def test_a_command_on_a_page_has_no_local_path():
    run = Path("/home/ada/runs/a b")
    words = ("train", "/home/ada/it's", "--preset", run / "config.toml", "--labels", "/mnt/t.csv")
    command = commands.command(*words, home=run)
    assert shlex.split(command)[1:] == list(map(str, words))
    shown = ["train", "FOLDER/it's", "--preset", "a b/config.toml", "--labels", "FOLDER/t.csv"]
    assert shlex.split(command.for_page)[1:] == shown
