"""The page's name fields: each holds all the names of one code, separated by commas."""

from contextlib import suppress
from typing import Any

from wherewhat.api.name import name
from wherewhat.editing.names import checked_name
from wherewhat.errors import ModelError, WherewhatError
from wherewhat.model.loading import load
from wherewhat.model.trained import Model
from wherewhat.protocols import CodeModel


def why_unnameable(model: CodeModel) -> str | None:
    if isinstance(model, Model) and model.path:
        return None
    return "Names are kept in the model file, and this model has none. Its codes go by number."


def reread_names(model: CodeModel) -> None:
    """Take over what `wherewhat name` has stored meanwhile, if the file is still this model's."""
    if isinstance(model, Model) and model.path:
        with suppress(WherewhatError, OSError):
            if (stored := load(model.path)).fingerprint == model.fingerprint:
                model.code_names = stored.code_names


def listed_names(model: CodeModel) -> list[dict[str, Any]]:
    return [{"name": text, "codes": list(codes)} for text, codes in model.code_names.items()]


def rename(model: CodeModel, code: int, text: str) -> None:
    """Give the code exactly the names in `text`. Other codes keep theirs.

    So a name that is in use makes a group, and a name that loses its last code is removed.
    """
    if reason := why_unnameable(model):
        raise ModelError(reason)
    wanted = [checked_name(part) for part in text.split(",") if part.strip()]
    reread_names(model)
    before = model.code_names
    groups = {
        held: [other for other in codes if other != code]
        for held, codes in before.items()
        if code in codes and held not in wanted
    }
    groups |= {new: [*before.get(new, ()), code] for new in wanted}
    emptied = [held for held, codes in groups.items() if not codes]
    name(model, {held: codes for held, codes in groups.items() if codes}, remove=emptied)
