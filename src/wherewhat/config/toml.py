"""Presets and config files, and changes to single settings."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import tomli_w
from pydantic import BeforeValidator, SerializeAsAny

from wherewhat.config.validate import (
    odd_character,
    refuse_newer,
    setting_names,
    unknown_setting,
    validate,
)
from wherewhat.data.text import open_text
from wherewhat.errors import SettingsError, require_known, unknown_name
from wherewhat.files import PathLike
from wherewhat.methods.settings import DEFAULT_METHOD, Config, Preset
from wherewhat.migration import upgrade_settings
from wherewhat.registry import method_named

DEFAULT_PRESET = "quick"
MAX_FILE_BYTES = 1_000_000
WINDOWS_PATHS = r"Put a path with backslashes in single quotes, as in 'C:\photos'."

_PRESETS = Path(__file__).with_name("presets")
_CURLY_QUOTES = "[\u2018-\u201f]"
_LONGEST_LINE = 100
_LENGTHS = ("training.kimg", "training.minutes")
_LISTS = (".widths", "evaluation.metrics")
_TEXTS = (
    "description",
    "data.background",
    "data.use_channels",
    "data.value_range",
    "training.init_from",
)


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def default_preset(method: str | None) -> Preset:
    return DEFAULT_PRESET if method is None else method_named(method).preset


def load_config(preset: Preset, changes: Mapping[str, Any] | None = None) -> Config:
    """A preset's name, a TOML file or the settings themselves, with `changes` by dotted name."""
    settings = _stored(preset) if isinstance(preset, Mapping) else read_preset(preset)
    return validate(_apply(settings, changes or {}))


def _loaded(settings: Any) -> Any:
    return load_config(settings) if isinstance(settings, Mapping) else settings


# A field of another model that holds any method's settings, whole.
AnyConfig = Annotated[SerializeAsAny[Config], BeforeValidator(_loaded)]


def change_config(config: Config, changes: Mapping[str, Any]) -> Config:
    return load_config(config.model_dump(), changes)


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
        if name.endswith(_LISTS):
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
    """Read a TOML file as editors save it, in any usual encoding."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SettingsError(f"{path} is over {MAX_FILE_BYTES:,} bytes: it is no settings file.")
    with path.open("rb") as file, open_text(file, str(path)) as lines:
        text = lines.read()
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        cause = _syntax_cause(text, str(error))
        raise SettingsError(f"{path} is not valid TOML: {error}.{cause}") from None


def _syntax_cause(text: str, error: str) -> str:
    """The line that the parser stopped in, and what is likely to be wrong there."""
    lines = text.split("\n")
    place = re.search(r"line (\d+), column (\d+)", error)
    line = lines[int(place[1]) - 1 if place else -1]
    rest = line[int(place[2]) - 1 :] if place else ""
    # The parser only reaches the end of a line if a string was not closed, as by a curly quote.
    suspect = re.split("[ #]", rest)[0] if rest else "".join(re.findall(_CURLY_QUOTES, line))
    shown = f" The line is {line.strip(' ')[:_LONGEST_LINE]!r}." if line else ""
    return shown + (f" {WINDOWS_PATHS}" if "\\" in line else odd_character(suspect))


def read_preset(preset: PathLike) -> dict[str, Any]:
    path = Path(preset)
    if str(preset) in preset_names():
        path = _PRESETS / f"{preset}.toml"
    elif not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise SettingsError(f"There is no settings file {path}.")
        raise unknown_name("preset", str(preset), preset_names())
    settings = _stored(read_toml(path))
    base = settings.pop("base", None)
    if base is None:
        return settings
    require_known("base preset", base, preset_names())
    return _apply(read_preset(base), settings)


def _stored(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings that any release may have written, by today's dotted names."""
    refuse_newer(settings)
    return upgrade_settings(flatten(settings))


def _apply(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    flat, changes = flatten(settings), flatten(changes)
    # An unregistered method's settings are unknown too; the method is the cause.
    method_named(changes.get("method") or flat.get("method") or DEFAULT_METHOD)
    keys = set(setting_names())
    if unknown := [name for name in flat | changes if name not in keys]:
        raise unknown_setting(unknown[0])
    if any(changes.get(name) is not None for name in _LENGTHS):
        flat |= dict.fromkeys(_LENGTHS)
    return {name: _plain(value) for name, value in (flat | changes).items() if value is not None}


def _plain(value: Any) -> Any:
    """A NumPy number, a tuple or a path as the type that TOML has for it."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, tuple):
        return list(value)
    return str(value) if isinstance(value, Path) else value
