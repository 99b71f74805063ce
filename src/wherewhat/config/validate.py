"""Checking settings, and saying in one line what is wrong with them."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError

from wherewhat.errors import SettingsError, unknown_name
from wherewhat.methods.settings import DEFAULT_METHOD, Config
from wherewhat.migration import REMOVED_SETTINGS, RENAMED_SETTINGS, SETTINGS_FORMAT
from wherewhat.registry import method_named, method_of, methods
from wherewhat.sizes import height_width


@cache
def keys_in(schema: type[BaseModel]) -> tuple[str, ...]:
    """The dotted names of a schema's settings."""
    keys: list[str] = []
    for name, field in schema.model_fields.items():
        section = field.annotation
        if isinstance(section, type) and issubclass(section, BaseModel):
            keys += [f"{name}.{inner}" for inner in keys_in(section)]
        else:
            keys.append(name)
    return tuple(keys)


def setting_names() -> list[str]:
    """The settings of all registered methods."""
    schemas = (method.settings for method in methods().values())
    return list(dict.fromkeys(name for schema in schemas for name in keys_in(schema)))


def unused_settings(config: Config, names: Iterable[str]) -> list[str]:
    """Those of the names that make no difference to this run."""
    own, ignored = keys_in(type(config)), method_of(config).ignored(config)
    if not config.evaluation.every_kimg:
        ignored += ("evaluation.metrics", "evaluation.embedding")
    if not config.training.average_kimg:
        ignored += ("training.average_rampup",)
    return [name for name in names if name not in own or name.startswith(ignored)]


def differing_settings(before: Config, now: Config) -> dict[str, tuple[Any, Any]]:
    """Both values of each setting that differs, unless it makes a difference to neither run."""
    old = {name: before.value(name) for name in keys_in(type(before))}
    new = {name: now.value(name) for name in keys_in(type(now))}
    names = [name for name in new if new[name] != old.get(name)]
    idle = set(unused_settings(before, names)) & set(unused_settings(now, names))
    return {name: (old.get(name), new[name]) for name in names if name not in idle}


def unknown_setting(name: str) -> SettingsError:
    """Suggests the right section for a known key, and otherwise the nearest spelling."""
    if name in RENAMED_SETTINGS:
        return SettingsError(f"The setting {name} is now called {RENAMED_SETTINGS[name]}.")
    if name in REMOVED_SETTINGS:
        return SettingsError(f"The setting {name} was removed in wherewhat 0.2.0. Leave it out.")
    names = setting_names()
    key = name.rpartition(".")[2].lower()
    if same_key := [repr(known) for known in names if known.rpartition(".")[2] == key]:
        return SettingsError(f"Unknown setting {name!r}. Did you mean {' or '.join(same_key)}?")
    return unknown_name("setting", name, names)


def refuse_newer(settings: Mapping[str, Any], newest: int = SETTINGS_FORMAT) -> None:
    version = settings.get("format_version", newest)
    if isinstance(version, int) and version > newest:
        raise SettingsError(
            f"These settings have format {version}, from a newer wherewhat; "
            f"this one reads up to {newest}. Upgrade wherewhat."
        )


def validate(settings: Mapping[str, Any]) -> Config:
    """From dotted names, less those of other methods. Networks that cannot be built are refused."""
    refuse_newer(settings)
    method = method_named(settings.get("method", DEFAULT_METHOD))
    nested: dict[str, Any] = {}
    for name in filter(settings.__contains__, keys_in(method.settings)):
        *sections, key = name.split(".")
        table = nested
        for section in sections:
            table = table.setdefault(section, {})
        table[key] = settings[name]
    try:
        config = method.settings.model_validate(nested)
    except ValidationError as error:
        raise _explain(error.errors(), keys_in(method.settings)) from None
    method.check_size(*height_width(config.data.resolution))
    method.check(config)
    return config


def odd_character(text: str) -> str:
    """A sentence on the first typographic space, quote or sign in the text, or "" for none."""
    for character in text:
        is_plain = character.isascii() and (character.isprintable() or character == "\t")
        if not (is_plain or character.isalpha()):
            name = unicodedata.name(character, "control character").lower()
            return (
                f" It holds the character U+{ord(character):04X} ({name}), as pasted text often "
                "does. Type it again with plain spaces, quotes and signs."
            )
    return ""


def _explain(problems: Sequence[Mapping[str, Any]], keys: Collection[str]) -> SettingsError:
    first = problems[0]
    name, value = _setting_at(first["loc"], keys), first["input"]
    if first["type"] == "missing":
        return SettingsError(
            f'The setting {name} is missing. Add it, or build on a preset with base = "quick".'
        )
    # A setting that takes several types has a problem for each of them.
    own = [problem for problem in problems if _setting_at(problem["loc"], keys) == name]
    for problem in own:
        if problem["type"] == "value_error":
            return SettingsError(str(problem["ctx"]["error"]))
    if all(problem["type"] == "literal_error" for problem in own):
        choices = first["ctx"]["expected"].replace(" or ", ", ").replace("'", "")
        return unknown_name(name, str(value), choices.lower().split(", "))
    items = [problem for problem in own if isinstance(problem["loc"][-1], int)]
    if items:
        value, own = items[0]["input"], items[:1]
    own.sort(key=lambda problem: problem["type"] == "literal_error")
    wanted = dict.fromkeys(re.sub(r"^\w+ should ", "", problem["msg"]) for problem in own)
    odd = odd_character(value) if isinstance(value, str) else ""
    verb = "holds" if items else "is"
    return SettingsError(f"{name} {verb} {value!r}: it should {', or '.join(wanted)}.{odd}")


def _setting_at(location: Sequence[Any], keys: Collection[str]) -> str:
    """Pydantic's location goes on past the setting, into a union's member or a list's item."""
    name = ".".join(map(str, location))
    return next((key for key in keys if f"{name}.".startswith(f"{key}.")), name)
