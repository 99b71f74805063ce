"""`teach`: a named control from examples, from a label, or from two phrases."""

import logging
from dataclasses import dataclass
from typing import Any, Unpack

from wherewhat import display
from wherewhat.controls.examples import from_label, from_sets, from_words
from wherewhat.controls.naming import add_control, require_free, require_keeper, stored_names
from wherewhat.controls.teaching import WEAK_SEPARATION, CodeChoice, obedience_of
from wherewhat.data.for_model import given_or_training_data
from wherewhat.data.options import DataOptions, takes_data_options
from wherewhat.errors import DataError, ModelError, SettingsError
from wherewhat.files import PathLike
from wherewhat.metrics.obedience import EDITABLE
from wherewhat.model.loading import as_model
from wherewhat.model.names import Selection, checked_name
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Taught:
    name: str
    codes: list[int]
    """Those that the control moves, the most telling first."""
    separation: float
    """AUROC on examples that it was not taught from: 0.5 is chance, and 1 is perfect."""
    obedience: float | None
    """The share of the control's move that the encoder reads back from decoded pictures."""
    descriptions: list[str]
    """For each of `codes`, what it changes, where the model knows that."""
    counts: dict[str, int]
    """The examples in each class."""
    values: list[str]
    """The label's values that `set` takes."""
    model_labelled: bool

    def _repr_html_(self) -> str:
        title = f"{self.name} (model-labelled)" if self.model_labelled else self.name
        facts = {"codes": ", ".join(map(str, self.codes)), "separation": self.separation}
        facts |= {} if self.obedience is None else {"obedience": self.obedience}
        examples = display.table(("class", "examples"), self.counts.items())
        return display.block(display.heading(title), display.table((), facts.items()), examples)


@takes_data_options
def teach(
    model: CodeModel | PathLike,
    name: str,
    *,
    with_: Any = None,
    without: Any = None,
    data: Any = None,
    label: str | None = None,
    words: str | None = None,
    against: str | None = None,
    codes: int | None = None,
    hold: Selection = (),
    group: str | None = None,
    device: str = "auto",
    force: bool = False,
    **options: Unpack[DataOptions],
) -> Taught:
    """Make a named control, and store it in the model and its file.

    The control is the difference between the mean codes of two classes of pictures, and that
    difference is one unit of `edit(shift=...)`. Give the classes in one of three ways.

    model: a model, or the path of a run or a model file.
    name: for the control.
    with_, without: DATA, or picture files, that have the thing and that lack it.
    data, label: a column of `data`, by default of the training data; or "COLUMN=VALUE" for one
        value against the rest.
    words, against: two phrases, by which SigLIP sorts the pictures of `data`.
    codes: how many codes it moves; by default those in which the classes clearly differ, up to 12.
    hold: codes or names that it must not move.
    group: a column, such as the slide or the person. Classes are compared within its groups.
    force: replace a name that is in use.

    Returns the control's `.codes`, how well it tells unseen examples apart (`.separation`), and how
    much of it the decoder reproduces (`.obedience`).

    >>> wherewhat.teach("runs/cells", "infected", label="class=Parasitized", group="slide")
    """
    ways = [(with_, without), (label,), (words, against)]
    given = [[part is not None for part in way] for way in ways]
    if sum(map(any, given)) != 1 or not any(map(all, given)) or (given[0][0] and data is not None):
        raise SettingsError(
            "Teach in one of three ways: --with DATA --without DATA; --data DATA --label COLUMN; "
            "or --words TEXT --against TEXT."
        )
    if group is not None and words is not None:
        raise SettingsError("--group goes with --label, or with --with and --without.")
    loaded, name = as_model(model, device), checked_name(name)
    require_keeper(model, loaded)
    require_free(loaded, name, force)
    choice = CodeChoice.of(loaded, codes, hold)
    if not loaded.can_encode and words is None:
        raise ModelError("This model has no encoder to read examples with. Teach it with --words.")
    if with_ is not None:
        control, counts = from_sets(loaded, with_, without, choice, group, **options)
    else:
        pictures = given_or_training_data(loaded, data, **options) if loaded.can_encode else None
        if words is not None and against is not None:
            control, counts = from_words(loaded, pictures, words, against, choice)
        elif pictures is None:
            raise DataError("--label needs the labelled pictures. Give them with --data.")
        else:
            control, counts = from_label(loaded, pictures, str(label), choice, group)
    with stored_names(loaded) as current:
        add_control(current, name, control, force)
    if (separation := control.separation or 0) < WEAK_SEPARATION:
        logger.warning(
            "%r hardly separates pictures that it did not see (%.2f, where 0.5 is chance). "
            "Give more examples, or the model may not have learned this.",
            name,
            separation,
        )
    if (obedience := obedience_of(loaded, control)) is not None and obedience < EDITABLE:
        logger.warning(
            "The decoder reproduces little of %r (obedience %.2f, where 1 is all of it). The "
            "control can measure pictures, but an edit with it may be faint.",
            name,
            obedience,
        )
    known = dict(enumerate(loaded.descriptions))
    descriptions = [known.get(code, "Detail" if known else "") for code in control.codes]
    values, is_guessed = list(control.values), control.model_labelled
    return Taught(
        name, control.codes, separation, obedience, descriptions, counts, values, is_guessed
    )
