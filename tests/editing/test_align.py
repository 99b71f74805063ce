import json
import shlex

import numpy as np
import pytest
import torch

import wherewhat
from tests.editing import toys
from wherewhat.errors import ModelError
from wherewhat.model.file import MODEL_FORMAT
from wherewhat.model.loading import as_model


def draw_bands(codes):
    """Each of four codes slides a soft edge along its own band; code 4 draws nothing."""
    edges = (4 * codes[:, :4, None].tanh() + 8 - torch.arange(16)).sigmoid()
    return edges.repeat_interleave(4, dim=1)[:, None]


def hidden_bands(seed=0):
    mixing = toys.random_rotation(5, seed)
    # Through NumPy, so without a gradient.
    return wherewhat.wrap(lambda codes: draw_bands(codes @ mixing.T).numpy(), latent_dim=5)


@pytest.mark.parametrize("seed", range(3))
def test_axes_hidden_behind_a_random_rotation_are_recovered(seed):
    mixing, model = toys.random_rotation(5, seed), hidden_bands(seed)
    assert mixing.abs().amax(0).min() < 0.8
    aligned = wherewhat.align(model, "pixel")
    assert (mixing @ aligned.rotation).abs().amax(0).min() > 0.995
    assert wherewhat.tpl(aligned, "pixel", draws=2).active.sum() == 4


def test_axes_that_are_right_keep_their_order_and_sign():
    aligned = wherewhat.align(wherewhat.wrap(draw_bands, latent_dim=5), "pixel")
    torch.testing.assert_close(aligned.rotation, torch.eye(5), atol=0.01, rtol=0)


def test_the_new_model_draws_and_reads_the_same_pictures(model_file, tmp_path, caplog):
    model = wherewhat.load(model_file)
    wherewhat.name(model, {"smile": 3})
    wherewhat.align(model, "pixel", draws=8, out=tmp_path / "new.safetensors")
    assert "do not carry over: smile" in caplog.text
    aligned = wherewhat.load(tmp_path / "new.safetensors")
    turn, codes = aligned.rotation, toys.random_codes(4, 6)
    torch.testing.assert_close(turn.T @ turn, torch.eye(6), atol=1e-5, rtol=0)
    assert (turn - torch.eye(6)).abs().max() > 0.05

    images = model.generate(codes @ turn.T, [1, 2, 3, 4])
    torch.testing.assert_close(aligned.generate(codes, [1, 2, 3, 4]), images)
    torch.testing.assert_close(aligned.encode(images) @ turn.T, model.encode(images))
    assert model.has_mask.any() and not aligned.has_mask.any()
    assert (aligned.masks(codes) == 1).all()
    assert aligned.code_names == {} and aligned.fingerprint != model.fingerprint
    assert model.rotation is None and wherewhat.load(model_file).code_names == {"smile": [3]}


@pytest.mark.parametrize("wrapped", [False, True])
def test_rotations_compose(wrapped):
    model = toys.untrained()
    if wrapped:
        model = wherewhat.wrap(model.generate, model.encode, 6)
    first, second, codes = toys.random_rotation(6, 1), toys.random_rotation(6, 2), torch.eye(6)
    twice = model.rotated(first, {}).rotated(second, {})
    images = model.generate((first @ second).T, range(6))
    torch.testing.assert_close(twice.rotation, first @ second)
    torch.testing.assert_close(twice.generate(codes, range(6)), images, atol=1e-4, rtol=0)
    torch.testing.assert_close(twice.encode(images), model.encode(images) @ first @ second)


def test_a_rotated_vaes_divergences_are_those_of_its_rotated_posterior():
    model = toys.untrained(method="beta-vae")
    turn, images = toys.random_rotation(model.latent_dim), torch.rand(1, 3, 16, 16)
    (mean,), (log_variance,) = model.networks["recognizer"].posterior(images * 2 - 1)
    spread = (turn.T @ log_variance.exp().diag() @ turn).diagonal().sqrt()
    normal = torch.distributions.Normal
    expected = torch.distributions.kl_divergence(normal(turn.T @ mean, spread), normal(0, 1))
    torch.testing.assert_close(model.rotated(turn, {}).posterior_kl(images)[0], expected)


def test_the_command_on_a_wrapped_model_writes_the_rotation(cli, refused, tmp_path):
    command = ("align", "tests.editing.test_align:hidden_bands", "--distance", "pixel", "--out")
    result = json.loads(cli(*command, tmp_path / "turn.npy", "--json").stdout)
    assert (result["before"]["active_codes"], result["after"]["active_codes"]) == (5, 4)
    assert result["before"]["tpl"] == wherewhat.tpl(hidden_bands(), "pixel").total
    np.testing.assert_array_equal(np.load(tmp_path / "turn.npy"), result["rotation"])
    assert "--force" in refused(*command, tmp_path / "turn.npy")
    assert ".npy" in refused(*command, tmp_path / "new.safetensors")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"generate": draw_bands, "prior": "uniform"}, "normal prior"),
        ({"encode": torch.flatten}, "cannot make pictures"),
        ({"generate": lambda codes: 0 * draw_bands(codes)}, "No code changes"),
        ({"generate": draw_bands, "latent_dim": 512}, "2 to 128"),
    ],
)
def test_a_model_that_cannot_be_aligned_says_why(options, message):
    with pytest.raises(ModelError, match=message):
        wherewhat.align(wherewhat.wrap(**{"latent_dim": 5} | options), "pixel")


@pytest.mark.parametrize(
    "change",
    [
        {"rotation": (2 * np.eye(6)).tolist()},
        {"rotation": [[1.0], [0.0, 1.0]]},
        {"code_names": {"smile": [6]}},
    ],
)
def test_a_file_with_impossible_codes_is_damaged(model_file, change):
    weights, header = MODEL_FORMAT.read(model_file)
    MODEL_FORMAT.write(model_file, weights, header | change)
    with pytest.raises(ModelError, match="damaged"):
        wherewhat.load(model_file)


def four_spots(latents=200):
    """Four soft spots, whose strengths are hidden directions of a wide latent space."""
    hidden = toys.random_rotation(latents)[:, :4]
    places = torch.arange(16.0)
    bumps = (-((places - torch.tensor([[4], [12]])) ** 2) / 4).exp()
    spots = (bumps[:, None, :, None] * bumps[None, :, None]).flatten(0, 1)

    def generate(codes):
        return 0.5 + 0.3 * torch.tensordot((codes @ hidden / 2).tanh(), spots, 1)[:, None]

    model = wherewhat.wrap(generate, latent_dim=latents)
    model.hidden = hidden
    return model


def test_a_few_local_controls_are_found_in_a_wide_space_and_load_again(cli, refused, tmp_path):
    factory, out = "tests.editing.test_align:four_spots", tmp_path / "r.npy"
    assert "--codes 12" in refused("align", factory, "--out", out)
    advice = cli("align", factory, "--codes", 4, "--out", out).stderr
    again = shlex.split(advice.partition("wherewhat explore")[2])[0]
    aligned = as_model(again)
    assert aligned.latent_dim == 4
    assert (four_spots().hidden.T @ aligned.rotation).abs().amax(1).min() > 0.97
    with pytest.raises(wherewhat.WherewhatError, match="not a rotation of 100"):
        wherewhat.align(four_spots(100), rotation=out)


def test_a_trained_model_keeps_its_few_controls_in_its_file(tmp_path):
    model, codes = toys.untrained(), toys.random_codes(3, 2)
    wherewhat.align(model, codes=2, draws=8, out=tmp_path / "two.safetensors")
    two = wherewhat.load(tmp_path / "two.safetensors")
    torch.testing.assert_close(two.generate(codes), model.generate(codes @ two.rotation.T))
    assert two.encode(two.generate(codes)).shape == (3, 2) == two.masks(codes).shape[:2]


def test_a_photos_model_turns_its_controls_and_keeps_its_detail_codes():
    aligned = wherewhat.align(toys.untrained_photos(), "pixel", draws=2)
    assert aligned.control_count == 6 and aligned.latent_dim == 8
    assert torch.equal(aligned.rotation[:, 6:], torch.eye(8)[:, 6:])
