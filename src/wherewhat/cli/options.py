"""Declaring a command's arguments and options.

A command hands them on to its Python twin, which has the same names and defaults.
"""

import keyword
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer

Command = Callable[..., None]

REQUIRED = Parameter.empty


def takes(*parameters: Parameter) -> Callable[[Command], Command]:
    """A decorator that gives a command these and --json, as the signature that typer reads."""
    as_json = flag("--json", "Print one JSON object.").replace(name="as_json")
    signature = Signature([*parameters, as_json])

    def decorate(command: Command) -> Command:
        command.__signature__ = signature  # type: ignore[attr-defined]
        command.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
        return command

    return decorate


def argument(name: str, shown: str, kind: Any, help: str, default: Any = REQUIRED) -> Parameter:
    annotation = Annotated[kind, typer.Argument(metavar=shown, help=help)]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def option(usage: str, kind: Any, help: str, default: Any = None, **checks: Any) -> Parameter:
    """`usage` is as --help shows it, such as "--init-from MODEL". Its last flag gives the name."""
    flags = [word for word in usage.split() if word.startswith("--")]
    metavar = next((word for word in usage.split() if word not in flags), None)
    name = flags[-1].removeprefix("--").partition("/")[0].replace("-", "_")
    if keyword.iskeyword(name):
        name += "_"
    annotation = Annotated[kind, typer.Option(*flags, metavar=metavar, help=help, **checks)]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def flag(usage: str, help: str, default: bool = False) -> Parameter:
    return option(usage, bool, help, default)
