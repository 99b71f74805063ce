"""A method from one file outside the package, and what the registry promises any method."""

import tomllib
from pathlib import Path

import httpx
import numpy as np
import pytest
import tiny
import torch
from torch import nn

import wherewhat
from examples.linear_autoencoder import Linear, LinearNetworks
from wherewhat import registry
from wherewhat.config.toml import load_config
from wherewhat.errors import ModelError, SettingsError
from wherewhat.methods import Phase, Setup
from wherewhat.registry import method_of
from wherewhat.training.folder import RunFolder

ROOT = Path(__file__).parents[2]
ADDRESS = "examples.linear_autoencoder:Linear"
QUIET = {"output.report": False, "evaluation.distance": "pixel", "training.batch": 6}


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


@pytest.fixture
def wide(tmp_path):
    """40 pictures of 32×24 px, whose halves each have one shade."""
    shades = np.random.default_rng(0).integers(40, 216, (40, 1, 2, 1), np.uint8)
    np.save(path := tmp_path / "wide.npy", shades.repeat(24, 1).repeat(16, 2).repeat(3, 3))
    return path


def train(data, out, method=ADDRESS, kimg=0.024, set=None, **options):
    options = {"resolution": (32, 24), "set": QUIET | (set or {})} | options
    return wherewhat.train(data, out, method=method, kimg=kimg, **options)


def test_the_example_works_with_every_command(cli, wide, run, tmp_path):
    assert len((ROOT / "examples/linear_autoencoder.py").read_text().splitlines()) < 60
    flags = ["train", wide, "--method", ADDRESS, "--resolution", "32x24"]
    for setting in ("linear.codes=2", "evaluation.distance=pixel", "output.report=false"):
        flags += ["--set", setting]
    assert "32×24 px" in cli(*flags, "--out", run, "--kimg", 3.2).stderr
    assert cli("train", wide, "--out", run, "--resume", "--kimg", 6.4).status == 0
    cli(*flags, "--out", tmp_path / "unbroken", "--kimg", 6.4)
    model = wherewhat.load(run)
    assert model.fingerprint == wherewhat.load(tmp_path / "unbroken").fingerprint
    assert (model.resolution, model.latent_dim) == ("32x24", 2)
    assert model.masks(torch.zeros(1, 2)).shape == (1, 2, 24, 32)
    with pytest.raises(ModelError, match="N×3×24×32"):
        model.encode(torch.zeros(1, 3, 32, 24))
    assert wherewhat.evaluate(run, metrics="tpl", distance="pixel", draws=2).scores["tpl"] > 0
    assert "linear" in wherewhat.report(run, distance="pixel").read_text(encoding="utf-8")
    ranking = wherewhat.rank([run, tmp_path / "unbroken"], distance="pixel", draws=2).ranking
    assert ranking[0].scores == ranking[1].scores
    with wherewhat.explore(run, port=0, browser=False, distance="pixel", wait=False) as explorer:
        survey = httpx.get(f"{explorer.url.rstrip('/')}/api/model", trust_env=False).json()
    assert survey["facts"] == ["linear", "2 codes", "32×24 px"]


def test_the_example_learns_two_shades_with_two_codes(wide, run):
    changes = {"linear.codes": 2, "training.average_kimg": 0, "training.learning_rate": 0.005}
    model = train(wide, run, kimg=4, set=changes)
    images = wherewhat.open_dataset(wide, "32x24").images(range(40))
    error = (model.generate(model.encode(images)) - images).square().mean()
    assert error < 0.3 * images.var()  # One code alone would leave about half.


def test_a_model_file_names_its_method_and_imports_nothing(wide, run, monkeypatch):
    fingerprint = train(wide, run).fingerprint
    assert b"linear_autoencoder" not in (run / "model.safetensors").read_bytes()
    registry._registered.clear()
    with pytest.raises(ModelError, match=r"'linear', which is not registered.*WHEREWHAT_METHODS"):
        wherewhat.load(run)
    config = run / "config.toml"
    config.write_text(config.read_text().replace('"linear"', f'"{ADDRESS}"'))
    with pytest.raises(SettingsError, match="Unknown method"):
        wherewhat.train(wide, run, resume=True)
    assert not registry._registered
    monkeypatch.setenv("WHEREWHAT_METHODS", ADDRESS)
    assert wherewhat.load(run).fingerprint == fingerprint


def test_each_method_keeps_to_its_own_settings(wide, run, caplog):
    train(wide, run, set={"loss.p_var": 2, "training.beta1": 0.5})
    assert "The method linear does not use loss.p_var, training.beta1." in caplog.messages
    written = tomllib.loads((run / "config.toml").read_text())
    assert written["linear"] == {"codes": 6}
    assert not {"loss", "generator", "vae", "width"} & written.keys()
    assert "linear" not in load_config("quick", {"linear.codes": 3}).model_dump()
    with pytest.raises(SettingsError, match=r"Did you mean .*'linear\.codes'"):
        train(wide, run, set={"codes": 3})
    with pytest.raises(SettingsError, match=r"linear\.codes = 6"):
        train(wide, run, set={"linear.codes": 3}, resume=True)


@pytest.mark.parametrize("method", ["ps-sc", "dials", "beta-vae"])
def test_the_other_methods_refuse_pictures_that_are_not_square(wide, run, method):
    with pytest.raises(SettingsError, match=r"square pictures, not 32x24.*--preset photos"):
        wherewhat.train(wide, run, method=method, resolution="32x24")
    assert (
        load_config("quick", {"method": method, "data.resolution": "64x64"}).data.resolution == 64
    )


class Finishing(Linear):
    def finish(self, networks, pictures, config):
        assert not hasattr(pictures, "factors")
        networks["recognizer"][1].bias.fill_(len(pictures))


def test_the_last_step_changes_the_model_and_not_the_run(wide, run, tmp_path):
    name = wherewhat.register_method(Finishing)
    returned = train(wide, run, name, holdout=0.25)
    for model in (returned, wherewhat.load(run)):
        assert model.networks["recognizer"][1].bias.tolist() == [30] * 6
    train(wide, run, name, kimg=0.048, holdout=0.25, resume=True)
    train(wide, tmp_path / "plain", kimg=0.048, holdout=0.25)
    found, plain = (RunFolder(out).read_checkpoint().tensors for out in (run, tmp_path / "plain"))
    torch.testing.assert_close(found, plain, rtol=0, atol=0)


@pytest.mark.parametrize("keeps", [True, False])
def test_names_outlive_a_resume_only_where_the_codes_do(wide, run, keeps, caplog):
    name = wherewhat.register_method(type("Own", (Finishing,), {"keeps_codes": keeps}))
    train(wide, run, name)
    wherewhat.name(run, {"left": 0})
    named = train(wide, run, name, resume=True)
    assert (named.code_names, list(run.glob("named-*"))) == ({"left": [0]}, [])
    assert bool(train(wide, run, name, kimg=0.048, resume=True).code_names) == keeps
    copies = [(m.fingerprint, m.code_names) for m in map(wherewhat.load, run.glob("named-*"))]
    assert copies == [(named.fingerprint, {"left": [0]})] * (not keeps)
    assert ("name or teach left again" in caplog.text) != keeps


class Counting(torch.optim.Optimizer):
    """Keeps a number and a list of tensors for each weight, and changes its groups."""

    def __init__(self, groups):
        super().__init__(groups, {"lr": 0.01})

    def step(self):
        for group in self.param_groups:
            group["lr"] *= 0.9
            for weight in group["params"]:
                state = self.state[weight]
                state["count"] = state.get("count", 0) + 1
                state["past"] = [*state.get("past", [])[-1:], weight.grad.clone()]
                weight.data -= group["lr"] * sum(state["past"]) / state["count"]


@pytest.mark.parametrize(
    "optimizer",
    [
        lambda groups: torch.optim.SGD(groups, 0.01, 0.9),
        torch.optim.NAdam,
        torch.optim.Adafactor,
        Counting,
    ],
)
def test_any_optimizer_resumes_exactly(wide, run, tmp_path, optimizer):
    class Other(Linear):
        def build(self, config, pictures, device):
            setup = super().build(config, pictures, device)
            groups = [{"params": network.parameters()} for network in setup.model.values()]
            (phase,) = setup.phases
            return Setup(
                setup.model, [Phase("all", phase.parameters, optimizer(groups), phase.loss)]
            )

    name = wherewhat.register_method(Other)
    train(wide, run, name)
    resumed = train(wide, run, name, kimg=0.048, resume=True)
    assert resumed.fingerprint == train(wide, tmp_path / "unbroken", name, kimg=0.048).fingerprint


def test_fine_tuning_takes_the_model_s_method(wide, run, tmp_path):
    start = train(wide, run, seed=1).networks.state_dict()
    tuned = wherewhat.train(wide, tmp_path / "tuned", init_from=run, seed=2, kimg=0.006)
    torch.testing.assert_close(tuned.networks.state_dict(), start, rtol=0, atol=0.003)


@pytest.mark.parametrize(("wants", "has"), [(True, True), (True, False), (False, True)])
def test_a_cpu_uses_bfloat16_if_it_has_it_and_the_method_asks(monkeypatch, wants, has):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has})
    name = wherewhat.register_method(type("Own", (Linear,), {"bfloat16_on_cpu": lambda *_: wants}))
    config = load_config(Linear.preset, {"method": name})
    assert method_of(config).uses_bfloat16(config, tiny.CPU) == (wants and has)


class Clashing(LinearNetworks):
    kind: str = "vae"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("no_such_module:spec", "Cannot import"),
        ("examples.linear_autoencoder:absent", "Cannot import"),
        (nn.Linear, "is not a method"),
        (Linear.__base__, "must define name, architecture_type, architecture, build"),
        (type("Own", (Linear,), {"name": "dials"}), "cannot be called"),
        (type("Own", (Linear,), {"architecture_type": Clashing}), "a kind of its own"),
    ],
)
def test_what_is_no_method_is_refused(spec, message):
    with pytest.raises(SettingsError, match=message):
        wherewhat.register_method(spec)


def test_a_sweep_s_workers_find_the_method(wide, tmp_path, caplog):
    (tmp_path / "sweep.toml").write_text(
        f'''
        data = "wide.npy"
        evaluate = {{ metrics = ["tpl"], distance = "pixel", points = 3, draws = 1 }}
        [set]
        method = "{ADDRESS}"
        data.resolution = "32x24"
        training.kimg = 0.064
        linear.codes = 2
        dials.kl_weight = 1
        '''
    )
    (row,) = wherewhat.sweep(tmp_path / "sweep.toml", tmp_path / "out", workers=1).runs
    assert (row["name"], row["status"]) == ("linear_seed=0", "done")
    assert wherewhat.load(row["model"]).generate(torch.zeros(1, 2)).shape == (1, 3, 24, 32)
    assert "No method of this sweep uses dials.kl_weight." in caplog.messages


def test_several_processes_find_the_method(wide, run, tmp_path):
    shared = train(wide, run, devices=2, device="cpu").networks.state_dict()
    alone = train(wide, tmp_path / "alone").networks.state_dict()
    torch.testing.assert_close(shared, alone, rtol=0, atol=1e-4)
