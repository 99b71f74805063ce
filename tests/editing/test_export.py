import gc
import json
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
import torch.fx.config
from huggingface_hub import errors

import wherewhat
from tests import tiny
from tests.editing import toys
from tests.release.frozen import unpacked
from tests.training.test_every_method import small_config
from wherewhat.config.toml import change_config
from wherewhat.errors import ModelError
from wherewhat.model import onnx_files
from wherewhat.model.file import digest
from wherewhat.model.trained import Header, Model
from wherewhat.nets.build import seeded_weights
from wherewhat.registry import BUILT_IN, method_of

CONVERTED = {}


def session(path):
    return pytest.importorskip("onnxruntime").InferenceSession(str(path))


def assert_onnx_agrees(model, generator, encoder):
    generator, encoder = session(generator), encoder and session(encoder)
    assert bool(encoder) == model.can_encode
    for count in (1, 2, 7):
        codes = toys.random_codes(count, model.latent_dim)
        images = model.generate(codes)
        assert images.std() > 1e-3
        (drawn,) = generator.run(["images"], {"codes": codes.numpy()})
        np.testing.assert_allclose(drawn, images, atol=1e-4, rtol=0)
        if encoder:
            (read,) = encoder.run(["codes"], {"images": images.numpy()})
            np.testing.assert_allclose(read, model.encode(images), atol=1e-4, rtol=0)


@pytest.fixture
def quick_exporter(monkeypatch):
    """Converts each network once: several methods have the same ones, and it takes seconds."""
    convert = onnx_files._convert

    def once(network, *arguments):
        key = repr(network), digest(network.state_dict())
        if key not in CONVERTED:
            CONVERTED[key] = convert(network, *arguments)
        return CONVERTED[key]

    monkeypatch.setattr(onnx_files, "_convert", once)
    # Stack traces and garbage collection slow tracing, and the traces are removed from the file.
    if hasattr(torch.fx.config, "do_not_emit_stack_traces"):
        monkeypatch.setattr(torch.fx.config, "do_not_emit_stack_traces", True)
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("method", [*BUILT_IN, "photos-gan"])
@pytest.mark.usefixtures("quick_exporter")
def test_every_method_exports_what_onnx_runtime_agrees_with(method, tmp_path):
    pytest.importorskip("onnxscript")
    pictures = wherewhat.open_dataset(tiny.pixels())
    config = change_config(small_config(method), {"data.channels": 3})
    if method in ("ps-sc", "infogan", "gan", "dials"):
        config = change_config(config, {"generator.squash_codes": True})
    architecture = method_of(config).architecture(config)
    with seeded_weights(1):
        networks = architecture.build()
    noise = torch.Generator().manual_seed(1)
    for weight in networks.parameters():
        if not weight.any():  # A layer that starts at zero would hide the ones before it.
            weight.data.normal_(0, 0.03, generator=noise)
    header = Header(architecture=architecture, preprocessing=pictures.preprocessing)
    model = Model(header, networks.state_dict())
    assert_onnx_agrees(model, **vars(wherewhat.export(model, tmp_path / "m.onnx")))


@pytest.mark.usefixtures("quick_exporter")
def test_a_stored_model_of_photographs_exports(tmp_path):
    pytest.importorskip("onnxscript")
    model = wherewhat.load(
        unpacked(Path(__file__).parents[1] / "release/515739a/runs/photos", tmp_path)
    )
    assert_onnx_agrees(model, **vars(wherewhat.export(model, tmp_path / "m.onnx")))


def test_the_command_exports_an_aligned_model_with_its_names(cli, tmp_path):
    pytest.importorskip("onnxscript")
    plain = toys.untrained(method="beta-vae", vae__widths=[4, 4], vae__hidden=8)
    model = plain.rotated(toys.random_rotation(plain.latent_dim), {})
    wherewhat.name(model, {"smile": 3})
    model.save(tmp_path / "m.safetensors")
    outcome = cli("export", tmp_path / "m.safetensors", "--out", tmp_path / "m.onnx", "--json")
    paths = json.loads(outcome.stdout)
    assert paths["encoder"] == str(tmp_path / "m.encoder.onnx")
    assert_onnx_agrees(model, **paths)
    about = json.loads(session(paths["generator"]).get_modelmeta().custom_metadata_map["wherewhat"])
    assert about["code_names"] == {"smile": [3]} and about["preprocessing"]["resolution"] == 16
    assert b".py" not in Path(paths["generator"]).read_bytes()


def test_a_model_without_an_encoder_exports_its_generator(tmp_path, caplog):
    pytest.importorskip("onnxscript")
    model = toys.untrained(method="gan", generator__layers=["Const:4 AdaIN-2 Conv-up-2"])
    assert_onnx_agrees(model, **vars(wherewhat.export(model, tmp_path / "g.onnx")))
    assert "no encoder" in caplog.text and [p.name for p in tmp_path.iterdir()] == ["g.onnx"]


def test_what_cannot_be_exported_says_why(refused, model_file, tmp_path, monkeypatch):
    assert ".onnx" in refused("export", model_file, "--out", tmp_path / "m.pt")
    (tmp_path / "m.encoder.onnx").write_bytes(b"mine")
    assert "--force" in refused("export", model_file, "--out", tmp_path / "m.onnx")
    assert not (tmp_path / "m.onnx").exists()
    assert "wrapped" in refused("export", "tests.editing.toys:disc", "--out", tmp_path / "w.onnx")
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    assert "[onnx]" in refused("export", model_file, "--out", tmp_path / "other.onnx")


@pytest.fixture
def hub(monkeypatch, model_file):
    """The requests made of a Hub whose every file is `model_file`."""
    requests = []

    def download(repository, file, revision):
        requests.append((repository, file, revision))
        return str(model_file)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return requests


@pytest.mark.parametrize(
    ("address", "file", "revision"),
    [
        ("hf://ada/faces", "model.safetensors", None),
        (Path("hf://ada/faces/"), "model.safetensors", None),
        ("hf://ada/faces@v1.0/runs/b", "runs/b/model.safetensors", "v1.0"),
        ("hf://ada/faces/aligned.safetensors", "aligned.safetensors", None),
    ],
)
def test_a_model_loads_from_the_hub(hub, model_file, address, file, revision):
    assert wherewhat.load(address).fingerprint == wherewhat.load(model_file).fingerprint
    assert hub == [("ada/faces", file, revision)]


def test_the_hubs_cache_is_never_written(hub, refused, model_file):
    before = model_file.read_bytes()
    assert "no model file on this machine" in refused("name", "hf://ada/faces", "smile=3")
    assert wherewhat.name(wherewhat.load("hf://ada/faces"), {"smile": 3}).names == {"smile": [3]}
    assert model_file.read_bytes() == before


@pytest.mark.parametrize("address", ["hf://", "hf://ada", "hf://ada/faces/../x", "hf://a b/c"])
def test_a_malformed_address_asks_nothing_of_the_hub(hub, address):
    with pytest.raises(ModelError, match="hf://OWNER/REPO"):
        wherewhat.load(address)
    assert hub == []


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (errors.RepositoryNotFoundError, "no such repository"),
        (errors.RevisionNotFoundError, "no such revision"),
        (errors.EntryNotFoundError, "has no model.safetensors"),
        (errors.LocalEntryNotFoundError, "cannot be reached"),
        (TimeoutError, "TimeoutError"),
    ],
)
def test_a_failed_download_names_its_cause(monkeypatch, refused, kind, message):
    def fail(*arguments, revision):
        raise kind.__new__(kind)  # Their constructors differ between versions.

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    assert message in refused("sample", "hf://ada/faces")
