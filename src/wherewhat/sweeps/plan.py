"""A sweep file: its keys, and the runs that it lists, each with a name and checked settings."""

import hashlib
import itertools
import logging
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wherewhat.config.toml import WINDOWS_PATHS, flatten, preset_names, read_toml
from wherewhat.config.validate import refuse_newer, setting_names, unused_settings
from wherewhat.errors import SettingsError, WherewhatError, unknown_name
from wherewhat.evaluation.settings import ScoreSettings
from wherewhat.methods.settings import Config
from wherewhat.metrics import catalogue
from wherewhat.migration import upgrade_settings
from wherewhat.registry import method_of
from wherewhat.selection.criteria import check_guards
from wherewhat.training.folder import RunFolder
from wherewhat.training.settings import settle_config, typed_changes
from wherewhat.training.trainer import batch_slices

logger = logging.getLogger(__name__)

MAX_RUNS = 20_000

_LONGEST_WORD = 32
_LONGEST_NAME = 150
_LENGTHS = {"training.kimg", "training.minutes"}


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Variant(_Table):
    """Settings that go together, and the values to try with them alone."""

    name: str | None = Field(default=None, min_length=1)
    method: str | None = None
    set: dict[str, Any] = {}
    grid: dict[str, Any] = {}


class SweepScoring(ScoreSettings):
    metrics: list[str] | None = None


class Guards(_Table):
    min_active: int | None = None
    max_fd_ratio: float | None = None


class SweepFile(_Table):
    format_version: Literal[1] = 1
    description: str = ""
    data: str | None = None
    preset: str | None = None
    seeds: list[int] = Field(default=[0], min_length=1)
    set: dict[str, Any] = {}
    grid: dict[str, Any] = {}
    variants: list[Variant] = Field(default=[Variant()], min_length=1)
    evaluate: SweepScoring = SweepScoring()
    rank: Guards = Guards()


_TABLES: dict[str, type[BaseModel]] = {
    "variants": Variant,
    "evaluate": SweepScoring,
    "rank": Guards,
}


def read_sweep(path: Path) -> SweepFile:
    if not path.is_file():
        raise SettingsError(f"There is no sweep file {path}.")
    content = read_toml(path)
    try:
        refuse_newer(content, newest=1)
        sweep = SweepFile.model_validate(content)
        if re.search(r"[\b\t\n\f\r]", f"{sweep.data}{sweep.preset}"):
            raise SettingsError(WINDOWS_PATHS)  # TOML reads the \n of "C:\new" as a line break.
        catalogue.requested(sweep.evaluate.metrics)
        sweep.evaluate.job()
        check_guards(sweep.rank.min_active, sweep.rank.max_fd_ratio)
    except ValidationError as error:
        raise SettingsError(f"{path}: {_explain(error.errors()[0])}") from None
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None
    return sweep


def _explain(problem: Mapping[str, Any]) -> str:
    *tables, key = [part for part in problem["loc"] if isinstance(part, str)]
    name = ".".join([*tables, key])
    if problem["type"] != "extra_forbidden":
        if name == "variants":
            return "Write each variant under its own [[variants]], with double brackets."
        return f"{name} is {problem['input']!r}: {problem['msg'].replace('Input', 'it', 1)}."
    if tables and key in SweepFile.model_fields:
        return f"{key} is not a key of [{tables[0]}]. Move it above the first table."
    if key != "seed" and any(key == known.partition(".")[0] for known in setting_names()):
        prefix = "variants." if tables == ["variants"] else ""
        return f"{key} is a training setting. Put it under [{prefix}set] or [{prefix}grid]."
    known = (_TABLES[tables[0]] if tables else SweepFile).model_fields
    return str(unknown_name(f"key of [{tables[0]}]" if tables else "key", key, known))


@dataclass(frozen=True)
class Run:
    name: str
    variant: str
    """The variant's name, or else the method."""
    values: dict[str, Any]
    """What the grids chose for this run, by dotted name."""
    config: Config
    used: dict[str, bool]
    """For each setting that the sweep gives this run, whether its method uses it."""

    @property
    def given(self) -> dict[str, Any]:
        """Those settings, with their values."""
        values = flatten(self.config.model_dump(mode="json"))
        return {name: values[name] for name in self.used if name in values}


def plan_runs(sweep: SweepFile, path: Path, given: Mapping[str, Any] = {}) -> list[Run]:
    """Every run, seed by seed, so that a sweep stopped early has tried every setting.

    `given` are settings that win over the file's [set].
    """
    sweep = sweep.model_copy(update={"set": flatten(sweep.set) | dict(given)})
    try:
        grids = [_grid(sweep, variant) for variant in sweep.variants]
        count = len(sweep.seeds) * sum(math.prod(map(len, grid.values())) for grid in grids)
        if count > MAX_RUNS:
            raise SettingsError(f"That is {count:,} runs, and a sweep holds up to {MAX_RUNS:,}.")
        runs = [
            _run(sweep, path.parent, variant, values, seed)
            for seed in sweep.seeds
            for variant, grid in zip(sweep.variants, grids, strict=True)
            for values in _combinations(grid)
        ]
        _refuse_twins(runs)
        _refuse_incomparable(runs)
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None
    used = {name for run in runs for name in run.used if run.used[name]}
    if idle := {name for run in runs for name in run.used} - used:
        logger.warning("No method of this sweep uses %s.", ", ".join(sorted(idle)))
    return runs


def _own_settings(variant: Variant) -> dict[str, Any]:
    own = flatten(variant.set)
    if variant.method and own.setdefault("method", variant.method) != variant.method:
        raise SettingsError(f"A variant has two methods, {variant.method} and {own['method']}.")
    return own


def _grid(sweep: SweepFile, variant: Variant) -> dict[str, list[Any]]:
    """The lists that a variant crosses. What it says itself wins over the sweep's."""
    shared, own = flatten(sweep.set), _own_settings(variant)
    shared_lists, own_lists = flatten(sweep.grid), flatten(variant.grid)
    if both := (shared.keys() & shared_lists.keys()) | (own.keys() & own_lists.keys()):
        raise SettingsError(f"{min(both)} is both set and in the grid. Keep one of the two.")
    if {"seed", "seeds"} & {*shared, *own, *shared_lists, *own_lists}:
        raise SettingsError("List the seeds above the first table, as in seeds = [0, 1, 2].")
    for name, values in (shared_lists | own_lists).items():
        if not (isinstance(values, list) and values):
            raise SettingsError(f"The grid needs a list of values for {name}, not {values!r}.")
    return {name: values for name, values in shared_lists.items() if name not in own} | own_lists


def _combinations(grid: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    names = sorted(grid)
    for values in itertools.product(*(grid[name] for name in names)):
        yield dict(zip(names, values, strict=True))


def _run(sweep: SweepFile, home: Path, variant: Variant, values: dict[str, Any], seed: int) -> Run:
    changes: dict[str, Any] = {
        "output.report": False,
        "evaluation.distance": sweep.evaluate.distance,
        "seed": seed,
    }
    for layer in (flatten(sweep.set), _own_settings(variant), values):
        if _LENGTHS & layer.keys():
            changes = {name: value for name, value in changes.items() if name not in _LENGTHS}
        changes |= layer
    if isinstance(start := changes.get("training.init_from"), str):
        changes["training.init_from"] = str(beside(home, start))
    if isinstance(tables := changes.get("data.labels"), str | list):
        tables = [tables] if isinstance(tables, str) else tables
        changes["data.labels"] = [str(beside(home, str(table))) for table in tables]
    preset = sweep.preset
    if preset and preset not in preset_names() and (Path(preset).suffix or "/" in preset):
        preset = str(beside(home, preset))
    try:
        changes = typed_changes(upgrade_settings(changes), {})
        config = settle_config(RunFolder(home), preset, changes, resume=False)
        batch_slices(config, 0, 1)
    except WherewhatError as error:
        which = [variant.name or variant.method, *(f"{k} = {v!r}" for k, v in values.items())]
        where = ", ".join(filter(None, which))
        raise SettingsError(f"{error} (In the run with {where}.)" if where else error) from None
    label = variant.name or config.method
    shown = {
        k: config.method if k == "method" else v
        for k, v in values.items()
        if variant.name or k != "method"
    }
    stem = "_".join([_word(label), *(f"{name}={_word(value)}" for name, value in shown.items())])
    if len(stem) > _LONGEST_NAME:
        stem = _hashed(stem[:_LONGEST_NAME], stem)
    idle = unused_settings(config, changes)
    used = {name: name not in idle for name in changes}
    return Run(f"{stem}_seed={seed}", label, shown, config, used)


def beside(home: Path, path: str) -> Path:
    """A path in a sweep file counts from that file's folder."""
    return (home / Path(path).expanduser()).resolve()


def _word(value: Any) -> str:
    """A value as part of a folder's name, on any system. A hash stands in for what is lost."""
    if isinstance(value, list):
        text = "-".join(map(str, value))
    elif isinstance(value, float | bool):
        text = str(value).lower().removesuffix(".0")
    else:
        text = str(value)
    spaced = text.replace(" ", "-")
    word = re.sub(r"[^\w.+-]+", "-", spaced)[:_LONGEST_WORD].strip(".-")
    return word if word == spaced else _hashed(word, text)


def _hashed(word: str, whole: str) -> str:
    return f"{word}-{hashlib.sha256(whole.encode()).hexdigest()[:8]}".lstrip("-")


def _refuse_twins(runs: list[Run]) -> None:
    seen = set()
    for run in runs:
        if run.name.casefold() in seen:
            raise SettingsError(
                f"Two runs would be called {run.name}. "
                "List each seed and value once, and give each variant a name of its own."
            )
        seen.add(run.name.casefold())


def _refuse_incomparable(runs: list[Run]) -> None:
    def conditions(config: Config) -> dict[str, Any]:
        pictures = config.data.model_dump(exclude={"mirror", "holdout"})
        prior = method_of(config).architecture(config).prior
        return flatten({"data": pictures, "the prior": prior})

    expected = conditions(runs[0].config)
    for run in runs:
        for name, value in conditions(run.config).items():
            if value != expected[name]:
                raise SettingsError(
                    f"{runs[0].name} and {run.name} differ in {name}, so their scores would not "
                    "compare. Write a sweep for each value."
                )
