"""Every command, on a model that draws 32×24 pictures."""

import json

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

import wherewhat
from wherewhat import registry
from wherewhat.features import load_distance
from wherewhat.sliders.survey import describe

MODEL = "tests.test_rectangles:thirds"
LINEAR = "examples.linear_autoencoder:Linear"
PIXEL = ("--distance", "pixel")


def thirds():
    """Each code is the brightness of a band of eight rows."""

    def generate(codes):
        return codes.sigmoid().repeat_interleave(8, dim=1)[:, None, :, None].expand(-1, 3, -1, 32)

    return wherewhat.wrap(generate, lambda images: images[:, 0, 4::8, 0].logit(1e-3), 3)


twin = thirds


@pytest.fixture
def run_ok(cli):
    def run(*arguments):
        outcome = cli(*arguments)
        assert outcome.status == 0, outcome.stderr
        return outcome.stdout

    return run


def write_pictures():
    factors = np.indices((2, 2, 2, 4)).reshape(4, -1).T[:, :3]
    images = thirds().generate(torch.tensor(factors * 2.0 - 1)).permute(0, 2, 3, 1)
    pixels = (images * 255).round().byte().numpy()
    np.savez("d.npz", imgs=pixels, factors=factors)
    Image.fromarray(pixels[4]).resize((96, 72), Image.Resampling.NEAREST).save("photo.png")
    return factors


def test_every_command_keeps_the_shape_of_a_wrapped_model(tmp_path, monkeypatch, run_ok):
    monkeypatch.chdir(tmp_path)
    factors = write_pictures()
    run_ok("sample", MODEL, "--count", 4, "--scale", 1)
    assert Image.open("samples.png").size == (2 + 2 * 34, 2 + 2 * 26)
    run_ok("traverse", MODEL, "--scale", 1, "--out", "t.gif")
    assert Image.open("t.gif").size == (2 + 3 * 34, 22 + 26)
    run_ok("encode", MODEL, "d.npz", "--out", "codes.npy")
    assert np.allclose(np.load("codes.npy"), factors * 2 - 1, atol=0.02)
    run_ok("project", MODEL, "photo.png", "--out", "p.npy", "--steps", 3, *PIXEL)
    assert np.allclose(np.load("p.npy"), [[-1, -1, 1]], atol=0.1)
    edit = ("edit", MODEL, "photo.png", "--set", "0=0", "--steps", 0)
    run_ok(*edit, "--out", "small.png")
    run_ok(*edit, "--out", "large.png", "--keep-detail")
    large = np.asarray(Image.open("large.png"), dtype=int)
    assert Image.open("small.png").size == (32, 24) and large.shape == (72, 96, 3)
    assert np.abs(large[:18] - 128).max() <= 1 and (large[54:] == 186).all()
    assert len(wherewhat.name(thirds(), data="d.npz").suggestions) == 3
    run_ok("align", MODEL, "--out", "r.npy", "--draws", 16, *PIXEL)
    assert np.allclose(np.load("r.npy"), np.eye(3), atol=0.05)
    run_ok("rotate", MODEL, "--pair", "0,1", "--points", 2, "--step", 15, "--draws", 1, *PIXEL)
    scored = ("--data", "d.npz", "--metrics", "tpl,ppl,tad", "--samples", 10, "--json", *PIXEL)
    result = json.loads(run_ok("evaluate", MODEL, *scored))
    assert result["scores"]["tad"] == 1.5 and result["data"]["resolution"] == "32x24"
    ranked = json.loads(run_ok("rank", MODEL, "tests.test_rectangles:twin", "--json", *PIXEL))
    assert "32x24" in json.dumps(ranked)
    run_ok("report", MODEL, "--data", "d.npz", *PIXEL)
    assert "32×24 px" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_every_command_keeps_the_shape_of_a_trained_model(tmp_path, monkeypatch, run_ok):
    monkeypatch.setattr(registry, "_registered", {})
    monkeypatch.chdir(tmp_path)
    write_pictures()
    quiet = {"output.report": False, "evaluation.distance": "pixel", "linear.codes": 3}
    for seed, name in enumerate("ab"):
        wherewhat.train(
            "d.npz", name, method=LINEAR, resolution="32x24", kimg=0.064, seed=seed, set=quiet
        )
    model = wherewhat.load("a")

    run_ok("sample", "a", "--count", 4, "--scale", 1)
    assert Image.open("a/samples.png").size == (2 + 2 * 34, 2 + 2 * 26)
    run_ok("traverse", "a", "--scale", 1)
    assert Image.open("a/traversal.png").height == 22 + 3 * 26
    run_ok("encode", "a", "d.npz", "--out", "codes.npy")
    run_ok("project", "a", "photo.png", "--out", "p.npy", "--steps", 0)
    assert np.allclose(np.load("p.npy")[0], np.load("codes.npy")[4], atol=1e-4)
    run_ok("name", "a", "top=0")
    edit = ("edit", "a", "photo.png", "--shift", "top=1", "--steps", 2, *PIXEL)
    run_ok(*edit, "--out", "small.png")
    run_ok(*edit, "--out", "large.png", "--keep-detail")
    assert (Image.open("small.png").size, Image.open("large.png").size) == ((32, 24), (96, 72))
    run_ok("align", "a", "--out", "turned.safetensors", "--draws", 4, *PIXEL)
    assert wherewhat.load("turned.safetensors").resolution == "32x24"
    run_ok("rotate", "a", "--pair", "0,1", "--points", 2, "--step", 15, "--draws", 1, *PIXEL)
    result = json.loads(run_ok("evaluate", "a", "--metrics", "tpl,tad", "--json", *PIXEL))
    assert result["data"]["resolution"] == result["model"]["resolution"] == "32x24"
    assert "32x24" in run_ok("rank", "a", "b", "--json", *PIXEL)
    run_ok("report", "a", *PIXEL)
    assert "32×24 px" in (tmp_path / "a/report.html").read_text(encoding="utf-8")
    assert describe(model, load_distance("pixel"), [0.0] * 3)["aspect"] == 32 / 24
    run_ok("export", "a", "--out", "m.onnx")
    codes = torch.randn(2, 3, generator=torch.Generator().manual_seed(0))
    [drawn] = onnxruntime.InferenceSession("m.onnx").run(None, {"codes": codes.numpy()})
    assert drawn.shape == (2, 3, 24, 32) and np.allclose(drawn, model.generate(codes), atol=1e-4)
