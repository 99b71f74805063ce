"""A user's own methods, metrics and models, each named by an address: package.module:name."""

import os
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wherewhat.errors import SettingsError, WherewhatError


def imported(address: str, kind: str, failure: type[WherewhatError] = SettingsError) -> Any:
    # An installed command, unlike `python`, does not look for modules in the current folder.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        return pkgutil.resolve_name(address)
    except (ImportError, AttributeError, ValueError) as error:
        raise failure(
            f"Cannot import the {kind} {address} ({error}). Write it as package.module:name, "
            "and install the module or run from its folder."
        ) from error


def listed_in(variable: str) -> list[str]:
    """The addresses in an environment variable, which commas separate."""
    return list(filter(None, map(str.strip, os.environ.get(variable, "").split(","))))


def address_of(spec: Any, module: str, description: str) -> str:
    """The address of an object, or else of its class, at the top level of that module."""
    entries = vars(sys.modules[module]).items()
    found = [key for wanted in (spec, type(spec)) for key, value in entries if value is wanted]
    if module == "__main__" or not found:
        raise SettingsError(
            f"Other processes cannot import {description}. "
            "Define it at the top level of a module, and import it from there."
        )
    return f"{module}:{found[0]}"


def environment_for(variable: str, addresses: Sequence[str]) -> dict[str, str]:
    """The variables by which another process of the same command finds these addresses."""
    if not addresses:
        return {}
    listed = dict.fromkeys([*listed_in(variable), *addresses])
    return {variable: ",".join(listed), "PYTHONPATH": os.pathsep.join(sys.path)}
