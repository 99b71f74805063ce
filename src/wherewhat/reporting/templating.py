"""Filling the HTML templates. Everything that goes in is escaped."""

from collections.abc import Callable, Mapping
from typing import Any

import jinja2

Filters = Mapping[str, Callable[..., Any]]


def load_template(name: str, filters: Filters) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("wherewhat.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(filters)
    return environment.get_template(name)
