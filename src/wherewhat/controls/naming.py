"""Changing a model's names and taught controls, in the model and in its file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from wherewhat.errors import ModelError, SettingsError, unknown_name
from wherewhat.model.controls import Control
from wherewhat.model.inheritance import model_lock
from wherewhat.model.names import Selection, checked_name, entries, named_codes, resolve_codes
from wherewhat.model.trained import read_model
from wherewhat.protocols import CodeModel

MOST_NAMES = 1_000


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
