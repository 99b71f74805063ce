"""The options that go with DATA: which labels the pictures get, and which pictures are taken."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self, TypedDict

from wherewhat.errors import SettingsError
from wherewhat.files import PathLike
from wherewhat.keywords import spelling_out


class DataOptions(TypedDict, total=False):
    """As a caller gives them. `open_dataset` says what each means."""

    labels: PathLike | Sequence[PathLike] | None
    labels_from_path: str | None
    key: str | None
    factors: str | Sequence[str] | None
    where: str | Sequence[str] | Mapping[str, Any] | None
    include: str | Sequence[str] | None
    exclude: str | Sequence[str] | None


takes_data_options = spelling_out(DataOptions)

ATTACHING = ("labels", "labels_from_path", "key")
NARROWING = ("factors", "where", "include", "exclude")


@dataclass(frozen=True)
class Options:
    """The same in one spelling, which TOML and JSON can hold and which works from any folder."""

    labels: list[str] = field(default_factory=list)
    labels_from_path: str | None = None
    key: str | None = None
    factors: list[str] = field(default_factory=list)
    where: list[str] = field(default_factory=list)
    include: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From the DataOptions among these arguments or settings."""
        where = given.get("where")
        if isinstance(where, Mapping):
            where = [f"{name}={v}" for name, values in where.items() for v in _listed(values)]
        factors = _texts("factors", given.get("factors"))
        if isinstance(given.get("factors"), str):
            factors = [name.strip() for text in factors for name in text.split(",") if name.strip()]
        files = _texts("labels", given.get("labels"))
        return cls(
            labels=[str(Path(file).expanduser().resolve()) for file in files],
            labels_from_path=given.get("labels_from_path") or None,
            key=None if given.get("key") is None else str(given["key"]),
            factors=factors,
            where=_texts("where", where),
            include=_texts("include", given.get("include")),
            exclude=_texts("exclude", given.get("exclude")),
        )

    @property
    def labels_named(self) -> list[str]:
        """The labels that --factors and --where speak of."""
        return self.factors + [re.split("[=!<>]", test)[0].strip() for test in self.where]

    def given(self, names: Iterable[str] = ATTACHING + NARROWING) -> dict[str, Any]:
        """Those of the named options that are set, as keyword arguments."""
        return {name: value for name, value in asdict(self).items() if value and name in names}


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | range) else [value]


def _texts(name: str, value: Any) -> list[str]:
    items = [] if value is None else _listed(value)
    for item in items:
        if not isinstance(item, str | os.PathLike):
            what = "the path of a table" if name == "labels" else "text"
            raise SettingsError(f"{name} takes {what}, or a list, not a {type(item).__name__}.")
    return [os.fspath(item) for item in items if item]
