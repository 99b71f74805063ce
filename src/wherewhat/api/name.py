"""`name`: giving codes names, which the model file keeps."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from wherewhat.editing.names import Selection, changed_names, entries, store_names
from wherewhat.editing.suggestions import Suggestion, suggest_names
from wherewhat.errors import ModelError, SettingsError
from wherewhat.files import PathLike
from wherewhat.model.loading import as_model
from wherewhat.model.trained import Model
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Naming:
    names: dict[str, list[int]]
    """Every name that the model now has, with its codes."""
    suggestions: list[Suggestion]


def name(
    model: CodeModel | PathLike,
    names: Mapping[str, Selection] | None = None,
    *,
    remove: Selection = (),
    suggest: bool = False,
    accept: bool = False,
    data: Any = None,
    device: str = "auto",
) -> Naming:
    """Name codes or groups of codes, in the model and in the file that it was loaded from.

    A name may be given the codes of another, so `name(m, {"new": "old"}, remove="old")` renames.
    Either all the changes are stored or none is. With no change, this only lists the names.

    `suggest` matches the codes with the factors of labelled `data`, by default the training data.
    `accept` also stores those of the suggested names that are still free. Giving it, or `data`,
    implies `suggest`.
    """
    if not isinstance(names, Mapping | None):
        raise SettingsError(f"names must be a mapping such as {{'smile': 3}}, not {names!r}.")
    loaded = as_model(model, device)
    names, suggestions = dict(names or {}), []
    if suggest or accept or data is not None:
        suggestions = suggest_names(loaded, data)
        if not suggestions:
            logger.warning("No code matches a factor well enough to be named after it.")
    if accept:
        taken = set(loaded.code_names) - set(entries(remove))
        names = {s.name: s.codes for s in suggestions if s.name not in taken} | names
    if names or entries(remove):
        if isinstance(loaded, Model) and loaded.path:
            loaded.code_names = store_names(loaded, loaded.path, names, remove)
        elif loaded is model:
            loaded.code_names = changed_names(loaded, names, remove)  # type: ignore[misc]
        else:
            raise ModelError(
                f"{model} has no model file on this machine to keep names in. "
                "Use the codes' numbers, or name the model in Python."
            )
    return Naming({text: list(codes) for text, codes in loaded.code_names.items()}, suggestions)
