"""The names that the imported wherewhat offers, and those of them that its user docs show."""

import dataclasses
import inspect
import re

import typer

import wherewhat
from wherewhat.cli.main import app
from wherewhat.config.validate import setting_names


def signature(function):
    """Each parameter's place if it can be given by position, and whether it must be given."""
    found = {}
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            found[parameter.name] = {"required": parameter.default is parameter.empty}
            if parameter.kind is not parameter.KEYWORD_ONLY:
                found[parameter.name]["position"] = place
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
    """Each command's flags, and its arguments by position."""
    command = command or typer.main.get_command(app)
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    options = [p for p in command.params if p.param_type_name == "option"]
    named = {flag: p for p in options for flag in (*p.opts, *p.secondary_opts)}
    named |= {f"argument {place}": p for place, p in enumerate(arguments)}
    found = {name: {key: {"required": p.required} for key, p in named.items()}}
    for word, inner in getattr(command, "commands", {}).items():
        found |= commands(inner, f"{name} {word}")
    return found


def presets():
    return {preset["name"]: {} for preset in wherewhat.presets()["presets"]}


def settings():
    """The dotted names that --set takes."""
    return {name: {} for name in setting_names()}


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
        "settings": settings(),
    }


def documented(found, root):
    """The part of a surface whose names occur as code in the README and manual under `root`."""
    text = "".join(page.read_text() for page in [root / "README.md", *root.glob("docs/*.md")])
    code = " ".join(re.findall(r"```.*?```|`.*?`", text, re.DOTALL))
    words = set(re.findall(r"[\w-]+", code)) | set(re.findall(r"[\w.]+", code))
    # Every flag is also an argument of the command's Python twin.
    words |= {word[2:].replace("-", "_") for word in words if word.startswith("--")}

    def shown(entries):
        kept = {}
        for name, entry in entries.items():
            if not isinstance(entry, dict):
                kept[name] = entry
            elif entry.get("required") or name.startswith("argument ") or name.split()[-1] in words:
                kept[name] = shown(entry)
        return kept

    return {part: shown(entries) for part, entries in found.items()}
