"""`name`, and every other change to a model's names and taught controls, also in its file."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Unpack

from wherewhat import display
from wherewhat.controls.suggestions import Suggestion, suggest_names
from wherewhat.data.options import DataOptions, takes_data_options
from wherewhat.errors import ModelError, SettingsError, unknown_name
from wherewhat.files import PathLike
from wherewhat.model.controls import Control
from wherewhat.model.inheritance import model_lock
from wherewhat.model.loading import as_model
from wherewhat.model.names import Selection, checked_name, entries, named_codes, resolve_codes
from wherewhat.model.trained import read_model
from wherewhat.model.view import ends_text, name_rows
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)

MOST_NAMES = 1_000


@dataclass(frozen=True)
class Naming:
    names: dict[str, list[int]]
    """Every name that the model now has, with its codes."""
    suggestions: list[Suggestion]
    ends: dict[str, tuple[str, str]]
    """What a low and a high value show, for each name that is model-labelled."""
    controls: dict[str, Control]
    """What `teach` has stored."""

    def _repr_html_(self) -> str:
        rows = name_rows(self.names, self.ends, self.controls)
        suggested = [(s.name, s.codes, s.match, ends_text(s.ends)) for s in self.suggestions]
        return display.block(
            display.table(("name", "codes", ""), rows) if rows else "No code has a name.",
            display.table(("suggested", "codes", "match", ""), suggested) if suggested else None,
        )


@takes_data_options
def name(
    model: CodeModel | PathLike,
    names: Mapping[str, Selection] | None = None,
    *,
    remove: Selection = (),
    suggest: bool = False,
    accept: bool = False,
    data: Any = None,
    device: str = "auto",
    **options: Unpack[DataOptions],
) -> Naming:
    """Name codes or groups of codes, in the model and in the file that it was loaded from.

    Either all the changes are stored or none is. With no change, this only lists the names.

    model: a model, or the path of a run or a model file.
    names: the codes for each name. Another name may stand for its codes, so that
        `name(model, {"new": "old"}, remove="old")` renames.
    remove: names or taught controls to drop.
    suggest: match the codes with the labels of `data`. Without labels it asks SigLIP (the `words`
        extra), and such names are marked as model-labelled.
    accept: also store those of the suggested names that are still free. It implies `suggest`.
    data: the pictures to suggest from, by default the training data. It implies `suggest`.

    Returns all `.names` with their codes, the taught `.controls`, and any `.suggestions`.

    >>> wherewhat.name("runs/faces", {"smile": 2, "light": [3, 9]})
    """
    if not isinstance(names, Mapping | None):
        raise SettingsError(f"names must be a mapping such as {{'smile': 3}}, not {names!r}.")
    loaded = as_model(model, device)
    names, suggestions = dict(names or {}), []
    if suggest or accept or data is not None or any(options.values()):
        suggestions = suggest_names(loaded, data, **options)
        if not suggestions:
            logger.warning("No code matches anything well enough to be named after it.")
    taken = set(named_codes(loaded)) - set(entries(remove)) | set(names)
    accepted = [s for s in suggestions if accept and s.name not in taken]
    names = {s.name: s.codes for s in accepted} | names
    ends = {s.name: s.ends for s in accepted if s.ends}
    if names or entries(remove):
        require_keeper(model, loaded)
        with stored_names(loaded) as current:
            change_names(current, names, remove, ends)
    listed = {text: list(codes) for text, codes in loaded.code_names.items()}
    all_ends = dict(loaded.code_ends)
    return Naming(listed, suggestions, all_ends, dict(loaded.controls))


@contextmanager
def stored_names(model: CodeModel) -> Iterator[CodeModel]:
    """The model as its file is now, since another process may have named codes meanwhile.

    The names that the block gives it are saved, and only then does `model` take them over.
    """
    if not (path := model.path):
        yield model
        return
    with model_lock(path):
        stored = read_model(path)
        if stored.fingerprint != model.fingerprint:
            raise ModelError(f"{path} has other weights than when it was loaded. Load it again.")
        yield stored
        stored.save(path)
    copy_names(stored, model)


def copy_names(source: CodeModel, target: CodeModel) -> None:
    """Give `target` the names and the taught controls of `source`, in memory."""
    target.code_names = source.code_names
    target.code_ends = source.code_ends
    target.controls = source.controls


def change_names(
    model: CodeModel,
    names: Mapping[str, Selection],
    remove: Selection = (),
    ends: Mapping[str, tuple[str, str]] | None = None,
) -> None:
    """Drop `remove` and add `names`, which may refer to the names before; or, on an error, neither.

    A name stands for codes or for a control, and never for both.
    """
    codes = {name: list(group) for name, group in model.code_names.items()}
    kept_ends, controls = dict(model.code_ends), dict(model.controls)
    for name in entries(remove):
        if name not in named_codes(model):
            raise unknown_name("code name", name, named_codes(model))
        for table in (codes, kept_ends, controls):
            table.pop(name, None)
    for text, selection in names.items():
        if (name := checked_name(text)) in controls:
            raise SettingsError(
                f"{name!r} is a taught control. To replace it, add --remove {name}."
            )
        group = list(dict.fromkeys(resolve_codes(model, selection)))
        if group != codes.get(name):
            kept_ends.pop(name, None)
        if (control := model.controls.get(",".join(entries(selection)))) is not None:
            codes.pop(name, None)
            controls[name] = control
        else:
            codes[name] = group
    _require_room(len(codes) + len(controls))
    model.code_names, model.controls = codes, controls
    model.code_ends = kept_ends | dict(ends or {})


def add_control(model: CodeModel, name: str, control: Control, force: bool) -> None:
    """With `force`, it replaces whatever has that name."""
    require_free(model, name, force)
    if name in named_codes(model):
        change_names(model, {}, remove=name)
    _require_room(len(named_codes(model)) + 1)
    model.controls = {**model.controls, name: control}


def require_free(model: CodeModel, name: str, force: bool) -> None:
    if name in named_codes(model) and not force:
        raise SettingsError(f"The name {name!r} is in use. Choose another, or pass --force.")


def require_keeper(given: Any, loaded: CodeModel) -> None:
    """A model that was opened only for this call needs a file, or the names would be lost."""
    if loaded is not given and not loaded.path:
        raise ModelError(
            f"{given} has no model file on this machine to keep names in. "
            "Load it in Python, and name or save it there."
        )


def _require_room(count: int) -> None:
    if count > MOST_NAMES:
        raise SettingsError(f"A model holds at most {MOST_NAMES:,} names. Remove some.")
