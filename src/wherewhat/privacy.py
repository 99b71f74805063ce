"""Keeping this machine's paths, which often hold the user's name, out of what gets shared."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain, count
from pathlib import Path
from typing import Any

BUILT_IN_PREFIX = "builtin:"

# The forms of every system, because a model is often opened on another one than it came from.
_ROOT = r"(?:/|~[\w.-]*[/\\]|[A-Za-z]:[/\\]|\\\\|\.\.[/\\])"
# A folder's name may hold spaces, but no word after one starts another path.
_FOLDER = r"""[^/\\\s'"]+(?:[ '][^/\\\s'"]+)*[/\\]+"""
_FOLDERS_IN_TEXT = re.compile(rf"(?<![\w:/\\.<)\]]){_ROOT}(?:{_FOLDER})*(?=[^\s/\\])")
_HOME = re.compile(r"(?:[A-Za-z]:)?[/\\](?:home|Users)[/\\][^/\\]+[/\\]?")
_FILE_OPTIONS = ("labels", "labels_from_path", "include", "exclude")
_LABEL_OPTIONS = ("key", "factors", "where")


def is_local(value: Any) -> bool:
    """Whether it is a path that spells out folders beyond the working one."""
    return isinstance(value, str) and re.match(_ROOT, value) is not None


def last_part(path: str) -> str:
    """A path's own name, or "~" for a home folder, whose name is the user's.

    >>> last_part("/home/ada/shoes/")
    'shoes'
    """
    if _HOME.fullmatch(path) or Path(path) == Path.home():
        return "~"
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def without_paths(value: Any) -> Any:
    """Plain data, with each local path in it cut down to its last part."""
    if isinstance(value, Mapping):
        return {name: without_paths(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [without_paths(inner) for inner in value]
    return last_part(value) if is_local(value) else value


def distinct_ends(names: Iterable[str]) -> dict[str, str]:
    """For each name, itself, or for a local path the fewest last parts that tell it apart.

    >>> list(distinct_ends(["/data/a/run", "/data/b/run", "/data/other"]).values())
    ['a/run', 'b/run', 'other']
    """
    parts = {name: re.split(r"[/\\]+", _below_home(name).strip("/\\")) for name in names}
    ends = {name: name for name in parts if not is_local(name)}
    for name in [name for name in parts if is_local(name)]:
        own, others = parts[name], [parts[other] for other in parts if other != name]
        length = 1
        while length < len(own) and any(other[-length:] == own[-length:] for other in others):
            length += 1
        end = "/".join(own[-length:])
        numbered = (f"{end} ({number})" for number in count(2))
        ends[name] = next(it for it in chain([end], numbered) if it not in ends.values())
    return {name: ends[name] for name in parts}


def _below_home(path: str) -> str:
    if Path(path).is_relative_to(Path.home()):
        return str(Path("~", Path(path).relative_to(Path.home())))
    return _HOME.sub("~/", path, count=1) if _HOME.match(path) else path


def without_folders(message: str) -> str:
    """A message, with the folders of the paths in it left out.

    >>> without_folders("Cannot write /home/ada/runs/a/log.jsonl: the disk is full.")
    'Cannot write log.jsonl: the disk is full.'
    """
    return _FOLDERS_IN_TEXT.sub("", message)


def public_data(
    data: str | None, read_options: Mapping[str, Any]
) -> tuple[str | None, dict[str, Any]]:
    """The data's name, and the read options that say nothing about the user's files and labels."""
    private: tuple[str, ...] = _FILE_OPTIONS + _LABEL_OPTIONS
    if data and data.startswith(BUILT_IN_PREFIX) and not read_options.get("labels"):
        private = ()
    options = {name: value for name, value in read_options.items() if name not in private}
    return data and last_part(data), without_paths(options)


def public_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """A run's settings, less those that choose and label the user's files, and less any folder."""
    public = without_paths(config)
    for name in _FILE_OPTIONS + _LABEL_OPTIONS:
        public.get("data", {}).pop(name, None)
    return public
