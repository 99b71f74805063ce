import json

import numpy as np
import pytest
import torch
from PIL import Image

import wherewhat
from tests.editing import toys
from wherewhat.errors import MissingDependencyError, ModelError

TRUE = torch.tensor([[2.0, -1.5, 1.0], [-1.8, 1.9, -1.0], [0.3, 0.2, 0.0]])


def project(model, images, **options):
    return wherewhat.project(model, images, **{"distance": "pixel", "steps": 40} | options)


def useless_encoder(images):
    return torch.tensor([-2.0, -2.0, 0.0]).expand(len(images), 3)


@pytest.mark.parametrize("encode", [None, useless_encoder])
def test_the_codes_are_found_even_where_the_encoder_gives_no_overlap(encode):
    images = toys.draw_disc(TRUE)
    found = project(toys.disc(encode), images, pull=0)
    torch.testing.assert_close(found.codes, TRUE, atol=0.02, rtol=0)
    torch.testing.assert_close(found.images, toys.draw_disc(found.codes))
    assert found.error.max() < 1e-5


def test_no_steps_give_the_encoders_codes_and_their_error():
    images = toys.draw_disc(TRUE)
    found = project(toys.disc(useless_encoder), images, steps=0)
    assert torch.equal(found.codes, useless_encoder(images))
    expected = ((toys.draw_disc(found.codes) - images) ** 2).flatten(1).mean(1)
    torch.testing.assert_close(found.error, expected)


def test_the_pull_brings_a_code_that_draws_nothing_to_the_middle():
    model = wherewhat.wrap(toys.draw_disc, latent_dim=4)
    pulled, free = (project(model, toys.draw_disc(TRUE), pull=p, steps=100) for p in (0.01, 0))
    assert pulled.codes[:, 3].abs().max() < 0.02 < 0.3 < free.codes[:, 3].abs().max()


def test_a_uniform_priors_codes_stay_in_its_box():
    found = project(toys.disc(prior="uniform"), toys.draw_disc(torch.tensor([[2.5, 0.0, 0.0]])))
    assert found.codes[0, 0] == 2


def test_a_result_does_not_depend_on_the_batch():
    model = toys.untrained()
    images = model.generate(toys.random_codes(3, model.latent_dim))
    with torch.no_grad():
        together, alone = project(model, images, steps=10), project(model, images[1], steps=10)
    torch.testing.assert_close(together.codes[1:2], alone.codes, atol=1e-3, rtol=0)


@pytest.mark.parametrize("cut", [torch.Tensor.detach, torch.Tensor.numpy])
def test_a_generator_without_a_gradient_says_so(cut, caplog):
    model = wherewhat.wrap(lambda codes: cut(toys.draw_disc(codes)), useless_encoder, 3)
    found = project(model, toys.draw_disc(TRUE))
    assert "no gradient" in caplog.text
    assert torch.equal(found.codes, useless_encoder(TRUE))


def test_a_wrapped_networks_weights_get_no_gradient():
    layer = torch.nn.Linear(2, 16)
    model = wherewhat.wrap(lambda codes: layer(codes).sigmoid().view(-1, 1, 4, 4), latent_dim=2)
    found = project(model, torch.full((1, 1, 4, 4), 0.5), steps=3)
    assert layer.weight.grad is None and not found.codes.requires_grad


def test_every_kind_of_picture_is_read_as_in_training(tmp_path):
    model = toys.untrained()
    wide = np.random.default_rng(0).integers(256, size=(32, 48, 3), dtype=np.uint8)
    path = tmp_path / "wide.png"
    Image.fromarray(wide).save(path)
    square = torch.tensor(wide[:, 8:40]).permute(2, 0, 1)[None] / 255
    expected = model.encode(torch.nn.functional.avg_pool2d(square, 2))
    with path.open("rb") as file:
        kinds = [path, tmp_path, file, Image.fromarray(wide), wherewhat.open_dataset(tmp_path)]
        found = project(model, kinds, steps=0)
    torch.testing.assert_close(found.codes, expected.expand(5, -1), atol=0.02, rtol=0)


def test_without_the_networks_weights_only_the_default_falls_back(monkeypatch, caplog):
    def offline(self):
        raise MissingDependencyError("No weights.")

    monkeypatch.setattr("wherewhat.features.weights.WeightFile.fetch", offline)
    assert project(toys.disc(), toys.draw_disc(TRUE), distance=None).error.max() < 1e-4
    assert "pixel distance" in caplog.text
    with pytest.raises(MissingDependencyError):
        project(toys.disc(), toys.draw_disc(TRUE), distance="resnet18")


def test_the_command(cli, refused, model_file, tmp_path):
    picture = toys.save_picture(tmp_path / "a.png", torch.full((3, 20, 20), 0.5))
    command = ("project", model_file, picture, "seed:1", "--steps", 2, "--distance", "pixel")
    result = json.loads(cli(*command, "--out", tmp_path / "codes.npy", "--json").stdout)
    assert result["names"] == [str(picture), "seed:1"]
    assert result["error"][0] > 1e-4 and result["error"][1] < 1e-10
    np.testing.assert_array_equal(np.load(tmp_path / "codes.npy"), result["codes"])
    header, *_, last = cli(*command, "--out", tmp_path / "pairs.png").stdout.splitlines()
    assert header.split() == ["picture", "error", "fit"]
    name, error, fit = last.split()
    assert name == "seed:1" and float(error) < 1e-10
    assert float(fit) == pytest.approx(result["fit"][1], abs=1e-3)
    assert "--force" in refused(*command, "--out", tmp_path / "pairs.png")
    assert "not a picture" in refused("project", model_file, model_file)
    assert "no picture 'b.png'" in refused("project", model_file, "b.png")
    assert "steps" in refused(*command, "--steps", -1)
    assert "pull" in refused(*command, "--pull", "nan")


def test_a_model_without_a_generator_says_so():
    with pytest.raises(ModelError, match="cannot make pictures"):
        project(wherewhat.wrap(encode=useless_encoder, latent_dim=3), toys.draw_disc(TRUE))


def test_a_photos_model_keeps_the_controls_that_it_reads_and_refines_the_detail():
    model = toys.untrained_photos()
    images = model.generate(toys.random_codes(2, 8))
    read, found = project(model, images, steps=0), project(model, images, steps=5)
    assert torch.equal(found.codes[:, :6], read.codes[:, :6]) and (found.error < read.error).all()
