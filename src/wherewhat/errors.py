"""The errors a user can cause. Each message names the cause and the cure in a line or two."""

import difflib
import importlib
from collections.abc import Collection, Iterable
from types import ModuleType


class WherewhatError(Exception):
    """A problem the user can fix. The command prints it without a traceback and exits with 2."""


class SettingsError(WherewhatError, ValueError):
    """A setting or argument is unknown, out of range, or at odds with another."""


class OutputExistsError(SettingsError):
    """A file is in the way, which --force would replace."""


class DataError(WherewhatError, ValueError):
    """Pictures, labels or codes cannot be used as they are."""


class ModelError(WherewhatError, ValueError):
    """A model cannot be read, or cannot do what was asked of it."""


class MissingDependencyError(WherewhatError):
    """An optional package or a pretrained network's weights are not available."""


class TrainingError(WherewhatError):
    """A run cannot start or go on."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> SettingsError:
    """The error for a name outside `known`: it suggests the nearest and lists a short set."""
    choices = list(known)
    message = f"Unknown {kind} {name!r}."
    listed = len(choices) <= 20
    spelt = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(name.lower(), list(spelt), n=1, cutoff=0.5 * listed):
        message += f" Did you mean {spelt[nearest[0]]!r}?"
    if listed:
        message += f" Known: {', '.join(choices) or 'none'}."
    return SettingsError(message)


def require_known(kind: str, name: object, known: Collection[str]) -> None:
    if name not in known:
        raise unknown_name(kind, str(name), known)


def require_count(name: str, value: object, least: int, most: int) -> None:
    whole = hasattr(value, "__index__") and not isinstance(value, bool)
    if not (whole and least <= value <= most):  # type: ignore[operator]
        raise SettingsError(
            f"{name} must be a whole number from {least} to {most:,}, not {value!r}."
        )


def require_batch_size(batch_size: object) -> None:
    if batch_size is not None:
        require_count("batch_size", batch_size, 1, 1_000_000)


def require_seed(seed: object) -> None:
    require_count("seed", seed, 0, 2**63 - 1)


def printable(text: str) -> str:
    """Escapes control characters, and the bytes of a file name that are not text."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional module, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingDependencyError(
            f"{purpose} needs the {extra!r} extra ({error}). "
            f'Install it from the checkout with: pip install ".[{extra}]"'
        ) from error
