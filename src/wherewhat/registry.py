"""The training methods by name: those that ship, and those that a user registers.

Settings and model files only hold a method's name, and find the method here.
"""

import re
from functools import cache
from typing import Any

from wherewhat.errors import SettingsError, unknown_name
from wherewhat.methods.base import Method
from wherewhat.methods.dials.method import DialMethod
from wherewhat.methods.gan.method import InfoGan, PlainGan, PsSc
from wherewhat.methods.photos.method import Photos
from wherewhat.methods.settings import Config
from wherewhat.methods.vae import VAES
from wherewhat.nets.architecture import Architecture
from wherewhat.plugins import address_of, environment_for, imported, listed_in

BUILT_IN: dict[str, Method] = {
    method.name: method for method in (PsSc(), InfoGan(), PlainGan(), DialMethod(), Photos(), *VAES)
}
VARIABLE = "WHEREWHAT_METHODS"
HOW_TO_REGISTER = f"Set {VARIABLE}=package.module:spec, or call wherewhat.register_method."

_registered: dict[str, Method] = {}


def register_method(spec: Method | type[Method] | str) -> str:
    """Make a training method of your own known to this process.

    spec: a subclass of `wherewhat.methods.Method`, an instance, or "package.module:name".

    Returns the method's name, which `train` then accepts as its `method`.

    >>> name = register_method("examples.linear_autoencoder:Linear")
    >>> train("builtin:sprites", "runs/linear", method=name, minutes=1)
    """
    method = _checked(imported(spec, "method") if isinstance(spec, str) else spec)
    _registered[method.name] = method
    return method.name


def resolve_method(name: Any) -> Any:
    """The name of the method that a user typed. One given by its address is registered first."""
    return register_method(name) if isinstance(name, str) and ":" in name else name


def methods() -> dict[str, Method]:
    for address in listed_in(VARIABLE):
        _registered.setdefault(_at(address).name, _at(address))
    return BUILT_IN | _registered


def method_named(name: Any) -> Method:
    known = methods()
    if not isinstance(name, str) or name not in known:
        raise SettingsError(
            f"{unknown_name('method', str(name), known)} "
            "Name one of your own as --method package.module:spec."
        )
    return known[name]


def method_of(config: Config) -> Method:
    return method_named(config.method)


def architecture_for(kind: Any) -> type[Architecture] | None:
    """The class that reads a model file's architecture, if a registered method has that kind."""
    classes = (
        found
        for method in methods().values()
        for found in (method.architecture_type, *method.earlier_architectures)
    )
    return next((found for found in classes if _kind(found) == kind), None)


def method_environment(name: str) -> dict[str, str]:
    """The variables by which another process finds the method, if it is the user's own."""
    if name in BUILT_IN:
        return {}
    method = method_named(name)
    address = address_of(method, type(method).__module__, f"the method {name}")
    return environment_for(VARIABLE, [address])


def _kind(architecture: type[Architecture]) -> Any:
    return architecture.model_fields["kind"].default


@cache
def _at(address: str) -> Method:
    return _checked(imported(address, "method"))


def _checked(spec: Any) -> Method:
    if not issubclass(spec if isinstance(spec, type) else type(spec), Method):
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
    others = {
        m.architecture_type for m in (BUILT_IN | _registered).values() if m.name != method.name
    }
    if not isinstance(_kind(own), str) or _kind(own) in map(_kind, others - {own}):
        raise SettingsError(
            f'Give {own.__name__} a kind of its own, as in kind: str = "{method.name}". '
            "A model file is recognised by it."
        )
    return method
