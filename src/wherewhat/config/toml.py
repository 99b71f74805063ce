"""Presets and config files, and changes to single settings."""

import codecs
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from wherewhat.config.schema import GAN_METHODS, Config
from wherewhat.config.validate import refuse_newer, setting_names, unknown_setting, validate
from wherewhat.errors import SettingsError, unknown_name
from wherewhat.files import PathLike

MAX_FILE_BYTES = 1_000_000

_PRESETS = Path(__file__).with_name("presets")
_LENGTHS = ("training.kimg", "training.minutes")
_LISTS = ("discriminator.widths", "recognizer.widths", "vae.widths", "evaluation.metrics")
_TEXTS = ("description", "data.background", "data.value_range", "training.init_from")


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def default_preset(method: object) -> str:
    return "quick-gan" if method in GAN_METHODS else "quick"


def load_config(preset: PathLike, changes: Mapping[str, Any] | None = None) -> Config:
    """A preset by name, or a TOML file, with `changes` by dotted name."""
    return validate(_apply(_read_preset(preset), changes or {}))


def change_config(config: Config, changes: Mapping[str, Any]) -> Config:
    return validate(_apply(config.model_dump(), changes))


def to_toml(config: Config) -> str:
    return tomli_w.dumps(config.model_dump(exclude_none=True))


def flatten(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Nested sections as dotted names."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        if isinstance(value, Mapping):
            flat |= {f"{name}.{inner}": leaf for inner, leaf in flatten(value).items()}
        else:
            flat[name] = value
    return flat


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Read KEY=VALUE words. A value is TOML, or else text; "none" clears a setting."""
    changes: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise SettingsError(f"--set takes KEY=VALUE, as in loss.p_var=0.5, not {assignment!r}.")
        if name in _LISTS:
            changes[name] = [_parse_value(item.strip()) for item in text.strip("[]").split(",")]
        elif text.lower() == "none" and name != "data.recipe":
            changes[name] = None
        else:
            changes[name] = text if name in _TEXTS else _parse_value(text)
    return changes


def _parse_value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        if re.fullmatch(r"\.[0-9]+", text):
            return float(text)
        return {"true": True, "false": False}.get(text.lower(), text)


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file as editors save it, with or without a byte-order mark."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SettingsError(f"{path} is over {MAX_FILE_BYTES:,} bytes: it is no settings file.")
    raw = path.read_bytes()
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    try:
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.") from None


def _read_preset(preset: PathLike) -> dict[str, Any]:
    path = Path(preset)
    if str(preset) in preset_names():
        path = _PRESETS / f"{preset}.toml"
    elif not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise SettingsError(f"There is no settings file {path}.")
        raise unknown_name("preset", str(preset), preset_names())
    settings = read_toml(path)
    refuse_newer(settings)
    base = settings.pop("base", None)
    if base is None:
        return settings
    if base not in preset_names():
        raise unknown_name("base preset", str(base), preset_names())
    return _apply(_read_preset(base), settings)


def _apply(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    flat, changes = flatten(settings), flatten(changes)
    known = set(setting_names())
    if unknown := [name for name in flat | changes if name not in known]:
        raise unknown_setting(unknown[0])
    if any(changes.get(name) is not None for name in _LENGTHS):
        flat |= dict.fromkeys(_LENGTHS)
    nested: dict[str, Any] = {}
    for name, value in (flat | changes).items():
        section, _, key = name.rpartition(".")
        if value is not None:
            (nested.setdefault(section, {}) if section else nested)[key] = _plain(value)
    return nested


def _plain(value: Any) -> Any:
    """A NumPy number, a tuple or a path as the type that TOML has for it."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, tuple):
        return list(value)
    return str(value) if isinstance(value, Path) else value
