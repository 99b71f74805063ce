import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import special, stats

import wherewhat
from tests import tiny
from wherewhat.config.toml import load_config
from wherewhat.errors import SettingsError
from wherewhat.methods.dials.objective import (
    Starts,
    angle_log_posterior,
    information,
    visible_error,
)
from wherewhat.methods.muon import Muon, orthogonalized, orthogonalized_batch
from wherewhat.nets.dials.angles import BINS, bin_centres
from wherewhat.training.folder import RunFolder

SETTINGS = tiny.SETTINGS | tiny.dotted(tiny.DIALS)


@pytest.mark.parametrize("length", [0.3, 1.0, 4.0])
def test_posterior_match_the_angles_that_the_noise_gives(length):
    mean = length * np.array([math.cos(1), math.sin(1)])
    noisy = mean + np.random.default_rng(0).normal(size=(200_000, 2))
    counts, _ = np.histogram(np.arctan2(*noisy.T[::-1]), BINS, (-math.pi, math.pi))
    posterior = angle_log_posterior(torch.tensor(mean).float()[None, None])[0, 0].exp()
    assert stats.entropy(counts, posterior.numpy()) < 0.02


def test_information_is_the_von_mises_divergence():
    posterior = (2 * bin_centres("cpu").cos()).log_softmax(0)[None, None]
    flat = torch.full((1, BINS), -math.log(BINS))
    expected = 2 * special.i1(2) / special.i0(2) - math.log(special.i0(2))
    assert float(information(posterior, flat)) == pytest.approx(expected, abs=1e-4)
    assert float(information(posterior, posterior[0])) == pytest.approx(expected / 10, abs=1e-4)


def test_only_overshooting_pure_black_or_white_is_free():
    real = torch.tensor([1.0, -1.0, 1.0, 0.9])
    drawn = torch.tensor([3.0, -1.5, 0.5, 1.2])
    assert float(visible_error(drawn, real)) == pytest.approx((0.5**2 + 0.3**2) / 4)


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_orthogonalizing_keeps_the_singular_vectors_and_evens_the_values(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    found = left.T @ orthogonalized(left * torch.logspace(0, -2, 16) @ right) @ right.T
    torch.testing.assert_close(found, found.diagonal().diag(), atol=0.01, rtol=0)
    assert 0.65 < found.diagonal().min() <= found.diagonal().max() < 1.25


@pytest.mark.parametrize("rank", [1, 5, 96])
def test_orthogonalizing_in_bfloat16_is_stable_and_points_the_same_way(rank):
    generator = torch.Generator().manual_seed(0)
    left, right = (torch.randn(side, rank, generator=generator) for side in (96, 800))
    matrix = (left / torch.arange(1, rank + 1)) @ right.T
    exact, rounded = orthogonalized(matrix.double()), orthogonalized(matrix.bfloat16()).double()
    assert torch.linalg.matrix_norm(rounded, 2) < 1.3
    assert float((exact * rounded).sum() / exact.square().sum()) == pytest.approx(1, abs=0.1)


def test_a_gradient_of_nearly_one_direction_never_gives_a_large_step_in_bfloat16():
    generator = torch.Generator().manual_seed(0)
    for decay in torch.linspace(0.5, 3, 300):
        left, right = (torch.randn(side, 24, generator=generator) for side in (24, 48))
        left *= torch.randn(24, 1, generator=generator).exp()
        matrix = (left * torch.arange(1, 25) ** -decay) @ right.T
        assert torch.linalg.matrix_norm(orthogonalized(matrix.bfloat16()).float(), 2) < 1.25


def test_a_padded_batch_is_orthogonalized_like_each_of_its_matrices():
    generator = torch.Generator().manual_seed(0)
    shapes = [(16, 40), (16, 16), (90, 16), (16, 40)]
    matrices = [10**n * torch.randn(shape, generator=generator) for n, shape in enumerate(shapes)]
    found = orthogonalized_batch(matrices, torch.float32)
    wanted = [orthogonalized(matrix.double()).float() for matrix in matrices]
    torch.testing.assert_close(found, wanted, rtol=0, atol=1e-4)


def test_muon_moves_matrices_and_the_rest_by_about_the_rate():
    matrix, bias = (torch.nn.Parameter(torch.zeros(shape)) for shape in [(16, 8, 3, 3), (16,)])
    gradient = torch.randn(16, 8, 3, 3) * 1e-3
    matrix.grad, bias.grad = gradient, torch.full((16,), 50.0)
    Muon([matrix, bias], [matrix], rate=0.1).step()
    assert 0.07 < matrix.square().mean().sqrt() < 0.12 and (matrix * gradient).sum() < 0
    torch.testing.assert_close(bias.detach(), torch.full((16,), -0.1))


@pytest.mark.parametrize("winner", [0, 1, 2])
def test_the_start_whose_loss_ends_lowest_goes_on(winner):
    def fresh(start):
        return torch.nn.ParameterList([torch.tensor(100.0 * start)]).requires_grad_(False)

    model = fresh(0)
    starts = Starts(model, fresh, count=3, steps=10)
    for step in range(32):
        model[0].add_(1)
        # The winner is the worst until its last step.
        loss = (-1 if step % 10 == 9 else 9) if step // 10 == winner else 1
        assert starts.after_step(step, torch.tensor(loss)) == (step in (9, 19, 29))
    assert float(model[0]) == 100 * winner + 12 and starts.age(32) == 12


def test_the_pose_opens_first_and_then_the_paint_in_every_start():
    trainer, opened, constants = tiny.trainer(**tiny.DIALS), [], []
    for _ in range(11):
        constants.append(trainer.setup.model["generator"].const.clone())
        trainer.step()
        opened.append(trainer.setup.model["generator"].dials.opened[:2].tolist())
    assert opened[:4] == opened[5:9] == [[0, 0], [0, 0], [0, 1], [0, 1]] and opened[10] == [1, 1]
    assert (constants[5] - constants[0]).abs().mean() > 0.5


def test_the_discriminator_joins_once_every_dial_is_open():
    trainer = tiny.trainer(**tiny.DIALS)
    joined = ["discriminator" in trainer.step() for _ in range(13)]
    assert joined == [False] * 11 + [True] * 2
    assert trainer.ema["generator"].dials.opened.all()


def test_pieces_of_a_batch_give_its_gradients():
    whole, pieces = (tiny.trainer(**tiny.DIALS, runtime__micro_batch=size) for size in (8, 4))
    for trainer in (whole, pieces):
        trainer.steps = 12
        trainer.setup.schedule.before_step(12)
    expected = tiny.phase_gradients(whole)
    for name, found in tiny.phase_gradients(pieces).items():
        tiny.assert_near(found, expected[name])


def test_bfloat16_gives_nearly_the_same_error():
    exact, reduced = (
        tiny.trainer(**tiny.DIALS, runtime__precision=precision).step()["reconstruction"]
        for precision in ("float32", "bfloat16")
    )
    assert exact != reduced and float(reduced) == pytest.approx(float(exact), rel=0.03)


def test_resuming_within_a_start_or_after_the_choice_is_exact(tmp_path):
    settings = SETTINGS | {"width": "auto", "generator.place": "auto"}
    for kimg in (0.024, 0.04, 0.056, 0.096, 0.112):
        wherewhat.train(tiny.pixels(), tmp_path / "a", set=settings, kimg=kimg, resume=True)
    wherewhat.train(tiny.pixels(), tmp_path / "b", tmp_path / "a" / "config.toml")
    found, wanted = (RunFolder(tmp_path / name).read_checkpoint().tensors for name in "ab")
    torch.testing.assert_close(found, wanted, rtol=0, atol=0)
    assert wherewhat.load(tmp_path / "a").latent_dim == 2


def test_a_run_that_ends_within_a_later_start_gives_the_finished_one(tmp_path):
    single = SETTINGS | {"dials.starts": 1}
    finished = wherewhat.train(tiny.pixels(), tmp_path / "a", set=single, kimg=0.04)
    cut_short = wherewhat.train(tiny.pixels(), tmp_path / "b", set=SETTINGS, kimg=0.056)
    for model in (cut_short, wherewhat.load(tmp_path / "b")):
        torch.testing.assert_close(model.networks.state_dict(), finished.networks.state_dict())


def test_patience_lasts_through_the_starts(tmp_path, monkeypatch):
    unchanging = SimpleNamespace(scores={"fd": 1.0})
    monkeypatch.setattr("wherewhat.evaluation.run.evaluate_model", lambda *_, **__: unchanging)
    watched = SETTINGS | {"evaluation.every_kimg": 0.016, "evaluation.patience": 2}
    model = wherewhat.train(tiny.pixels(), tmp_path, set=watched, kimg=1)
    assert model.provenance.kimg == pytest.approx(2 * 0.04 + 2 * 0.016)


def test_two_processes_score_the_starts_as_one_does(source, tmp_path):
    scores = []
    for devices in (1, 2):
        out = tmp_path / str(devices)
        wherewhat.train(source, out, set=SETTINGS, kimg=0.104, device="cpu", devices=devices)
        scores.append(float(RunFolder(out).read_checkpoint().tensors["schedule.starts.best_score"]))
    assert scores[1] == pytest.approx(scores[0], abs=1e-3)


def test_fine_tuning_makes_no_new_start(tmp_path):
    first = wherewhat.train(tiny.pixels(), tmp_path / "a", set=SETTINGS, kimg=0.008)
    tuned = wherewhat.train(tiny.pixels(), tmp_path / "b", init_from=tmp_path / "a", kimg=0.008)
    opened = [model.networks["generator"].dials.opened.tolist() for model in (first, tuned)]
    assert opened == [[0, 0, 1, 1, 1, 1], [1] * 6]


def test_two_dials_learn_two_hues(tmp_path):
    rng = np.random.default_rng(0)
    hues = rng.uniform(0, 2 * np.pi, (512, 2))
    colours = 127 + 120 * np.cos(hues[..., None] - np.arange(3) * 2 * np.pi / 3)
    pixels = np.broadcast_to(colours.repeat(8, 1)[:, :, None], (512, 16, 16, 3)).astype(np.uint8)
    settings = {
        "generator.layers": ["Const:16 Deconv-1 SC-1-1 Conv-id-1 Shuffle Paint-2"],
        "generator.repeat_line": None,
        "recognizer.widths": [16, 16],
        "discriminator.widths": [4, 4],
        "dials.opening_kimg": 1.0,
        "dials.starts": 1,
        "output.report": False,
        "evaluation.distance": "pixel",
    }
    model = wherewhat.train(pixels, tmp_path, "standard", resolution=16, kimg=10, set=settings)
    images = wherewhat.open_dataset(pixels).images(range(512))
    error = (model.generate(model.encode(images)) - images).square().mean()
    assert error < 0.25 * images.var(0).mean()
    top, bottom = model.masks(torch.zeros(1, 3))[0, 1:].unflatten(1, (2, 8)).mean((2, 3)).T
    assert (top - bottom).min() < -0.5 and (top - bottom).max() > 0.5


@pytest.mark.parametrize(
    ("device", "resolution", "width"), [("cpu", 64, 1), ("cpu", 128, 2), ("cuda", 32, 4)]
)
def test_standard_widens_by_device_and_resolution(device, resolution, width):
    config = load_config("standard", {"data.resolution": resolution})
    pictures = wherewhat.open_dataset(tiny.pixels())
    assert tiny.automatic_settings(config, pictures, torch.device(device))["width"] == width
    networks = wherewhat.presets("standard", set={"width": width})["networks"]
    assert networks["generator"][0]["shape"][0] == 32 * width
    assert networks["discriminator"][0]["shape"][0] == 16 * width


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"generator.prior": "uniform"}, "prior"),
        ({"generator.layers": ["Const:4 Deconv-2 Place"]}, "beside Place"),
        ({"generator.layers": ["Const:4 Shuffle AdaIN-1 Deconv-1"]}, "in that order"),
        ({"generator.layers": ["Const:4 AdaIN-1 Deconv-2 Place Turn"]}, "in that order"),
        ({"generator.layers": ["Const:4 AdaIN-1 Deconv-2 Turn"]}, "Turn needs a Place"),
    ],
)
def test_layers_that_cannot_work_are_refused(change, cause):
    with pytest.raises(SettingsError, match=cause):
        load_config("quick-gan", SETTINGS | change)


@pytest.mark.parametrize(
    ("changes", "starts"),
    [
        ({}, 6),
        ({"training.minutes": 2.5}, 1),
        ({"training.kimg": 330}, 3),
        ({"data.resolution": 128}, 1),
    ],
)
def test_the_starts_leave_most_of_the_run_to_the_best(changes, starts):
    pictures = wherewhat.open_dataset(tiny.pixels())
    settled = tiny.automatic_settings(load_config("standard", changes), pictures, tiny.CPU)
    assert settled["dials.starts"] == starts
