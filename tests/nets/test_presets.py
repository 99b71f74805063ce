import json

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

import wherewhat
from wherewhat.config.toml import load_config
from wherewhat.registry import method_of
from wherewhat.training.distributed import World
from wherewhat.training.trainer import Trainer

CLEVR = (256, 3, 10, [512, 512, 256, 256, 128, 64, 64], [64, 64, 64, 64, 128, 256, 512])
# resolution, channels, codes, G's last width at each size from 4×4, D's widths down to 4×4
PAPER = {
    "celeba": (128, 3, 25, [512, 512, 512, 256, 256, 128], [64, 64, 128, 256, 512, 512]),
    "shoes-edges": (128, 3, 15, [512, 512, 256, 128, 128, 64], [64, 64, 64, 128, 256, 512]),
    "clevr-simple": CLEVR,
    "clevr-complex": CLEVR,
    "ffhq": (512, 3, 30, [512, 512, 512, 256, 256, 128, 64, 64], [64] * 4 + [128, 256, 512, 512]),
    "dsprites": (64, 1, 9, [64, 32, 16, 16, 16], [16, 16, 32, 64, 128]),
    "shapes3d": (64, 3, 11, [512, 128, 64, 32, 32], [32, 32, 32, 64, 128]),
}
# λ, p_var, choice of k, learning rate, kimg
TRAINING = {
    "celeba": (0.01, 1, "random", 0.002, 4000),
    "shoes-edges": (0.01, 1, "random", 0.002, 25000),
    "clevr-simple": (0.05, 1, "random", 0.002, 25000),
    "clevr-complex": (0.01, 1, "random", 0.002, 25000),
    "ffhq": (0.01, 1, "random", 0.002, 1960),
    "dsprites": (0.001, 0.2, "cycle", 0.002, 15000),
    "shapes3d": (0.001, 0.2, "cycle", 0.005, 8000),
}


def widths_by_size(layers):
    shapes = [layer["shape"] for layer in layers if layer["layer"] != "Image"]
    return {shape[1]: shape[0] for shape in shapes if len(shape) == 3}


@pytest.mark.parametrize("name", PAPER)
def test_paper_preset_has_the_published_shapes(name, cli):
    resolution, channels, codes, g_widths, d_widths = PAPER[name]
    q_widths = [16, 16, 16, 16, 32] if name == "dsprites" else d_widths
    shown = json.loads(cli("presets", name, "--json").stdout)
    assert [shown[key] for key in ("resolution", "channels", "latent_dim")] == [*PAPER[name][:3]]
    sizes = [4 << doublings for doublings in range(len(g_widths))]
    networks = shown["networks"]
    assert widths_by_size(networks["generator"]) == dict(zip(sizes, g_widths, strict=True))
    for role, widths in (("discriminator", d_widths), ("recognizer", q_widths)):
        assert widths_by_size(networks[role]) == dict(zip(sizes[::-1], widths, strict=True))

    with FakeTensorMode():  # shapes without data
        built = architecture_of(name).build()
        noise = [torch.empty(2, *shape) for shape in built["generator"].noise_shapes]
        images = built["generator"](torch.empty(2, codes), noise)
        assert images.shape == (2, channels, resolution, resolution)
        assert built["recognizer"](images).shape == (2, codes)
    listed = sum(layer["parameters"] for layer in networks["generator"])
    assert listed == sum(weight.numel() for weight in built["generator"].parameters())


@pytest.mark.parametrize("name", TRAINING)
def test_paper_preset_has_the_published_settings_and_none_of_ours(name):
    config = load_config(name)
    loss, training = config.loss, config.training
    found = (loss.code_weight, loss.p_var, loss.choose_k, training.learning_rate, training.kimg)
    assert found == TRAINING[name]
    assert (loss.r1_gamma, loss.r1_interval, training.average_kimg) == (100, 16, 10)
    assert (training.batch, config.data.mirror) == ((8, True) if name == "celeba" else (32, False))
    ours = (loss.q_noise, loss.q_clip, loss.change_weight, loss.reconstruction_weight)
    ours += (config.autoencoder.weight, config.generator.spread_masks, training.decay_kimg)
    assert (training.optimizer, config.discriminator.kind) == ("adam", "residual")
    assert not any(
        [*ours, loss.augment_below, training.average_rampup, config.generator.squash_codes]
    )


def assert_one_step_trains(config):
    size, channels = config.data.resolution, config.data.channels
    pixels = np.random.default_rng(0).integers(0, 256, (2, size, size, channels), np.uint8)
    trainer = Trainer(config, wherewhat.open_dataset(pixels), World(torch.device("cpu")))
    before = trainer.setup.model["generator"].const.clone()
    terms = trainer.step()
    game = {"generator", "codes", "discriminator", "r1"}
    assert ({"reconstruction"} if config.method == "dials" else game) <= set(terms)
    assert all(term.isfinite() for term in terms.values())
    assert not torch.equal(before, trainer.setup.model["generator"].const)


@pytest.mark.parametrize("name", ["dsprites", "shapes3d"])
def test_small_paper_preset_takes_a_step(name):
    assert_one_step_trains(load_config(name, {"training.batch": 2}))


@pytest.mark.parametrize(("resolution", "channels"), [(16, 1), (28, 1), (48, 3), (256, 3)])
@pytest.mark.parametrize("name", ["quick", "quick-gan"])
def test_the_quick_presets_adapt(name, resolution, channels):
    changes = {"data.resolution": resolution, "data.channels": channels, "training.batch": 2}
    assert_one_step_trains(load_config(name, changes))


def code_rows(name, changes):
    return [str(row) for row in architecture_of(name, changes).rows if row.codes]


def test_one_setting_changes_j_or_the_kind_of_layer_everywhere():
    assert code_rows("celeba", {"generator.rectangles": 9}) == ["SC-9-5"] * 5
    assert code_rows("celeba", {"generator.code_layer": "adain"}) == ["AdaIN-5"] * 5
    assert code_rows("celeba", {"generator.code_layer": "softmax"}) == ["Softmax-5"] * 5
    assert code_rows("shapes3d", {"method": "infogan"}) == ["SC-3-2"] + ["SC-4-3"] * 3
    masked = code_rows("dsprites", {"generator.code_layer": "sc", "generator.rectangles": 3})
    assert masked == ["SC-3-1:128"] + ["SC-3-1"] * 8


def test_presets_prints_each_layer(cli):
    assert all(name in cli("presets").stdout for name in [*PAPER, "quick"])
    lines = [line.split() for line in cli("presets", "dsprites").stdout.splitlines()]
    assert ["Const:512", "512×4×4", "8,192"] in lines
    assert ["Conv-id-1:128", "128×4×4", f"{128 * 128 * 9 + 128:,}"] in lines


def architecture_of(name, changes=None):
    config = load_config(name, changes)
    return method_of(config).architecture(config)
