from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from training.baseline import BaselineTrainer

import wherewhat
from wherewhat.methods.draws import Draws
from wherewhat.methods.gan.objective import perceptual_simplicity_loss
from wherewhat.seeds import derive_seed
from wherewhat.training.feed import Feed


def test_ps_loss_matches_the_authors_code():
    with np.load(Path(__file__).parents[1] / "reference/ps_loss.npz") as file:
        reference = {name: torch.from_numpy(file[name]) for name in file}
    expected = reference.pop("loss")
    torch.testing.assert_close(perceptual_simplicity_loss(**reference), expected)


def both_forms(**changes):
    """The tuned and the baseline trainer, with equal weights and the same fakes for D."""
    tuned = tiny.trainer(runtime__reuse_fakes=False, **changes)
    plain = BaselineTrainer(tuned.config, wherewhat.open_dataset(tiny.pixels()), tiny.CPU)
    # Biases and noise strengths start at zero, where a wrong gain would not show.
    source = torch.Generator().manual_seed(0)
    for network, twin in (
        (tuned.setup.model, plain.model),
        (tuned.setup.helpers["discriminator"], plain.discriminator),
    ):
        for weight in network.parameters():
            weight.data.add_(torch.randn(weight.shape, generator=source), alpha=0.3)
        twin.load_state_dict(network.state_dict())
    return tuned, plain


@pytest.mark.parametrize(
    ("changes", "steps"),
    [
        ({}, 0),
        ({"loss__choose_k": "cycle", "loss__p_var": 0.2}, 376),
        ({"generator__prior": "uniform", "generator__squash_codes": False, "loss__q_noise": 0}, 2),
        ({"recognizer__kind": "residual", "recognizer__widths": [2, 3, 4]}, 0),
        (tiny.PLACED | {"loss__augment_below": 100}, 2),
    ],
)
def test_tuned_and_baseline_forms_give_the_same_losses_and_gradients(changes, steps):
    tuned, plain = both_forms(**changes)
    tuned.steps = plain.steps = steps
    real, (batch,) = plain.real(), tuned.next_batches()
    expected = {
        "generator": (plain.generator_loss(real), plain.model),
        "discriminator": (plain.discriminator_loss(real), plain.discriminator),
        "r1": (plain.r1_loss(real), plain.discriminator),
    }
    gradients = tiny.phase_gradients(tuned)
    for phase in tuned.setup.phases:
        loss, network = expected[phase.name]
        draws = Draws(derive_seed(0, steps, phase.name), 8, slice(None), tiny.CPU)
        tiny.assert_near(phase.loss(batch, draws)[0] * phase.interval, loss)
        wanted = torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)
        tiny.assert_near(gradients[phase.name], torch.cat([g.flatten() for g in wanted]))


def test_fused_adam_and_averaging_follow_the_plain_ones():
    tuned, plain = both_forms(training__learning_rate=1e-3, training__average_rampup=2.0)
    start = {name: weight.clone() for name, weight in plain.model.state_dict().items()}
    for _ in range(3):
        tuned.step()
        plain.step()
    name = "generator.layers.0.weight"
    moved = [net.state_dict()[name] - start[name] for net in (tuned.setup.model, plain.model)]
    tiny.assert_near(*moved, tolerance=0.02)
    for name, mean in plain.average.state_dict().items():
        torch.testing.assert_close(tuned.ema.state_dict()[name], mean, rtol=0, atol=2e-3)


def test_reused_fakes_are_the_unperturbed_images():
    trainer = tiny.trainer()
    (batch,) = trainer.next_batches()
    trainer.compute_gradients(trainer.setup.phases[0], [batch])
    generator = trainer.setup.model["generator"]
    draws = Draws(derive_seed(0, 0, "generator"), 8, slice(None), tiny.CPU)
    codes = draws.codes("normal", 6)
    noise = draws.noise(generator.noise_shapes)
    tiny.assert_near(batch.cache["fake"], generator(codes, noise))


def test_infogan_regresses_on_the_codes_and_a_gan_has_no_recognizer():
    trainer = tiny.trainer(method="infogan", loss__q_noise=0, loss__q_clip=None)
    (batch,) = trainer.next_batches()
    terms = trainer.compute_gradients(trainer.setup.phases[0], [batch])
    codes = Draws(derive_seed(0, 0, "generator"), 8, slice(None), tiny.CPU).codes("normal", 6)
    errors = trainer.setup.model["recognizer"](batch.cache["fake"]) - codes
    assert float(terms["codes"]) == pytest.approx(np.sum(errors.numpy() ** 2) / 8, rel=1e-5)

    gan = tiny.trainer(method="gan")
    assert set(gan.step()) == {"generator", "discriminator", "r1"}
    assert list(gan.ema) == ["generator"]


def test_r1_is_lazy():
    trainer = tiny.trainer(loss__r1_interval=3)
    assert ["r1" in trainer.step() for _ in range(4)] == [True, False, False, True]


@pytest.mark.parametrize("changes", [{}, tiny.PLACED | {"loss__augment_below": 100}])
def test_accumulated_gradients_are_those_of_the_whole_batch(changes):
    whole = tiny.phase_gradients(tiny.trainer(**changes))
    pieces = tiny.phase_gradients(tiny.trainer(runtime__micro_batch=4, **changes))
    for name, gradient in pieces.items():
        tiny.assert_near(gradient, whole[name])


def test_bfloat16_stays_near_float32_and_leaves_r1_alone():
    exact = tiny.phase_gradients(tiny.trainer())
    reduced = tiny.phase_gradients(tiny.trainer(runtime__precision="bfloat16"))
    assert torch.equal(reduced["r1"], exact["r1"])
    for name in ("generator", "discriminator"):
        assert not torch.equal(reduced[name], exact[name])
        assert torch.cosine_similarity(reduced[name], exact[name], dim=0) > 0.95


@pytest.mark.parametrize("mirror", [False, True])
def test_each_epoch_shows_every_picture_once(mirror):
    pixels = tiny.pixels(count=10)
    stream = Feed(wherewhat.open_dataset(pixels), 3, mirror, tiny.CPU).images(0, 30)
    shown = ((stream + 1) * 127.5).round().byte().permute(0, 2, 3, 1).numpy()
    known = {picture.tobytes(): (index, False) for index, picture in enumerate(pixels)}
    known |= {picture[:, ::-1].tobytes(): (index, True) for index, picture in enumerate(pixels)}
    order, flipped = np.array([known[picture.tobytes()] for picture in shown]).T
    epochs = order.reshape(3, 10)
    assert (np.sort(epochs) == np.arange(10)).all()
    assert epochs[0].tolist() != epochs[1].tolist()
    assert 5 < flipped.sum() < 25 if mirror else not flipped.any()
