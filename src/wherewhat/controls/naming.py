"""Changing a model's names and taught controls, in the model and in its file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from wherewhat.errors import ModelError, SettingsError, unknown_name
from wherewhat.model.controls import Control
from wherewhat.model.inheritance import model_lock
from wherewhat.model.names import Selection, checked_name, entries, named_codes, resolve_codes
from wherewhat.model.trained import read_model
from wherewhat.protocols import CodeModel

MOST_NAMES = 1_000

Ends = Mapping[str, tuple[str, str]]


@dataclass(frozen=True)
class Names:
    """A name stands for codes or for a control, and never for both."""

    codes: Mapping[str, list[int]]
    ends: Ends
    controls: Mapping[str, Control]


def changed_names(
    model: CodeModel,
    names: Mapping[str, Selection],
    remove: Selection = (),
    ends: Ends | None = None,
) -> Names:
    """The model's names, less `remove`, plus `names`, which may refer to the names before."""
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
    return Names(codes, kept_ends | dict(ends or {}), controls)


def with_control(model: CodeModel, name: str, control: Control, force: bool) -> Names:
    require_free(model, name, force)
    names = changed_names(model, {}, [name] if name in named_codes(model) else ())
    return replace(names, controls={**names.controls, name: control})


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


def store(model: CodeModel, change: Callable[[CodeModel], Names]) -> None:
    """Change the file as it is now, since another process may have named codes meanwhile."""
    if not (path := model.path):
        _assign(model, change(model))
        return
    with model_lock(path):
        stored = read_model(path)
        if stored.fingerprint != model.fingerprint:
            raise ModelError(f"{path} has other weights than when it was loaded. Load it again.")
        _assign(stored, names := change(stored))
        mode = path.stat().st_mode
        stored.save(path)
        path.chmod(mode)
    _assign(model, names)


def _assign(model: CodeModel, names: Names) -> None:
    if len(names.codes) + len(names.controls) > MOST_NAMES:
        raise SettingsError(f"A model holds at most {MOST_NAMES:,} names. Remove some.")
    model.code_names, model.code_ends, model.controls = names.codes, names.ends, names.controls
