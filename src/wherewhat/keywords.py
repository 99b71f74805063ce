"""Giving many functions the same keyword arguments, declared once."""

import functools
import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def spelling_out(options: type, defaults: object = None) -> Callable[[Function], Function]:
    """A decorator that shows a function's `**options` as the keys of their TypedDict.

    Each default is the attribute of `defaults`, or None. `help` and a notebook read the signature.
    """
    keywords = [
        Parameter(
            name, Parameter.KEYWORD_ONLY, default=getattr(defaults, name, None), annotation=kind
        )
        for name, kind in options.__annotations__.items()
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
