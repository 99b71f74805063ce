"""Filling the HTML templates. Everything that goes in is escaped."""

from collections.abc import Callable, Mapping
from typing import Any

import jinja2

from wherewhat.version import __version__

Filters = Mapping[str, Callable[..., Any]]


def load_template(package: str, name: str, filters: Filters | None = None) -> jinja2.Template:
    """From the package's templates folder. It may include the shared ones beside this module."""
    loaders = [jinja2.PackageLoader(each) for each in (package, __package__)]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent="{:.0%}".format, count="{:,}".format)
    environment.filters.update(filters or {})
    return environment.get_template(name, globals={"version": __version__})
