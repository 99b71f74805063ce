"""The requests that change names. A code's field holds all its names, separated by commas."""

import threading
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from fastapi import APIRouter

from wherewhat.controls.naming import add_control, change_names, copy_names, stored_names
from wherewhat.controls.teaching import CodeChoice, Examples, control_between, obedience_of
from wherewhat.errors import ModelError, SettingsError, WherewhatError
from wherewhat.explorer.requests import Lesson, Rename, RenameControl, Turns
from wherewhat.model.loading import load
from wherewhat.model.names import checked_name, named_codes, resolve_codes
from wherewhat.protocols import CodeModel
from wherewhat.sliders.survey import current_names

_NO_FILE = "Names are kept in the model file, and this model has none. Its codes go by number."


def naming_routes(model: CodeModel, turns: Turns, description: dict[str, Any]) -> APIRouter:
    """Each answers with the present names, and /model with the `description` too."""
    router, lock = APIRouter(), threading.Lock()

    @contextmanager
    def changing(identity: str) -> Iterator[CodeModel]:
        if identity != description["identity"]:
            raise ModelError("This page was opened for another model. Reload it.")
        if not model.path:
            raise ModelError(_NO_FILE)
        with lock, stored_names(model) as current:
            yield current

    def answer() -> dict[str, Any]:
        with lock:
            return current_names(model)

    @router.get("/names")
    def names() -> dict[str, Any]:
        """With what other commands have stored meanwhile, if the file is still this model's."""
        with lock, suppress(WherewhatError, OSError):
            if model.path and (stored := load(model.path, "cpu")).fingerprint == model.fingerprint:
                copy_names(stored, model)
        return answer() | {"identity": description["identity"]}

    @router.get("/model")
    def describe() -> dict[str, Any]:
        return description | names() | {"cannot_rename": None if model.path else _NO_FILE}

    @router.post("/name")
    def rename_code(asked: Rename) -> dict[str, Any]:
        with changing(asked.identity) as current:
            _rename_code(current, asked)
        return answer()

    @router.post("/control")
    def rename_control(asked: RenameControl) -> dict[str, Any]:
        """An empty text removes the taught control."""
        control = asked.control
        with changing(asked.identity) as current:
            renamed = {checked_name(asked.text): control} if asked.text.strip() else {}
            if control not in current.controls:
                raise SettingsError(
                    f"The control {control!r} has been renamed or removed meanwhile."
                )
            _require_unused(renamed.keys() - {control}, named_codes(current))
            change_names(current, renamed, [control])
        return answer()

    @router.post("/teach")
    def teach(asked: Lesson) -> dict[str, Any]:
        having = Examples(turns.checked(asked.having).double().numpy())
        lacking = Examples(turns.checked(asked.lacking).double().numpy())
        with turns.projecting():
            with changing(asked.identity) as current:
                name = checked_name(asked.name)
                control = control_between(having, lacking, CodeChoice.of(model))
                _require_unused([name], named_codes(current))
                add_control(current, name, control, force=False)
            obedience = obedience_of(model, control)
        return answer() | ({} if obedience is None else {"obedience": obedience})

    return router


def _rename_code(model: CodeModel, asked: Rename) -> None:
    """Give the code the names in the text, and take the others that were shown away from it.

    So a name that is in use makes a group, and a name that loses its last code is removed.
    """
    code, shown, before = asked.code, asked.shown, model.code_names
    resolve_codes(model, code)
    wanted = [checked_name(part) for part in asked.text.split(",") if part.strip()]
    _require_unused(wanted, model.controls)
    groups = {
        held: [other for other in codes if other != code]
        for held, codes in before.items()
        if code in codes and held not in wanted and (shown is None or held in shown)
    }
    groups |= {new: [*before.get(new, ()), code] for new in wanted}
    emptied = [held for held, codes in groups.items() if not codes]
    change_names(model, {held: codes for held, codes in groups.items() if codes}, emptied)


def _require_unused(names: Iterable[str], taken: Container[str]) -> None:
    for name in names:
        if name in taken:
            raise SettingsError(f"The name {name!r} is in use. Choose another.")
