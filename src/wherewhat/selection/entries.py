"""From the models that a user lists to a name for each."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from wherewhat.errors import SettingsError
from wherewhat.files import PathLike
from wherewhat.model.loading import as_model
from wherewhat.model.trained import MODEL_FILE_NAME

_SEED = re.compile(r"(^|[_-])seed[=_-]?\d+$")


def named_models(models: Any, first: int = 0) -> dict[str, Any]:
    """Each model by its name, once. A sweep's folder, or any folder of runs, gives its runs."""
    named: dict[str, Any] = {}
    seen = set()
    for position, given in enumerate(_listed(models), first):
        if not isinstance(given, str | os.PathLike):
            model = as_model(given)
            name = str(model.name or model.run_folder or model.path or "")
            named[name if name and name not in named else f"model {position}"] = given
            continue
        for one in _runs_in(given) or [given]:
            path = Path(one).expanduser()
            if (file := (path / MODEL_FILE_NAME if path.is_dir() else path).resolve()) not in seen:
                seen.add(file)
                named[os.fspath(one)] = one
    if not named:
        raise SettingsError("There is nothing to rank or compare. Give run folders or model files.")
    return named


def grouped_models(models: Any) -> dict[str, dict[str, Any]]:
    """The rows of a table, in the order given: each title, with its models by their names.

    Models share a row if they are given one title, as NAME=MODEL or in a mapping, or if their
    paths differ only in a closing seed=N.
    """
    pairs = models.items() if isinstance(models, Mapping) else map(_titled, _listed(models))
    rows: dict[str, dict[str, Any]] = {}
    seedless = set()
    for position, (title, given) in enumerate([*pairs] or [(None, [])]):
        for name, model in named_models(given, position).items():
            path, row = Path(name), title or name
            if not title and _SEED.search(path.name):
                seedless.add(row := str(path.parent / _SEED.sub("", path.name)))
            rows.setdefault(row, {})[name] = model
    # A run's own name is title enough, where no other row has it.
    last = [Path(title).name for title in rows]
    return {
        name if name and title in seedless and last.count(name) == 1 else title: members
        for name, (title, members) in zip(last, rows.items(), strict=True)
    }


def _titled(given: Any) -> tuple[str | None, Any]:
    match = isinstance(given, str) and re.fullmatch(r"([^=:/\\]+)=(.+)", given)
    return (match[1], match[2]) if match and not Path(given).exists() else (None, given)


def _listed(models: Any) -> list[Any]:
    return [models] if isinstance(models, str) or not isinstance(models, Iterable) else [*models]


def _runs_in(given: PathLike) -> list[PathLike]:
    folder = Path(given).expanduser()
    if not folder.is_dir() or (folder / MODEL_FILE_NAME).exists():
        return []
    found = (file for runs in ("*", "runs/*") for file in folder.glob(f"{runs}/{MODEL_FILE_NAME}"))
    return [file.parent for file in sorted(found)]
