"""The files that an edit writes, named and checked before any work."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wherewhat.editing.inputs import SHEET_NAME, InputImage
from wherewhat.editing.plan import EditPlan
from wherewhat.errors import SettingsError
from wherewhat.imagefiles.writing import SUFFIXES

_LONGEST_STEM_BYTES = 180
_LONGEST_TITLE_BYTES = 36


@dataclass(frozen=True)
class Destinations:
    files: list[list[Path]]
    """For each target, one for each variant. None at all for a grid, or without `out`."""
    grid: Path | None = None
    sheet: Path | None = None
    """For the pictures before and after."""
    keeps_formats: bool = False

    @property
    def everything(self) -> list[Path]:
        extras = [path for path in (self.grid, self.sheet) if path]
        return [path for paths in self.files for path in paths] + extras


def destinations(out: Path | None, plan: EditPlan, keep_paths: bool, sheet: bool) -> Destinations:
    """`sheet` asks for the pictures before and after, where there are several."""
    nowhere: list[list[Path]] = [[] for _ in plan.targets]
    if out is None:
        return Destinations(nowhere)
    is_file = out.suffix.lower() in SUFFIXES and not out.is_dir()
    if not is_file and (out.is_file() or (out.suffix[1:].isalpha() and not out.is_dir())):
        raise SettingsError(
            f"Cannot write {out}. Give a folder, a .png or .jpg file, or a .tif or .webp."
        )
    if keep_paths and (is_file or plan.grid):
        raise SettingsError("--keep-paths fills a folder. Give one as --out, and no --grid.")
    if plan.grid:
        return Destinations(nowhere, grid=out if is_file else out / "grid.png")
    if is_file:
        if (count := len(plan.targets) * len(plan.titles)) > 1:
            raise SettingsError(
                f"{count} pictures do not fit in {out}. Give a folder, or add --grid."
            )
        if SUFFIXES[out.suffix.lower()] != "TIFF" and plan.targets[0].is_stack():
            raise SettingsError(
                f"{plan.targets[0].label} is a stack, whose pages do not fit in {out}. "
                "Give a .tif file, or a folder."
            )
        return Destinations([[out]])
    titles = _distinct([_as_name(title) for title in plan.titles])
    if keep_paths:
        files = [[out / title / path for title in titles] for path in _own_paths(plan.targets)]
    else:
        stems = _distinct([f"{_cut(t.stem, _LONGEST_STEM_BYTES)}-edited" for t in plan.targets])
        suffixes = [".tif" if target.is_stack() else ".png" for target in plan.targets]
        files = [
            [out / f"{stem}{t and '-'}{t}{suffix}" for t in titles]
            for stem, suffix in zip(stems, suffixes, strict=True)
        ]
    return Destinations(files, None, _sheet(out, files) if sheet else None, keep_paths)


def _own_paths(targets: Sequence[InputImage]) -> list[Path]:
    """Counted from the folder that was given, or from the one that holds all that was given."""
    files = {t.label: _absolute(t.source) for t in targets if isinstance(t.source, Path)}
    folders = {_absolute(t.folder or files[t.label].parent) for t in targets if t.label in files}
    try:
        root = os.path.commonpath(folders) if folders else ""
    except ValueError:  # Windows
        raise SettingsError("--keep-paths takes pictures from one drive at a time.") from None
    names = _distinct([target.stem for target in targets])
    paths = [
        files[target.label].relative_to(root) if target.label in files else Path(f"{name}.png")
        for target, name in zip(targets, names, strict=True)
    ]
    if len(set(paths)) < len(paths):
        twice = next(path for row, path in enumerate(paths) if path in paths[:row])
        raise SettingsError(f"{twice} is given twice. With --keep-paths, give each picture once.")
    return paths


def _sheet(out: Path, files: list[list[Path]]) -> Path | None:
    if len(files) < 2:
        return None
    name = SHEET_NAME
    taken = {paths[0].name.casefold() for paths in files}
    while name in taken:
        name = f"_{name}"
    return out / name


def _distinct(names: Sequence[str]) -> list[str]:
    """Numbered where two would meet, also on a disk that ignores case."""
    chosen: dict[str, str] = {}
    numbers: dict[str, int] = {}
    for wanted in names:
        name, key = wanted, wanted.casefold()
        while name.casefold() in chosen:
            numbers[key] = numbers.get(key, 1) + 1
            name = f"{wanted}-{numbers[key]}"
        chosen[name.casefold()] = name
    return list(chosen.values())


def _as_name(title: str) -> str:
    """Without what some system forbids in a name, or takes for a path."""
    return _cut(re.sub(r'[\s<>:"/\\|?*\0-\x1f]', "_", title), _LONGEST_TITLE_BYTES).strip(".")


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")


def _absolute(path: Path) -> Path:
    """Links stay as they are: the user's folders are those that they see."""
    return Path(os.path.abspath(path))  # noqa: PTH100
