"""`name`: giving codes names, which the model file keeps."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Unpack

from wherewhat import display
from wherewhat.controls.naming import change_names, require_keeper, stored_names
from wherewhat.controls.suggestions import Suggestion, suggest_names
from wherewhat.data import DataOptions, takes_data_options
from wherewhat.errors import SettingsError
from wherewhat.files import PathLike
from wherewhat.model.controls import Control
from wherewhat.model.loading import as_model
from wherewhat.model.names import Selection, entries, named_codes
from wherewhat.model.view import ends_text, name_rows
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)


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
