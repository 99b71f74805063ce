"""The public surface of the wherewhat that is imported, as plain data."""

import dataclasses
import inspect

import typer

import wherewhat
from wherewhat.cli.main import app


def signature(function):
    """Each parameter's kind, its place if it can be given by position, and its default."""
    found = {}
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        found[parameter.name] = {
            "position": None if parameter.kind is parameter.KEYWORD_ONLY else place,
            "default": None if parameter.default is parameter.empty else repr(parameter.default),
        }
    return found


def functions():
    named = {name: getattr(wherewhat, name) for name in wherewhat.__all__}
    return {name: {} if inspect.isclass(it) else signature(it) for name, it in named.items()}


def members(result):
    """A result's keys, or its public attributes, with the signatures of the methods."""
    if isinstance(result, dict):
        return {key: {} for key in result}
    fields = dataclasses.fields(result) if dataclasses.is_dataclass(result) else ()
    found = {}
    for name in sorted({*dir(result), *(field.name for field in fields)}):
        if not name.startswith("_"):
            is_method = inspect.isfunction(getattr(type(result), name, None))
            found[name] = signature(getattr(result, name)) if is_method else {}
    return found


def commands(command=None, name="wherewhat"):
    """Each command's flags, and its arguments by position, with their defaults."""
    command = command or typer.main.get_command(app)
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    options = [p for p in command.params if p.param_type_name == "option"]
    named = {flag: p for p in options for flag in (*p.opts, *p.secondary_opts)}
    named |= {f"argument {place}": p for place, p in enumerate(arguments)}
    found = {name: {key: {"default": _default(p)} for key, p in named.items()}}
    for word, inner in getattr(command, "commands", {}).items():
        found |= commands(inner, f"{name} {word}")
    return found


def _default(parameter):
    return None if parameter.required else repr(parameter.default)


def presets():
    """Every value of every preset, by dotted name. These are also all the settings' keys."""
    names = [preset["name"] for preset in wherewhat.presets()["presets"]]
    return {name: _dotted(wherewhat.presets(name)["settings"]) for name in names}


def _dotted(settings):
    flat = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{key}": inner for key, inner in value.items()}
        elif name != "description":
            flat[name] = value
    return flat


def routes(model):
    from fastapi import FastAPI

    from wherewhat.explorer.api import api_routes
    from wherewhat.features import load_distance

    served = FastAPI()
    served.include_router(api_routes(model, load_distance("pixel")))
    paths = served.openapi()["paths"]
    return {f"{verb.upper()} {path}": {} for path, verbs in paths.items() for verb in verbs}


def results(model, data, table, scratch):
    """One of each thing that the public functions return, as cheaply as it can be had."""
    images, cheap = data.images([0, 1]), {"distance": "pixel", "points": 3, "draws": 1}
    evaluation = wherewhat.evaluate(model, data, "tpl", **cheap)
    with wherewhat.explore(model, port=0, browser=False, distance="pixel", wait=False) as explorer:
        served = members(explorer)
    returned = {
        "load": model,
        "open_dataset": data,
        "sweep": table,
        "evaluate": evaluation,
        "evaluate.to_dict": evaluation.to_dict(),
        "wrap": wherewhat.wrap(model.generate, model.encode, model.latent_dim),
        "data_info": wherewhat.data_info(data),
        "presets": wherewhat.presets("quick"),
        "name": wherewhat.name(model),
        "tpl": wherewhat.tpl(model, **cheap),
        "rank": wherewhat.rank([model], **cheap),
        "project": wherewhat.project(model, images, steps=1, distance="pixel"),
        "edit": wherewhat.edit(model, images, set={0: 1}, out=None, steps=1, distance="pixel"),
        "rotate": wherewhat.rotate(model, (0, 1), out=scratch / "turn.png", step=15, **cheap),
    }
    return {name: members(result) for name, result in returned.items()} | {"explore": served}


def surface(model, data, table, scratch):
    return {
        "functions": functions(),
        "results": results(model, data, table, scratch),
        "commands": commands(),
        "presets": presets(),
        "routes": routes(model),
    }
