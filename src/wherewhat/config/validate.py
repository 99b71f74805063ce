"""Checking settings, and saying in one line what is wrong with them."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, SerializeAsAny, ValidationError

from wherewhat.config.schema import DEFAULT_METHOD, FORMAT_VERSION, Config
from wherewhat.errors import SettingsError, unknown_name
from wherewhat.registry import method_named, methods
from wherewhat.sizes import height_width


@cache
def keys_in(schema: type[BaseModel]) -> dict[str, str]:
    """By each dotted name of a schema's settings, the key that files store it under."""
    keys: dict[str, str] = {}
    for name, field in schema.model_fields.items():
        section, key = field.annotation, field.alias or name
        if isinstance(section, type) and issubclass(section, BaseModel):
            keys |= {f"{name}.{inner}": f"{name}.{own}" for inner, own in keys_in(section).items()}
        else:
            keys |= {name: key, key: key}
    return keys


def setting_names() -> dict[str, str]:
    """`keys_in` for every registered method."""
    schemas = (method.settings for method in methods().values())
    return {name: key for schema in schemas for name, key in keys_in(schema).items()}


def unused_settings(config: Config, names: Iterable[str]) -> list[str]:
    """Those of the names that make no difference to this run."""
    own, ignored = keys_in(type(config)), config.spec.ignored(config)
    if not config.evaluation.every_kimg:
        ignored += ("evaluation.metrics", "evaluation.embedding")
    if not config.training.average_kimg:
        ignored += ("training.average_rampup",)
    return [name for name in names if name not in own or own[name].startswith(ignored)]


def unknown_setting(name: str) -> SettingsError:
    """Suggests the right section for a known key, and otherwise the nearest spelling."""
    names = setting_names()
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
    method = method_named(settings.get("method", DEFAULT_METHOD))
    try:
        config = method.settings.model_validate(settings)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        raise _explain(problem) from None
    method.check_size(*height_width(config.data.resolution))
    method.check(config)
    return config


def _validated(settings: Any) -> Any:
    return validate(settings) if isinstance(settings, Mapping) else settings


# A field of another model that holds any method's settings, whole.
AnyConfig = Annotated[SerializeAsAny[Config], BeforeValidator(_validated)]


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
