"""Whole commands about a model, quoted so that they can be pasted into a shell."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from wherewhat.methods.settings import Config, DataSettings
from wherewhat.privacy import is_local, last_part
from wherewhat.protocols import CodeModel
from wherewhat.sizes import height_width

UNKNOWN_DATA = "DATA"
UNKNOWN_FOLDER = "FOLDER"
_SMALLEST_PRESET_SIDE = 32
_AS_FLAGS = ("crop", "fit", "use_channels", "layout", "value_range", "strict", "holdout")
_AS_SETTINGS = ("background", "recipe")
_WITH_COMMAS = ("use_channels", "value_range", "factors")


class Command(str):
    """A command for this machine's terminal."""

    for_page: str
    """The same without local paths, since a page is made to be passed on."""


def command(*words: str | Path, home: Path | None = None) -> Command:
    """`home` is the run folder or the model file. On a page, paths count from the folder above."""
    whole = Command(_joined(words))
    whole.for_page = _joined([_public(word, home) for word in words])
    return whole


def _joined(words: Sequence[str | Path]) -> str:
    line = ["wherewhat", *map(str, words)]
    return subprocess.list2cmdline(line) if os.name == "nt" else shlex.join(line)


def _public(word: str | Path, home: Path | None) -> str:
    """The model's own places are Paths. Any other path is text, such as the data's or a table's."""
    if isinstance(word, Path):
        inner = word.relative_to(home.parent) if home else Path(word.name)
        return f"./{inner}" if str(inner).startswith("-") else str(inner)
    return f"{UNKNOWN_FOLDER}/{last_part(word)}" if is_local(word) else word


def home_of(model: CodeModel) -> Path | None:
    """The model's run folder, or else its file."""
    home = model.run_folder or model.path
    return Path(home).resolve() if home else None


def model_command(name: str, model: CodeModel) -> Command:
    """A command that takes only the model, or its Python twin for a model without a file."""
    if home := home_of(model):
        return command(name, home, home=home)
    call = Command(f"wherewhat.{name}(model)")
    call.for_page = str(call)
    return call


def train_command(model: CodeModel, config: Config, flags: Sequence[str]) -> Command | None:
    """`train` with these flags, on the model's own pictures. None where that cannot be run."""
    data = (model.source and model.source.data) or UNKNOWN_DATA
    home = home_of(model)
    run = home if model.run_folder else None
    reading = _reading_flags(config.data, (model.source or model.provenance).read_options)

    def new_run(suffix: str, *words: str | Path) -> Command:
        return command("train", data, "--out", _new_folder(model, suffix), *words, home=home)

    if "--preset" in flags:
        is_large = max(height_width(config.data.resolution)) > _SMALLEST_PRESET_SIDE
        size = ("--resolution", str(config.data.resolution)) if is_large else ()
        return new_run(flags[flags.index("--preset") + 1], *flags, *size, *reading)
    if "--resume" not in flags:
        return new_run("new", "--preset", Path(run, "config.toml"), *flags) if run else None
    if run and any(Path(run).glob("checkpoints/*.safetensors")):
        return command("train", data, "--out", run, *flags, home=home)
    # Without checkpoints only the weights can go on, and training would undo an alignment.
    if (file := model.path) and model.rotation is None:
        length = [flag for flag in flags if flag != "--resume"]
        return new_run("more", "--init-from", file, *length, *reading)
    return None


def _new_folder(model: CodeModel, suffix: str) -> Path:
    home = home_of(model) or Path("model").resolve()
    stem = f"{home.name if home.is_dir() else home.stem}-{suffix}"
    folders = (home.with_name(stem if n == 1 else f"{stem}-{n}") for n in count(1))
    return next(folder for folder in folders if not folder.exists())


def _reading_flags(data: DataSettings, read_options: dict[str, Any]) -> list[str]:
    """What makes another preset choose, label and prepare the same pictures."""
    chosen = data.model_dump(exclude_defaults=True)
    flags = []
    named = {name: chosen[name] for name in _AS_FLAGS if name in chosen}
    for name, value in (read_options | named).items():
        flag = "--" + name.replace("_", "-")
        values = value if isinstance(value, list | tuple) else [value]
        if value is True:
            flags.append(flag)
        elif value and name in _WITH_COMMAS:
            flags += [flag, ",".join(map(str, values))]
        elif value:
            flags += [word for one in values for word in (flag, str(one))]
    for name in _AS_SETTINGS:
        flags += ["--set", f"data.{name}={chosen[name]}"] if name in chosen else []
    return flags
