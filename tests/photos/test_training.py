import json

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from tiny import CPU, assert_near, phase_gradients

import wherewhat
from wherewhat.config.toml import load_config
from wherewhat.errors import SettingsError
from wherewhat.nets.photos.architecture import PhotoArchitecture
from wherewhat.registry import method_of
from wherewhat.sizes import height_width
from wherewhat.training.distributed import World
from wherewhat.training.trainer import Trainer

pytestmark = pytest.mark.usefixtures("resnet")
SIZE = "32x24"


@pytest.fixture(scope="module")
def data(tmp_path_factory, crops):
    path = tmp_path_factory.mktemp("photos") / "pictures.npz"
    pixels = crops(48, 32, 24)
    red = pixels[..., 0].mean((1, 2))
    np.savez(path, imgs=pixels, factors=(red > np.median(red)).astype(int)[:, None])
    return path


@pytest.fixture(scope="module")
def trained(data, brief):
    return wherewhat.train(data, data.with_name("run"), "photos", set=brief)


def trainer(data, settings, resolution=SIZE):
    fixed = {"data.resolution": resolution, "data.channels": 3, "photos.backdrop": False}
    config = load_config("photos", settings | fixed)
    return Trainer(config, wherewhat.open_dataset(data, resolution), World(CPU))


def test_a_resumed_run_ends_with_the_very_same_model(data, brief, trained, tmp_path):
    wherewhat.train(data, tmp_path, "photos", set=brief, kimg=0.024)
    resumed = wherewhat.train(data, tmp_path, kimg=0.032, resume=True)
    for name, tensor in trained.networks.state_dict().items():
        assert torch.equal(resumed.networks.state_dict()[name], tensor), name


def test_two_processes_train_as_one(data, brief, trained, tmp_path):
    shared = wherewhat.train(data, tmp_path, "photos", set=brief, devices=2, device="cpu")
    images = wherewhat.open_dataset(data, SIZE).images(range(8))
    redrawn = [model.generate(model.encode(images)) for model in (shared, trained)]
    assert_near(*redrawn, tolerance=1e-3)


def test_a_batch_in_pieces_has_the_same_gradients(data, brief):
    whole, pieces = (
        phase_gradients(trainer(data, brief | {"photos.samples_from_kimg": 0} | more))
        for more in ({}, {"runtime.micro_batch": 4})
    )
    assert list(whole) == ["autoencoder", "discriminator"]
    for name in whole:
        assert_near(pieces[name], whole[name])


def test_bfloat16_points_the_same_way_as_float32(data, brief):
    exact, rounded = (
        phase_gradients(trainer(data, brief | {"photos.samples_from_kimg": 0} | more, 16))
        for more in ({}, {"runtime.precision": "bfloat16"})
    )
    for name in exact:
        assert not torch.equal(exact[name], rounded[name])
        assert torch.cosine_similarity(exact[name], rounded[name], dim=0) > 0.98


def test_the_codes_of_the_training_pictures_are_white(data, trained):
    codes = trained.encode(wherewhat.open_dataset(data, SIZE).images(range(48)))
    assert codes.mean(0).abs().max() < 1e-3
    covariance = np.cov(codes.T, bias=True)
    assert np.abs(covariance - np.eye(8))[:5].max() < 1e-3
    # Latents that hardly vary yet are not blown up to a full deviation.
    assert 0.99 > np.linalg.eigvalsh(covariance)[0] > 0.3 and covariance.max() < 1.001


def test_choosing_the_axes_changes_no_reconstruction(data, brief):
    running = trainer(data, brief)
    running.step()
    images, drawn = wherewhat.open_dataset(data, SIZE).images(range(4)) * 2 - 1, []
    for weights in (running.model_weights(), running.finished_weights()):
        networks = method_of(running.config).architecture(running.config).build()
        networks.load_state_dict(weights)
        noise = torch.zeros(4, *networks["generator"].noise_shapes[0])
        codes = networks["recognizer"](images)
        drawn.append((codes, networks["generator"](codes, [noise])))
    assert_near(drawn[1][1], drawn[0][1], tolerance=1e-3)
    assert (drawn[1][0] - drawn[0][0])[:, 5:].abs().max() > 0.1


@pytest.mark.parametrize("size", [16, "17x50", "128x96", 256])
@pytest.mark.parametrize("channels", [1, 3])
def test_the_networks_keep_any_size(size, channels):
    networks = PhotoArchitecture(
        resolution=size, channels=channels, latent_dim=8, width=1, backdrop=channels == 1
    ).build()
    images, decoder = torch.zeros(1, channels, *height_width(size)), networks["generator"]
    codes, noise = networks["recognizer"](images), [torch.zeros(1, *decoder.noise_shapes[0])]
    assert decoder(codes, noise).shape == images.shape
    assert decoder.masks(codes, noise).shape == (1, 8, *images.shape[2:])


def test_a_large_picture_is_also_judged_close_up(data, brief):
    running = trainer(data, brief | {"photos.samples_from_kimg": 0, "training.batch": 4}, "128x96")
    assert len(running.setup.helpers["discriminator"]) == 4
    assert all(term.isfinite() for term in running.step().values())


def test_identical_pictures_do_not_break_it(brief, tmp_path):
    model = wherewhat.train(np.full((8, 16, 16), 200, np.uint8), tmp_path, "photos", set=brief)
    assert model.generate(torch.ones(1, 8)).isfinite().all()


def test_a_side_past_the_limit_is_refused(data, tmp_path):
    with pytest.raises(SettingsError, match="16 to 256 px, not 300x200"):
        wherewhat.train(data, tmp_path, "photos", resolution="300x200")


def test_every_command_takes_the_model(data, trained, cli, tmp_path, monkeypatch):
    def run(*arguments):
        outcome = cli(*arguments)
        assert outcome.status == 0, outcome.stderr
        return outcome.stdout

    monkeypatch.chdir(tmp_path)
    model, pixel = "model.safetensors", ("--distance", "pixel")
    trained.save(model)
    Image.fromarray(np.load(data)["imgs"][0]).resize((96, 72)).save("photo.png")
    run("sample", model, "--out", "samples.png")
    run("traverse", model, "--out", "traversal.png")
    run("encode", model, data, "--out", "codes.npy")
    run("project", model, "photo.png", "--out", "projected.npy", "--steps", 0)
    assert np.load("codes.npy").shape == (48, 8) and np.load("projected.npy").shape == (1, 8)
    run("name", model, "light=0")
    run("edit", model, "photo.png", "--shift", "light=1", "--out", "edited.png")
    assert Image.open("edited.png").size == (96, 72)
    run("align", model, "--out", "aligned.safetensors", "--draws", 4, *pixel)
    scoring = ("--data", data, "--metrics", "tpl,tad", "--json", *pixel)
    scores = json.loads(run("evaluate", model, *scoring))["scores"]
    assert scores["tad"] > 0
    run("export", model, "--out", "model.onnx")
    codes = torch.randn(2, 8, generator=torch.Generator().manual_seed(0))
    [drawn] = onnxruntime.InferenceSession("model.onnx").run(None, {"codes": codes.numpy()})
    assert np.allclose(drawn, trained.generate(codes), atol=1e-4)
    tuned = wherewhat.train(data, "tuned", init_from=model, kimg=0.008)
    assert (tuned.resolution, tuned.latent_dim) == (SIZE, 8)


def test_the_report_is_told_of_too_few_pictures_and_too_short_a_run():
    short, full = (load_config("photos", {"training.kimg": kimg}) for kimg in (5, 50))
    assert not method_of(full).problems(full, {}, 1000)
    few, early = method_of(short).problems(short, {}, 40)
    assert few.title == "40 pictures are too few" and early.remedy.flags[0] == "--resume"
