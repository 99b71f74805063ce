import re
from pathlib import Path

import pytest

from wherewhat.config.toml import load_config, parse_assignments, preset_names, to_toml
from wherewhat.config.validate import keys_in
from wherewhat.errors import SettingsError
from wherewhat.registry import BUILT_IN, method_named

OWN = 'base = "quick"\ndescription = "café"\n[training]\nkimg = 7\n[loss]\np_var = 0.5\n'


@pytest.mark.parametrize("name", preset_names())
def test_a_written_config_reads_back(name, tmp_path):
    config = load_config(name)
    (tmp_path / "c.toml").write_text(to_toml(config), encoding="utf-8")
    assert load_config(tmp_path / "c.toml") == config


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_builds_on_a_preset_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "own.toml").write_bytes(OWN.replace("\n", newline).encode(encoding))
    config = load_config(tmp_path / "own.toml")
    assert (config.description, config.loss.p_var) == ("café", 0.5)
    assert (config.training.kimg, config.training.minutes) == (7, None)
    assert config.generator == load_config("quick").generator


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('base = "quick"\n[los]\np_var = 1', "Did you mean 'loss.p_var'"),
        ('base = "quick"\nloss = 3', "Unknown setting 'loss'"),
        ('base = "quick"\n[loss]\np_var = "big"', "loss.p_var is 'big'"),
        ('base = "quick"\n[loss]\np_var = true', "loss.p_var is True"),
        ('base = "quik"', "Did you mean 'quick'"),
        ("seed = 1", "is missing"),
        ("seed = = 1", "line 1"),
        ("format_version = 2\nfuture = 1", "newer wherewhat"),
        ("#" * 1_000_001, "no settings file"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_file_is_explained(tmp_path, text, message):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(SettingsError, match=message):
        load_config(tmp_path / "own.toml")


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ("Const:8 Cnov-up-3 AdaIN-1", "Did you mean 'Conv'"),
        ("Const:8 Conv-up-3 SC-2", "SC-J-N"),
        ("Const:8 Conv-up-3 SC-0-1", "from 1 to"),
        ("Const:8 Conv-up-3", "takes codes"),
        ("Conv-up-3 AdaIN-1", "start with its one Const"),
        ("Const:8 Conv-up-2 AdaIN-1", "16 px, not 32"),
        ("Const:8 Conv-down-3 AdaIN-1 Conv-up-6", "would work at a size of 0.5"),
    ],
)
def test_wrong_layers_are_explained(layers, message):
    with pytest.raises(SettingsError, match=message):
        load_config("quick", {"generator.layers": [layers], "generator.repeat_line": None})


def test_assignments_are_read_as_people_type_them():
    typed = ["loss.p_var=1e-1", "data.mirror=True", "method=gan", "recognizer.widths=8, 16,32"]
    typed += ["data.background=#000000", "data.recipe=none", "runtime.micro_batch=none"]
    config = load_config("quick", parse_assignments([*typed, "dials.price=.05"]))
    assert config.dials.kl_weight == 0.05
    assert (config.loss.p_var, config.data.mirror, config.method) == (0.1, True, "gan")
    assert (config.recognizer.widths, config.data.background) == ([8, 16, 32], "#000000")
    with pytest.raises(SettingsError, match="KEY=VALUE"):
        parse_assignments(["loss.p_var"])


def test_the_manual_lists_every_setting():
    pages = (Path(__file__).parents[2] / "docs").glob("*.md")
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    settings = {name for method in BUILT_IN for name in keys_in(method_named(method).settings)}
    assert settings - set(re.findall(r"`([\w.]+)`", text)) == set()
