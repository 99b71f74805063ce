"""A user's own methods, metrics and models, each named by an address: package.module:name."""

import ast
import inspect
import os
import pkgutil
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wherewhat.errors import SettingsError, WherewhatError

# Two letters at least, so that a Windows drive is no module.
FACTORY = re.compile(r"(\w\w+(?:\.\w+)*:\w+)(\(.*\))?", re.DOTALL)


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


def called(call: str, kind: str, failure: type[WherewhatError] = SettingsError) -> Any:
    """The result of "module:function", or of "module:function(3, key='text')" with literals."""
    address, bracket, rest = call.partition("(")
    function = imported(address, kind, failure)
    if not callable(function):
        raise failure(f"{address} is not a function. Name one that returns a {kind}.")
    try:
        written: Any = ast.parse(f"f({rest if bracket else ')'}", mode="eval").body
        values = [ast.literal_eval(value) for value in written.args]
        named = {keyword.arg: ast.literal_eval(keyword.value) for keyword in written.keywords}
    except (SyntaxError, ValueError, AttributeError):
        raise failure(
            f"Cannot read the arguments in {call}. Write numbers and quoted text, "
            f"""as in '{address}("weights.pt", codes=10)'."""
        ) from None
    try:
        inspect.signature(function).bind(*values, **named)
    except TypeError as error:
        raise failure(f"{address} cannot be called so: {error}.") from None
    return function(*values, **named)


def listed_in(variable: str) -> list[str]:
    """The addresses in an environment variable, which commas separate."""
    return os.environ.get(variable, "").replace(",", " ").split()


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
