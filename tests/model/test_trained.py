import json
import pickle

import pytest
import safetensors.torch
import tiny
import torch

import wherewhat
from wherewhat.errors import ModelError, SettingsError
from wherewhat.model.file import MODEL_FORMAT, FileFormat

CODES = torch.randn(5, 6, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    return wherewhat.train(tiny.pixels(), run, "quick-gan", set=tiny.SETTINGS, device="cpu")


def test_generate_and_encode_ignore_the_rest_of_the_batch(model):
    images = model.generate(CODES)
    assert images.shape == (5, 3, 16, 16)
    assert 0 <= images.min() < images.max() <= 1
    assert torch.equal(model.generate(CODES), images)
    torch.testing.assert_close(model.generate(CODES[3:4]), images[3:4])
    torch.testing.assert_close(model.encode(images[3:4]), model.encode(images)[3:4])
    assert model.encode(model.generate(CODES[:0])).shape == (0, 6)


def test_each_sample_s_noise_follows_its_seed(model):
    images = model.generate(CODES[:1].expand(3, -1), noise_seeds=[7, 8, 7])
    torch.testing.assert_close(images[0], images[2])
    assert (images[0] - images[1]).abs().max() > 1e-3
    torch.testing.assert_close(model.generate(CODES[:1], noise_seeds=[8])[0], images[1])


def test_masks_are_ones_for_unmasked_codes(model):
    masks = model.masks(CODES)
    assert model.has_mask.tolist() == [False, False, True, True, True, True]
    assert masks.shape == (5, 6, 16, 16)
    assert (masks[:, :2] == 1).all()
    assert 0 <= masks[:, 2:].min() < masks[:, 2:].max() < 1
    torch.testing.assert_close(masks[:, 5].sum((1, 2)), torch.ones(5))  # the softmax mask


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.generate(torch.zeros(6)), "N×6"),
        (lambda model: model.generate(CODES, noise_seeds=[1]), "5 integers"),
        (lambda model: model.encode(torch.zeros(1, 3, 32, 32)), "N×3×16×16"),
        (lambda model: model.encode(torch.zeros(1, 3, 16, 16, dtype=torch.uint8)), "255"),
        (lambda model: model.encode(-torch.ones(1, 3, 16, 16)), r"in \[0, 1\]"),
    ],
)
def test_wrong_arguments_are_explained(model, call, message):
    with pytest.raises(ModelError, match=message):
        call(model)


def test_the_file_stands_alone(model, tmp_path):
    model.save(path := tmp_path / "copy.safetensors")
    state = torch.random.get_rng_state()
    copy = wherewhat.load(path)
    assert torch.equal(torch.random.get_rng_state(), state)
    assert torch.equal(copy.generate(CODES), model.generate(CODES))
    assert (copy.preprocessing, copy.run_folder) == (model.preprocessing, None)
    with safetensors.safe_open(path, "pt") as file:
        assert file.metadata()["format_version"] == "2"
        assert json.loads(file.metadata()["header"])["architecture"]["resolution"] == 16
    with pytest.raises(SettingsError, match="exists"):
        model.save(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content[:-40], "damaged"),
        (lambda content: content[:40], "damaged"),
        (lambda content: b"", "damaged"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (lambda content: content.replace(b"normal", b"nermal"), "checksum"),
        (lambda content: pickle.dumps({"weights": list(range(9))}), "not a wherewhat model"),
        (lambda content: safetensors.torch.save({"w": torch.ones(2)}), "not a wherewhat model"),
    ],
)
def test_damaged_and_foreign_files_each_say_so(model, tmp_path, change, message):
    (path := tmp_path / "m.safetensors").write_bytes(change(model.path.read_bytes()))
    with pytest.raises(ModelError, match=message):
        wherewhat.load(path)


def test_other_unusable_models_each_say_so(model, tmp_path):
    weights, header = MODEL_FORMAT.read(model.path)
    FileFormat("model", MODEL_FORMAT.version + 1).write(tmp_path / "newer", weights, {"unknown": 1})
    MODEL_FORMAT.write(tmp_path / "partial", dict(list(weights.items())[1:]), header)
    for path, message in {
        tmp_path / "newer": "newer wherewhat",
        tmp_path / "partial": "do not fit",
        next((model.run_folder / "checkpoints").iterdir()): "but a checkpoint",
        tmp_path: "holds no model.safetensors",
        tmp_path / "nothing": "There is no",
    }.items():
        with pytest.raises(ModelError, match=message):
            wherewhat.load(path)
