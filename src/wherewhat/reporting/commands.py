"""Whole commands about a model, quoted so that they can be pasted into a shell."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from wherewhat.config.schema import Config, DataSettings
from wherewhat.protocols import CodeModel
from wherewhat.sizes import height_width

UNKNOWN_DATA = "DATA"
_SMALLEST_PRESET_SIDE = 32
_AS_FLAGS = ("fit", "layout", "value_range", "strict", "holdout")
_AS_SETTINGS = ("background", "recipe")
_WITH_COMMAS = ("value_range", "factors")


def command(*words: str | Path) -> str:
    if os.name == "nt":
        return subprocess.list2cmdline(["wherewhat", *words])
    return " ".join(["wherewhat", *map(_quoted, words)])


def _quoted(word: str | Path) -> str:
    # A report is made to be passed on, so it does not spell out the user's home folder.
    if Path(word).is_relative_to(Path.home()) and Path.home() != Path("/"):
        return "~/" + shlex.quote(str(Path(word).relative_to(Path.home())))
    return shlex.quote(str(word))


def home_of(model: CodeModel) -> Path | None:
    """The model's run folder, or else its file."""
    home = getattr(model, "run_folder", None) or getattr(model, "path", None)
    return Path(home).resolve() if home else None


def explore_command(model: CodeModel) -> str:
    home = home_of(model)
    return command("explore", home) if home else "wherewhat.explore(model)"


def training_source(model: CodeModel) -> str | None:
    return getattr(model, "provenance", {}).get("data")


def train_command(model: CodeModel, config: Config, flags: Sequence[str]) -> str | None:
    """`train` with these flags, on the model's own pictures. None where that cannot be run."""
    data, run = training_source(model) or UNKNOWN_DATA, getattr(model, "run_folder", None)
    reading = _reading_flags(config.data, getattr(model, "provenance", {}).get("read_options", {}))

    def new_run(suffix: str, *words: str | Path) -> str:
        return command("train", data, "--out", _new_folder(model, suffix), *words)

    if "--preset" in flags:
        is_large = max(height_width(config.data.resolution)) > _SMALLEST_PRESET_SIDE
        size = ("--resolution", str(config.data.resolution)) if is_large else ()
        return new_run(flags[flags.index("--preset") + 1], *flags, *size, *reading)
    if "--resume" not in flags:
        return new_run("new", "--preset", Path(run, "config.toml"), *flags) if run else None
    if run and any(Path(run).glob("checkpoints/*.safetensors")):
        return command("train", data, "--out", run, *flags)
    # Without checkpoints only the weights can go on, and training would undo an alignment.
    if (file := getattr(model, "path", None)) and getattr(model, "rotation", None) is None:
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
