"""The training methods, by name: those that ship, and those that a user registers.

Settings and model files only name a method, and find it here. Built-in methods are listed by
address and imported when asked for, so the packages below `methods` can look them up.
"""

import pkgutil
import re
from functools import cache
from typing import TYPE_CHECKING, Any

from wherewhat.errors import SettingsError, unknown_name
from wherewhat.plugins import address_of, environment_for, imported, listed_in

if TYPE_CHECKING:
    from wherewhat.methods.base import Method
    from wherewhat.nets.architecture import Architecture

BUILT_IN = {
    "ps-sc": "wherewhat.methods.gan.method:PsSc",
    "infogan": "wherewhat.methods.gan.method:InfoGan",
    "gan": "wherewhat.methods.gan.method:PlainGan",
    "dials": "wherewhat.methods.dials.method:DialMethod",
    "photos": "wherewhat.methods.photos.method:Photos",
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
    method = _checked(imported(spec, "method") if isinstance(spec, str) else spec)
    _registered[method.name] = method
    return method.name


def resolve_method(name: Any) -> Any:
    """The name of the method that a user typed. One given by its address is registered first."""
    return register_method(name) if isinstance(name, str) and ":" in name else name


def methods() -> dict[str, "Method"]:
    for address in listed_in(VARIABLE):
        _registered.setdefault(_at(address).name, _at(address))
    return {name: _built_in(name) for name in BUILT_IN} | _registered


def method_named(name: Any) -> "Method":
    known = methods()
    if not isinstance(name, str) or name not in known:
        raise SettingsError(
            f"{unknown_name('method', str(name), known)} "
            "Name one of your own as --method package.module:spec."
        )
    return known[name]


def architecture_for(kind: Any) -> "type[Architecture] | None":
    """The class that reads a model file's architecture, if a registered method has that kind."""
    classes = (
        found
        for method in methods().values()
        for found in (method.architecture_type, *method.earlier_architectures)
    )
    return next((found for found in classes if found.model_fields["kind"].default == kind), None)


def method_environment(name: str) -> dict[str, str]:
    """The variables by which another process finds the method, if it is the user's own."""
    if name in BUILT_IN:
        return {}
    method = method_named(name)
    address = address_of(method, type(method).__module__, f"the method {name}")
    return environment_for(VARIABLE, [address])


@cache
def _built_in(name: str) -> "Method":
    return pkgutil.resolve_name(BUILT_IN[name])()


@cache
def _at(address: str) -> "Method":
    return _checked(imported(address, "method"))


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
