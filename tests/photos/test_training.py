"""Training `photos` for a few steps, with the cheaper backbone."""

import json
import shutil
import signal

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from tiny import CPU, PHOTOS, assert_near, phase_gradients, untrained_photos

import wherewhat
from wherewhat.config.toml import load_config
from wherewhat.errors import SettingsError
from wherewhat.features.weights import WeightFile
from wherewhat.methods.adversarial.projected import ProjectedDiscriminator
from wherewhat.methods.draws import Draws
from wherewhat.methods.photos.adversary import pairing, recovery_loss
from wherewhat.nets.layout import Layout
from wherewhat.nets.photos.autoencoder import PhotoDecoder
from wherewhat.nets.photos.controls import ControlReader
from wherewhat.nets.photos.geometry import Geometry
from wherewhat.registry import method_of
from wherewhat.sizes import height_width
from wherewhat.training.distributed import World
from wherewhat.training.trainer import Trainer

pytestmark = pytest.mark.usefixtures("resnet")
SIZE, COUNT, CONTROLS = "24x16", 48, PHOTOS["photos.controls"]


@pytest.fixture(scope="module")
def data(tmp_path_factory, crops):
    path = tmp_path_factory.mktemp("photos") / "pictures.npz"
    pixels = crops(COUNT, 24, 16)
    red = pixels[..., 0].mean((1, 2))
    np.savez(path, imgs=pixels, factors=(red > np.median(red)).astype(int)[:, None])
    return path


@pytest.fixture(scope="module")
def images(data):
    return wherewhat.open_dataset(data, SIZE).images(range(COUNT))


@pytest.fixture(scope="module")
def trained(data):
    return train(data, data.with_name("run"))


def train(data, out, changes=None, **options):
    return wherewhat.train(data, out, "photos", set=PHOTOS | (changes or {}), **options)


def trainer(data, changes):
    fixed = {"data.resolution": SIZE, "data.channels": 3, "photos.backdrop": False}
    config = load_config("photos", PHOTOS | fixed | {"photos.perceptual_from_kimg": 0} | changes)
    return Trainer(config, wherewhat.open_dataset(data, SIZE), World(CPU))


def controls(model, images):
    return model.encode(images)[:, : model.control_count]


def test_a_resumed_run_ends_with_the_very_same_model(data, trained, tmp_path):
    train(data, tmp_path, kimg=0.024)
    assert (
        wherewhat.train(data, tmp_path, kimg=0.032, resume=True).fingerprint == trained.fingerprint
    )


def test_the_controls_depend_on_neither_the_seed_nor_the_cache_nor_the_labels(
    data, images, trained, tmp_path, monkeypatch
):
    monkeypatch.setenv("WHEREWHAT_CACHE", str(tmp_path / "cache"))
    other = train(np.load(data)["imgs"], tmp_path / "run", seed=5, kimg=0.008)
    assert other.fingerprint != trained.fingerprint
    assert torch.equal(controls(other, images), controls(trained, images))
    assert other.descriptions == trained.descriptions and len(other.descriptions) == CONTROLS


def test_controls_and_names_survive_resuming_and_tuning_on_other_pictures(
    data, images, trained, tmp_path
):
    run = shutil.copytree(trained.run_folder, tmp_path / "run")
    wherewhat.name(run, {"first": 0})
    longer = wherewhat.train(data, run, kimg=0.048, resume=True)
    tuned = wherewhat.train(
        255 - np.load(data)["imgs"], tmp_path / "tuned", init_from=run, kimg=0.008
    )
    for model in (longer, tuned):
        assert model.fingerprint != trained.fingerprint and model.code_names == {"first": [0]}
        assert torch.equal(controls(model, images), controls(trained, images))


def test_a_run_stopped_after_one_step_leaves_only_usable_models(
    data, images, trained, tmp_path, monkeypatch
):
    step = Trainer.step

    def step_and_interrupt(running):
        signal.raise_signal(signal.SIGINT)
        return step(running)

    monkeypatch.setattr(Trainer, "step", step_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(data, tmp_path)
    stopped = wherewhat.load(tmp_path)
    assert stopped.provenance.kimg == 0.008
    assert torch.equal(controls(stopped, images), controls(trained, images))
    codes = stopped.encode(images)
    assert codes.mean(0).abs().max() < 0.5 and codes.std(0).max() < 1.5
    assert stopped.generate(codes).isfinite().all()


def test_the_model_file_needs_no_pretrained_weights(images, trained, tmp_path, monkeypatch):
    trained.save(tmp_path / "alone.safetensors")
    monkeypatch.setattr(WeightFile, "fetch", lambda _: pytest.fail("It asked for weights."))
    alone, codes = wherewhat.load(tmp_path / "alone.safetensors"), trained.encode(images)
    assert torch.equal(alone.encode(images), codes)
    assert torch.equal(alone.generate(codes), trained.generate(codes))
    assert torch.equal(alone.attribution(images[:2]), trained.attribution(images[:2]))


def test_features_are_read_once_and_again_if_the_cache_is_damaged_or_a_picture_changes(
    data, tmp_path, monkeypatch
):
    monkeypatch.setenv("WHEREWHAT_CACHE", str(tmp_path))
    view, seen, pixels = ControlReader.view, [], np.load(data)["imgs"][:16]
    monkeypatch.setattr(ControlReader, "view", lambda it, x: seen.append(len(x)) or view(it, x))

    def reads_them():
        seen.clear()
        train(pixels, tmp_path / "run", kimg=0.008, force=True)
        return sum(seen) >= len(pixels)

    assert [reads_them(), reads_them()] == [True, False]
    for entry in tmp_path.glob("features/*.safetensors"):
        entry.write_bytes(entry.read_bytes()[:-100])
    assert [reads_them(), reads_them()] == [True, False]
    pixels[7, 0, 0, 0] ^= 1
    assert reads_them()


def test_two_processes_train_as_one(data, images, trained, tmp_path):
    shared = train(data, tmp_path, devices=2, device="cpu")
    redrawn = [model.generate(model.encode(images[:8])) for model in (shared, trained)]
    assert_near(*redrawn, tolerance=1e-3)


def test_neither_micro_batches_nor_bfloat16_change_the_gradient(data):
    whole, pieces, rounded = (
        phase_gradients(trainer(data, changes))["autoencoder"]
        for changes in ({}, {"runtime.micro_batch": 4}, {"runtime.precision": "bfloat16"})
    )
    assert_near(pieces, whole)
    assert not torch.equal(whole, rounded)
    assert torch.cosine_similarity(whole, rounded, dim=0) > 0.98


@pytest.mark.parametrize(
    ("count", "backdrop", "expected"), [(1000, False, 0.011), (999, False, 0), (1000, True, 0)]
)
def test_only_a_large_set_of_scenes_gets_a_discriminator(count, backdrop, expected):
    config = load_config("photos", {"photos.backdrop": backdrop, "photos.pose": "fixed"})
    pictures = wherewhat.open_dataset(np.zeros((count, 16, 16, 3), np.uint8), 16)
    settled = method_of(config).automatic(config, pictures, CPU)
    assert settled["photos.adversarial_weight"] == expected


def test_the_discriminator_teaches_the_decoder_but_not_the_encoder(data):
    def gradients(weight):
        training = trainer(data, {"photos.adversarial_weight": weight})
        training.prepare()
        training.compute_gradients(training.setup.phases[0], training.next_batches())
        model = training.setup.model
        return model["generator"].dense.weight.grad, model["recognizer"].details.dense.weight.grad

    (decoder, encoder), (decoder_alone, encoder_alone) = gradients(1.0), gradients(1e-9)
    assert_near(encoder, encoder_alone)
    assert torch.cosine_similarity(decoder.flatten(), decoder_alone.flatten(), dim=0) < 0.99


def test_the_discriminator_learns_whether_pictures_fit_their_controls():
    """Real and fake features are the same. Only their pairing with the condition differs."""
    torch.manual_seed(0)
    condition = torch.tensor([[1.0], [-1.0]]).repeat(8, 1)
    real = [condition[..., None, None] + 0.1 * torch.randn(16, 4, 2, 2)]
    fake = [real[0].roll(1, 0)]
    heads = ProjectedDiscriminator(real, 16, 16, conditions=1)
    optimizer = heads.optimizer(0.02)
    for _ in range(40):
        optimizer.zero_grad()
        heads.loss(real, fake, condition).backward()
        optimizer.step()
    assert heads.loss(real, fake, condition) < 0.1
    assert heads.loss(real, fake, condition * 0) >= 2 * np.log(2) - 1e-4


def test_an_edit_takes_the_controls_of_the_more_unusual_picture_and_a_sample_does_not_choose():
    controls = torch.tensor([[1.0, 1], [0, 3], [3, 0], [1, 1]]).repeat(16, 1)
    is_edit, order = pairing(controls, Draws(0, 64, slice(None), CPU))
    first = controls[order][::2].amax(1)
    assert 0 < is_edit.sum() < 32 and (first[is_edit[:, 0]] == 3).all()
    assert order.view(-1, 2)[~is_edit[:, 0]].diff().eq(1).all()
    assert sorted(order.tolist()) == list(range(64))


@pytest.mark.parametrize("weight", [0.0, 1.0])
def test_only_a_discriminator_makes_the_sharp_picture_differ(data, tmp_path, weight):
    changes = {"photos.adversarial_weight": weight, "photos.perceptual_from_kimg": 0}
    model, codes = train(data, tmp_path, changes), torch.ones(2, PHOTOS["photos.codes"])
    assert torch.equal(model.aids.sharp(codes), model.generate(codes)) == (weight == 0)


def test_a_decoder_for_scenes_starts_without_a_checkerboard():
    decoder = PhotoDecoder(Layout(3, 64, 64), Geometry(6, 3, has_pose=False), 2, 1, smooth=True)
    blocks = decoder.fine(torch.randn(1, 48, 16, 16)).unfold(2, 2, 2).unfold(3, 2, 2).flatten(-2)
    assert blocks.std(-1).max() < 1e-6 < blocks.std()


@pytest.mark.parametrize(
    ("size", "channels", "framing"),
    [(16, 1, "backdrop"), ("17x50", 3, "turning"), ("128x96", 1, "moving"), (256, 3, "scene")],
)
def test_the_networks_keep_any_size(size, channels, framing):
    model = untrained_photos(resolution=size, channels=channels, framing=framing)
    images = model.generate(torch.ones(1, 8))
    assert images.shape == (1, channels, *height_width(size))
    codes, maps = model.encode(images), model.attribution(images)
    assert model.masks(codes).shape == (1, 8, *images.shape[2:])
    assert maps.shape == (1, CONTROLS, *images.shape[2:])
    assert_near(maps.mean((2, 3)), codes[:, :CONTROLS], tolerance=1e-3)


@pytest.mark.parametrize("count", [2, 8])
def test_a_few_identical_pictures_do_not_break_it(tmp_path, count):
    model = train(np.full((count, 16, 16), 200, np.uint8), tmp_path, kimg=0.016)
    assert model.generate(model.encode(torch.full((1, 1, 16, 16), 0.5))).isfinite().all()


def test_a_side_past_the_limit_is_refused(data, tmp_path):
    with pytest.raises(SettingsError, match="16 to 256 px, not 300x200"):
        wherewhat.train(data, tmp_path, "photos", resolution="300x200")


def test_every_command_takes_the_model(data, images, trained, cli, tmp_path, monkeypatch):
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
    scoring = ("--data", data, "--metrics", "tad", "--json", *pixel)
    scores = json.loads(run("evaluate", model, *scoring))["scores"]
    assert scores["tad"] > 0
    run("export", model, "--out", "model.onnx")
    codes = torch.randn(2, 8, generator=torch.Generator().manual_seed(0))
    [drawn] = onnxruntime.InferenceSession("model.onnx").run(None, {"codes": codes.numpy()})
    assert np.allclose(drawn, trained.generate(codes), atol=1e-4)
    encoder = onnxruntime.InferenceSession("model.encoder.onnx")
    [read] = encoder.run(None, {"images": images[:3].numpy()})
    assert np.allclose(read, trained.encode(images[:3]), atol=5e-3)


def test_the_report_is_told_of_too_few_pictures_and_too_short_a_run():
    short, full = (load_config("photos", {"training.kimg": kimg}) for kimg in (5, 50))
    assert not method_of(full).problems(full, {}, 1000)
    few, early = method_of(short).problems(short, {}, 40)
    assert few.title == "40 pictures are too few" and early.remedy.flags[0] == "--resume"


def test_only_fakes_that_have_lost_their_latents_pay_and_the_encoder_learns_nothing_from_them():
    encoder = untrained_photos().networks["recognizer"].details.requires_grad_()
    fake = torch.rand(2, 3, encoder.layout.height, encoder.layout.width).requires_grad_()
    controls = torch.zeros(2, len(encoder.explained))
    encoder.dense = torch.nn.Linear(encoder.dense.in_features, 4)
    latents = encoder.latents(fake, controls).detach()
    latents[:, 0] += torch.tensor([0.5, 3.0])
    loss = recovery_loss(encoder, fake, latents, controls, variance=torch.tensor(2.0))
    loss.backward()
    assert loss.item() == pytest.approx((3.0**2 - 0.45 * 2) / 2, rel=1e-4)
    assert not fake.grad[0].any() and fake.grad[1].any()
    assert all(weight.requires_grad and weight.grad is None for weight in encoder.parameters())
