"""Giving many functions the same keyword arguments, declared once."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def spelling_out(annotations: Mapping[str, Any]) -> Callable[[Function], Function]:
    """A decorator that shows a function's `**options` as these keywords, each None by default.

    typer, `help` and a notebook's completion all read the signature.
    """
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in annotations.items()
    ]

    def decorate(function: Function) -> Function:
        own = inspect.signature(function)
        signature = own.replace(parameters=[*list(own.parameters.values())[:-1], *keywords])

        @functools.wraps(function)
        def checked(*arguments: Any, **named: Any) -> Any:
            signature.bind(*arguments, **named)
            return function(*arguments, **named)

        checked.__signature__ = signature  # type: ignore[attr-defined]
        return cast(Function, checked)

    return decorate
