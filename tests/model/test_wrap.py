import numpy as np
import pytest
import torch
from metrics.toys import blobs, draw_blobs

from wherewhat import wrap
from wherewhat.errors import ModelError, SettingsError

CODES = torch.randn(5, 3, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x * 2 - 1, r"\(images \+ 1\) / 2"),
        (lambda x: (x * 255).byte(), "Divide by 255"),
        (lambda x: x.logit(1e-4), "sigmoid"),
        (lambda x: x.permute(0, 2, 3, 1), "channels first"),
        (lambda x: x[:, 0], "channel axis"),
        (lambda x: x[:1], "1×1×16×16 for 8 codes"),
        (lambda x: x.repeat(1, 4, 1, 1), "1 or 3 channels"),
        (lambda x: x * np.nan, "NaN"),
        (lambda x: (x, x), "returned a tuple"),
        (lambda x: x @ torch.ones(5), "failed on a tensor of shape 8×3.*RuntimeError"),
    ],
)
def test_a_generators_mistakes_are_explained(spoil, message):
    with pytest.raises(ModelError, match=message):
        wrap(generate=lambda codes: spoil(draw_blobs(codes)), latent_dim=3).generate(CODES)


@pytest.mark.parametrize(
    ("encode", "message"),
    [
        (lambda x: x.flatten(1), "5×256 for 5 images.*must be 5×3"),
        (lambda x: (x, x), "the means"),
        (lambda x: torch.full((len(x), 3), np.nan), "NaN"),
    ],
)
def test_an_encoders_mistakes_are_explained(encode, message):
    with pytest.raises(ModelError, match=message):
        wrap(encode=encode, latent_dim=3).encode(draw_blobs(CODES))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"latent_dim": 3}, "needs a generate function"),
        ({"generate": "model.pt", "latent_dim": 3}, "must be a function"),
        ({"generate": draw_blobs}, "latent_dim"),
        ({"generate": draw_blobs, "latent_dim": 3, "prior": "gaussian"}, "Unknown prior"),
        ({"generate": draw_blobs, "latent_dim": 3, "resolution": 32}, "without a generator"),
        ({"encode": draw_blobs, "latent_dim": 3, "channels": 2}, "1 or 3"),
    ],
)
def test_wrong_arguments_are_refused(arguments, message):
    with pytest.raises(SettingsError, match=message):
        wrap(**arguments)


def test_a_missing_half_says_what_to_pass():
    with pytest.raises(ModelError, match="Pass encode="):
        wrap(generate=draw_blobs, latent_dim=3).encode(draw_blobs(CODES))
    with pytest.raises(ModelError, match="Pass generate="):
        wrap(encode=draw_blobs, latent_dim=3).generate(CODES)
    with pytest.raises(ModelError, match="N×3, not 5×2"):
        blobs().generate(CODES[:, :2])


def test_arrays_and_slight_overshoot_are_accepted():
    model = wrap(lambda c: (draw_blobs(c) - 0.03).double().numpy(), latent_dim=3)
    torch.testing.assert_close(model.generate(CODES), (draw_blobs(CODES) - 0.03).clamp(0, 1))


def test_a_function_that_works_in_place_leaves_the_codes_alone():
    codes = CODES.clone()
    wrap(lambda c: draw_blobs(c.mul_(0.5)), latent_dim=3).generate(codes)
    assert torch.equal(codes, CODES)


def test_a_model_in_training_mode_is_reported(caplog):
    blobs().generate(CODES)
    assert not caplog.text
    norm = torch.nn.BatchNorm1d(3)
    wrap(lambda c: draw_blobs(norm(c)), latent_dim=3).generate(CODES)
    assert "eval() mode" in caplog.text


def test_masks_are_ones_at_the_pictures_size():
    assert torch.equal(blobs().masks(CODES), torch.ones(5, 3, 16, 16))
    assert not blobs().has_mask.any()
