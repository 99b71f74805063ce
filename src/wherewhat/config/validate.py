"""Checking settings, and saying in one line what is wrong with them."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from wherewhat.config.schema import FORMAT_VERSION, Config
from wherewhat.config.shapes import architecture_of, critic_of
from wherewhat.errors import SettingsError, unknown_name


def setting_names(schema: type[BaseModel] = Config) -> Iterator[str]:
    """Every setting's dotted name."""
    for name, field in schema.model_fields.items():
        section = field.annotation
        if isinstance(section, type) and issubclass(section, BaseModel):
            yield from (f"{name}.{inner}" for inner in setting_names(section))
        else:
            yield name


def unknown_setting(name: str) -> SettingsError:
    """Suggests the right section for a known key, and otherwise the nearest spelling."""
    names = list(setting_names())
    key = name.rpartition(".")[2].lower()
    if same_key := [repr(known) for known in names if known.rpartition(".")[2] == key]:
        return SettingsError(f"Unknown setting {name!r}. Did you mean {' or '.join(same_key)}?")
    return unknown_name("setting", name, names)


def refuse_newer(settings: Mapping[str, Any]) -> None:
    version = settings.get("format_version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise SettingsError(
            f"These settings have format {version}, from a newer wherewhat; "
            f"this one reads up to {FORMAT_VERSION}. Upgrade wherewhat."
        )


def validate(settings: Mapping[str, Any]) -> Config:
    """The checked settings. Networks that could not be built are refused here too."""
    refuse_newer(settings)
    try:
        config = Config.model_validate(settings)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        raise _explain(problem) from None
    architecture_of(config)
    if not config.is_vae:
        critic_of(config, "discriminator")
    return config


def _explain(problem: Mapping[str, Any]) -> SettingsError:
    name = ".".join(str(part) for part in problem["loc"][:2])
    value = problem["input"]
    match problem["type"]:
        case "extra_forbidden":
            inner = f".{next(iter(value))}" if isinstance(value, dict) and value else ""
            return unknown_setting(name + inner)
        case "missing":
            return SettingsError(
                f'The setting {name} is missing. Add it, or build on a preset with base = "quick".'
            )
        case "value_error":
            return SettingsError(str(problem["ctx"]["error"]))
        case "literal_error":
            choices = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "")
            return unknown_name(name, str(value), choices.lower().split(", "))
    return SettingsError(f"{name} is {value!r}: {problem['msg'].replace('Input', 'it', 1)}.")
