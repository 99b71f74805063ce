import re
from pathlib import Path

import pytest

from wherewhat.config.toml import load_config, parse_assignments, preset_names, to_toml
from wherewhat.config.validate import keys_in
from wherewhat.errors import SettingsError
from wherewhat.registry import BUILT_IN, method_named

OWN = 'base = "quick-gan"\ndescription = "café"\n[training]\nkimg = 7\n[loss]\np_var = 0.5\n'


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
    assert config.generator == load_config("quick-gan").generator


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('base = "quick"\n[los]\np_var = 1', "Did you mean 'loss.p_var'"),
        ('base = "quick"\nloss = 3', "Unknown setting 'loss'"),
        ('base = "quick-gan"\n[loss]\np_var = "big"', "loss.p_var is 'big'"),
        ('base = "quick-gan"\n[loss]\np_var = true', "loss.p_var is True"),
        ('base = "quik"', "Did you mean 'quick'"),
        ("seed = 1", "is missing"),
        ("seed = = 1", "line 1"),
        ("format_version = 99\nfuture = 1", "newer wherewhat"),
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
    config = load_config("quick", parse_assignments([*typed, "loss.q_noise=.05"]))
    assert config.loss.q_noise == 0.05
    assert (config.loss.p_var, config.data.mirror, config.method) == (0.1, True, "gan")
    assert (config.recognizer.widths, config.data.background) == ([8, 16, 32], "#000000")
    with pytest.raises(SettingsError, match="KEY=VALUE"):
        parse_assignments(["loss.p_var"])


@pytest.mark.parametrize(
    ("preset", "typed", "message"),
    [
        ("quick", "width=17", "width is 17: it should be less than or equal to 16, or be 'auto'."),
        ("quick", "dials.starts=0", "dials.starts is 0: it should be greater than or equal to 1"),
        ("quick", "dials.starts=2.5", "dials.starts is 2.5: it should be a valid integer, or be"),
        ("quick", "dials.starts=atuo", "'atuo': it should be a valid integer, or be 'auto'."),
        ("photos", "photos.codes=513", "photos.codes is 513: it should be less than or equal to"),
        ("quick", "data.key=1.5", "it should be a valid string, or be a valid integer."),
        ("quick", "data.where=[1]", "data.where holds 1: it should be a valid string."),
        ("quick", "recognizer.widths=8,0", "recognizer.widths holds 0: it should be greater"),
        ("quick", "generator.turn=maybe", "Known: auto, true, false."),
        ("quick", "training.kimg=1\u202f000", "U+202F (narrow no-break space)"),
        ("quick", "loss.r1_gamma=1e\u22123", "U+2212 (minus sign)"),
        ("photos", "photos.feature_weight=1", "photos.feature_weight was removed"),
        ("quick", "dials.price=0.1", "dials.price is now called dials.kl_weight."),
    ],
)
def test_a_wrong_value_is_explained(preset, typed, message):
    with pytest.raises(SettingsError, match=re.escape(message)):
        load_config(preset, parse_assignments([typed]))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("seed =\u00a01", "U+00A0 (no-break space)"),
        ("seed\u00a0= 1", "U+00A0 (no-break space)"),
        ("\u3000seed = 1", "U+3000 (ideographic space)"),
        ("seed = 1\u200b", "U+200B (zero width space)"),
        ("seed \uff1d 1", "U+FF1D (fullwidth equals sign)"),
        ("loss.p_var = 1e\u20133", "U+2013 (en dash)"),
        ("method = \u201cgan\u201d", "U+201C (left double quotation mark)"),
        ('method = "gan\u201d', "U+201D (right double quotation mark)"),
        ("loss.p_var = 0,5  # \u00bd", "The line is 'loss.p_var = 0,5  # \u00bd'."),
    ],
    ids=ascii,
)
@pytest.mark.parametrize("end", ["", "\n"])
def test_a_pasted_character_is_named(tmp_path, line, cause, end):
    (tmp_path / "own.toml").write_text(f'base = "quick"\n{line}{end}', encoding="utf-8-sig")
    with pytest.raises(SettingsError, match=re.escape(cause)) as caught:
        load_config(tmp_path / "own.toml")
    assert ("U+" in str(caught.value)) == ("U+" in cause)


def test_each_family_has_only_its_own_sections():
    presets = ("vae-paper", "quick-gan", "quick")
    vae, gan, dials = (load_config(name).model_dump().keys() for name in presets)
    assert (vae - gan, gan - dials, dials - gan) == ({"vae"}, {"autoencoder"}, {"dials"})
    assert "generator" not in vae
    assert "p_var" not in load_config("quick").loss.model_dump()
    assert "paint" not in load_config("quick-gan").generator.model_dump()


def test_the_manual_lists_every_setting():
    pages = (Path(__file__).parents[2] / "docs").glob("*.md")
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    settings = {name for method in BUILT_IN for name in keys_in(method_named(method).settings)}
    assert settings - set(re.findall(r"`([\w.]+)`", text)) == set()
