"""Every command has a Python twin with the same names and defaults."""

import inspect

import pytest
import typer

import wherewhat
from wherewhat.cli.main import app

COMMANDS = dict(typer.main.get_command(app).commands)
COMMANDS |= {f"data_{name}": command for name, command in COMMANDS.pop("data").commands.items()}
ONLY_IN_PYTHON = {"align": {"rotation"}, "explore": {"wait"}}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_its_twins_names_and_defaults(name):
    ours = {parameter.name: parameter for parameter in COMMANDS[name].params}
    twins = inspect.signature(getattr(wherewhat, name)).parameters
    assert ours.pop("as_json").opts == ["--json"]
    assert ours.keys() == twins.keys() - ONLY_IN_PYTHON.get(name, set())
    for key, parameter in ours.items():
        assert parameter.help
        assert parameter.required or str(parameter.default) == str(twins[key].default), key
