"""The training methods, by name: those that ship, and those that a user registers.

Settings and model files only name a method, and find it here. Built-in methods are listed by
address and imported when asked for, so the packages below `methods` can look them up.
"""

import os
import pkgutil
import re
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from wherewhat.errors import SettingsError, unknown_name

if TYPE_CHECKING:
    from wherewhat.methods.base import Method
    from wherewhat.nets.architecture import Architecture

BUILT_IN = {
    "ps-sc": "wherewhat.methods.gan.method:PsSc",
    "infogan": "wherewhat.methods.gan.method:InfoGan",
    "gan": "wherewhat.methods.gan.method:PlainGan",
    "dials": "wherewhat.methods.dials.method:DialMethod",
    "beta-vae": "wherewhat.methods.vae.method:BetaVae",
    "factor-vae": "wherewhat.methods.vae.method:FactorVae",
    "beta-tcvae": "wherewhat.methods.vae.method:BetaTcVae",
    "dip-vae-i": "wherewhat.methods.vae.method:DipVaeI",
    "dip-vae-ii": "wherewhat.methods.vae.method:DipVaeII",
    "annealed-vae": "wherewhat.methods.vae.method:AnnealedVae",
}
VARIABLE = "WHEREWHAT_METHODS"
HOW_TO_REGISTER = f"Set {VARIABLE}=package.module:spec, or call wherewhat.register_method."

_registered: dict[str, "Method"] = {}


def register_method(spec: "Method | type[Method] | str") -> str:
    """Make a method of your own known to this process, and return its name.

    `spec` is a subclass of `wherewhat.methods.Method`, an instance, or "package.module:spec".
    """
    method = _checked(_imported(spec) if isinstance(spec, str) else spec)
    _registered[method.name] = method
    return method.name


def resolve_method(name: Any) -> Any:
    """The name of the method that a user typed. One given by its address is registered first."""
    return register_method(name) if isinstance(name, str) and ":" in name else name


def methods() -> dict[str, "Method"]:
    for address in filter(None, map(str.strip, os.environ.get(VARIABLE, "").split(","))):
        _register_once(address)
    return {name: _built_in(name) for name in BUILT_IN} | _registered


def method_named(name: Any) -> "Method":
    known = methods()
    if not isinstance(name, str) or name not in known:
        raise SettingsError(
            f"{unknown_name('method', str(name), known)} "
            "Name one of your own as --method package.module:spec."
        )
    return known[name]


def architecture_for(fields: Mapping[str, Any]) -> "type[Architecture] | None":
    """The class that reads a model file's description, if a registered method has it."""
    classes = (method.architecture_type for method in methods().values())
    return next((found for found in classes if found.describes(fields)), None)


class Whereabouts(NamedTuple):
    """How another process of the same command imports a user's method."""

    address: str
    search_path: list[str]

    def register(self) -> None:
        sys.path += [folder for folder in self.search_path if folder not in sys.path]
        register_method(self.address)

    def variables(self) -> dict[str, str]:
        return {VARIABLE: self.address, "PYTHONPATH": os.pathsep.join(self.search_path)}


def whereabouts(name: str) -> Whereabouts | None:
    """None for a built-in method."""
    if name in BUILT_IN:
        return None
    method = method_named(name)
    home = type(method).__module__
    entries = vars(sys.modules[home]).items()
    # An instance first: it may have been given arguments.
    found = [key for wanted in (method, type(method)) for key, value in entries if value is wanted]
    if home == "__main__" or not found:
        raise SettingsError(
            f"Other processes cannot import the method {name}. "
            "Define it at the top level of a module, and import it from there."
        )
    return Whereabouts(f"{home}:{found[0]}", list(sys.path))


@cache
def _built_in(name: str) -> "Method":
    return pkgutil.resolve_name(BUILT_IN[name])()


@cache
def _register_once(address: str) -> None:
    register_method(address)


def _imported(address: str) -> Any:
    # An installed command, unlike `python`, does not look for modules in the current folder.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        return pkgutil.resolve_name(address)
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingsError(
            f"Cannot import the method {address} ({error}). Write it as package.module:spec, "
            "and install the module or run from its folder."
        ) from error


def _checked(spec: Any) -> "Method":
    base = pkgutil.resolve_name("wherewhat.methods:Method")
    if not issubclass(spec if isinstance(spec, type) else type(spec), base):
        raise SettingsError(f"{spec!r} is not a method. Subclass wherewhat.methods.Method.")
    lacking = [name for name in ("name", "architecture_type") if not hasattr(spec, name)]
    if lacking := lacking + sorted(spec.__abstractmethods__):
        raise SettingsError(f"The method {spec!r} must define {', '.join(lacking)}.")
    method = spec() if isinstance(spec, type) else spec
    if method.name in BUILT_IN or not re.fullmatch(r"[\w.+-]+", method.name):
        raise SettingsError(
            f"A method cannot be called {method.name!r}. Choose one word that no built-in has."
        )
    own = method.architecture_type
    kind = own.model_fields["kind"].default
    others = [
        *map(_built_in, BUILT_IN),
        *(m for m in _registered.values() if m.name != method.name),
    ]
    kinds = {m.architecture_type: m.architecture_type.model_fields["kind"].default for m in others}
    if not isinstance(kind, str) or (own not in kinds and kind in kinds.values()):
        raise SettingsError(
            f'Give {own.__name__} a kind of its own, as in kind: str = "{method.name}". '
            "A model file is recognised by it."
        )
    return method
