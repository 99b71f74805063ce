"""The page's changes to names. A code's field holds all its names, separated by commas."""

from collections.abc import Sequence
from contextlib import suppress

from torch import Tensor

from wherewhat.controls.naming import Names, changed_names, store, with_control
from wherewhat.controls.teaching import CodeChoice, control_between, obedience_of
from wherewhat.errors import SettingsError, WherewhatError
from wherewhat.model.loading import load
from wherewhat.model.names import checked_name, named_codes, resolve_codes
from wherewhat.protocols import CodeModel


def why_unnameable(model: CodeModel) -> str | None:
    if model.path:
        return None
    return "Names are kept in the model file, and this model has none. Its codes go by number."


def reread_names(model: CodeModel) -> None:
    """Take over what other commands have stored meanwhile, if the file is still this model's."""
    if model.path:
        with suppress(WherewhatError, OSError):
            if (stored := load(model.path, "cpu")).fingerprint == model.fingerprint:
                model.code_names, model.code_ends = stored.code_names, stored.code_ends
                model.controls = stored.controls


def rename(model: CodeModel, code: int, text: str, shown: Sequence[str] | None) -> None:
    """Give the code the names in `text`, and take the others that were `shown` away from it.

    So a name that is in use makes a group, and a name that loses its last code is removed.
    """
    resolve_codes(model, code)
    wanted = [checked_name(part) for part in text.split(",") if part.strip()]

    def change(current: CodeModel) -> Names:
        before = current.code_names
        for name in wanted:
            if name in current.controls:
                raise _in_use(name)
        groups = {
            held: [other for other in codes if other != code]
            for held, codes in before.items()
            if code in codes and held not in wanted and (shown is None or held in shown)
        }
        groups |= {new: [*before.get(new, ()), code] for new in wanted}
        emptied = [held for held, codes in groups.items() if not codes]
        return changed_names(current, {held: c for held, c in groups.items() if c}, emptied)

    store(model, change)


def rename_control(model: CodeModel, control: str, text: str) -> None:
    """An empty `text` removes the taught control."""
    names = {checked_name(text): control} if text.strip() else {}

    def change(current: CodeModel) -> Names:
        if control not in current.controls:
            raise SettingsError(f"The control {control!r} has been renamed or removed meanwhile.")
        for name in names.keys() & named_codes(current).keys() - {control}:
            raise _in_use(name)
        return changed_names(current, names, [control])

    store(model, change)


def teach(model: CodeModel, text: str, having: Tensor, lacking: Tensor) -> float | None:
    """From the N×d and M×d codes of the examples. Returns the control's obedience."""
    name, control = checked_name(text), control_between(having, lacking, CodeChoice.of(model))

    def change(current: CodeModel) -> Names:
        if name in named_codes(current):
            raise _in_use(name)
        return with_control(current, name, control, force=False)

    store(model, change)
    return obedience_of(model, control)


def _in_use(name: str) -> SettingsError:
    return SettingsError(f"The name {name!r} is in use. Choose another.")
