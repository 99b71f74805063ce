"""Each VAE's loss against the same formula written out with NumPy and SciPy."""

import numpy as np
import pytest
import tiny
import torch
from scipy import special, stats
from tiny import VAES

import wherewhat
from wherewhat.methods.draws import Draws
from wherewhat.methods.phase import Batch

SMALL = {"vae__latent_dim": 3, "vae__widths": [4, 6], "vae__hidden": 8, "vae__batch": 8}
STRENGTH = 7.0


def draws():
    return Draws(1, 8, slice(None), tiny.CPU)


def numbers(tensor):
    return tensor.detach().double().numpy()


def total_correlation(z, mean, deviation):
    density = stats.norm.pdf(z[:, None], mean, deviation)  # sample, posterior, code
    return np.mean(np.log(density.prod(2).sum(1)) - np.log(density.sum(1)).sum(1))


def covariance_penalty(covariance, diagonal_weight):
    diagonal = np.diag(covariance)
    return 2 * np.sum(np.triu(covariance, 1) ** 2) + diagonal_weight * np.sum((diagonal - 1) ** 2)


@pytest.mark.parametrize("method", VAES)
def test_loss_matches_its_formula(method):
    weights = {"vae__strength": STRENGTH, "vae__pixel_weight": 2}
    trainer = tiny.trainer(method=method, training__kimg=6, **weights, **SMALL)
    model = trainer.setup.model
    for weight in model["recognizer"].parameters():
        weight.mul_(2)  # so that the posteriors differ from the prior and from each other
    batch = Batch(trainer.next_batches()[0].real, images_seen=500)
    loss, _ = trainer.setup.phases[0].loss(batch, draws())

    mean, log_variance = map(numbers, model["recognizer"].posterior(batch.real))
    deviation = np.exp(log_variance / 2)
    z = mean + deviation * numbers(draws().normal(3))
    codes = torch.from_numpy(z).float()
    lit, pixels = special.expit(numbers(model["generator"].logits(codes))), numbers(batch.real)
    reconstruction = -np.sum((1 + pixels) * np.log(lit) + (1 - pixels) * np.log(1 - lit)) / 2 / 8
    kl = np.sum(-np.log(deviation) + (deviation**2 + mean**2) / 2 - 0.5) / 8
    covariance = np.cov(mean.T, bias=True)

    def discriminator_estimate():
        logits = trainer.setup.helpers["discriminator"].layers(codes)
        joint = special.softmax(numbers(logits), axis=1)[:, 0]
        return np.mean(np.log(joint / (1 - joint)))

    penalty = {
        "beta-vae": lambda: STRENGTH * kl,
        "annealed-vae": lambda: 1000 * abs(kl - STRENGTH * 500 / 2000),
        "beta-tcvae": lambda: kl + (STRENGTH - 1) * total_correlation(z, mean, deviation),
        "factor-vae": lambda: kl + STRENGTH * discriminator_estimate(),
        "dip-vae-i": lambda: kl + STRENGTH * covariance_penalty(covariance, 10),
        "dip-vae-ii": lambda: (
            kl + STRENGTH * covariance_penalty(covariance + np.diag(np.mean(deviation**2, 0)), 1)
        ),
    }[method]()
    assert float(loss) - 2 * reconstruction == pytest.approx(penalty, rel=1e-3)


def test_factor_vae_s_discriminator_has_its_own_rate():
    trainer = tiny.trainer(method="factor-vae", vae__discriminator_rate=0.003, **SMALL)
    rates = [phase.optimizer.param_groups[0]["lr"] for phase in trainer.setup.phases]
    assert rates == [0.001, 0.003]


def test_factor_vae_s_discriminator_tells_joint_from_shuffled_codes():
    trainer = tiny.trainer(method="factor-vae", **SMALL)
    discriminator, seen = trainer.setup.helpers["discriminator"], []
    discriminator.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    joint = torch.arange(24.0).view(8, 3)
    loss, _ = trainer.setup.phases[1].loss(Batch(joint, 0, cache={"codes": joint}), draws())
    shuffled = seen[0][8:]
    assert torch.equal(shuffled.sort(0).values, joint)
    assert (shuffled.diff(dim=1) != 1).any()
    classes = torch.tensor([0] * 8 + [1] * 8)
    torch.testing.assert_close(
        loss, torch.nn.functional.cross_entropy(discriminator.layers(seen[0]), classes)
    )


@pytest.mark.parametrize("method", ["annealed-vae", "factor-vae"])
def test_a_vae_is_saved_and_resumed_like_any_model(tmp_path, method):
    def train(out, **options):
        settings = tiny.SETTINGS | tiny.dotted(SMALL) | {"vae.anneal_kimg": 0.02}
        return wherewhat.train(
            tiny.pixels(), out, "quick-gan", method=method, set=settings, **options
        )

    train(tmp_path / "a", kimg=0.016)
    resumed, unbroken = train(tmp_path / "a", resume=True), train(tmp_path / "b")
    assert resumed.fingerprint == unbroken.fingerprint
    model = wherewhat.load(tmp_path / "a")
    images = model.generate(torch.ones(2, 3))
    assert images.shape == (2, 3, 16, 16)
    assert model.encode(images).shape == model.posterior_kl(images).shape == (2, 3)
    assert (model.masks(torch.ones(2, 3)) == 1).all()


def test_a_loss_over_the_whole_batch_refuses_pieces():
    with pytest.raises(wherewhat.WherewhatError, match="whole batch"):
        tiny.trainer(method="beta-tcvae", runtime__micro_batch=4, **SMALL)
    whole = tiny.phase_gradients(tiny.trainer(method="beta-vae", **SMALL))
    pieces = tiny.phase_gradients(tiny.trainer(method="beta-vae", runtime__micro_batch=2, **SMALL))
    tiny.assert_near(pieces["autoencoder"], whole["autoencoder"])
