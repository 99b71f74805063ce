"""A sweep file: its keys, and one-line messages for what is wrong with them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wherewhat.config.toml import WINDOWS_PATHS, read_toml
from wherewhat.config.validate import refuse_newer, setting_names
from wherewhat.errors import SettingsError, unknown_name
from wherewhat.evaluation.settings import ScoreSettings
from wherewhat.metrics import catalogue
from wherewhat.selection.guards import check_guards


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
