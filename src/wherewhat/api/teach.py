"""`teach`: a named control from examples, from a label, or from two phrases."""

import logging
from dataclasses import dataclass
from typing import Any, Unpack

from wherewhat import display
from wherewhat.controls.examples import from_label, from_sets
from wherewhat.controls.naming import require_free, require_keeper, store, with_control
from wherewhat.controls.words import from_words
from wherewhat.data import DataOptions, takes_data_options
from wherewhat.data.for_model import given_or_training_data
from wherewhat.errors import DataError, ModelError, SettingsError
from wherewhat.files import PathLike
from wherewhat.metrics.batches import require_count
from wherewhat.model.loading import as_model
from wherewhat.model.names import checked_name
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)

_WEAK_SEPARATION = 0.7


@dataclass(frozen=True)
class Taught:
    name: str
    codes: list[int]
    """Those that the control moves, the most telling first."""
    separation: float
    """AUROC on examples that it was not taught from: 0.5 is chance, and 1 is perfect."""
    counts: dict[str, int]
    """The examples in each group."""
    values: list[str]
    """The label's values that `set` takes."""
    model_labelled: bool

    def _repr_html_(self) -> str:
        title = f"{self.name} (model-labelled)" if self.model_labelled else self.name
        facts = {"codes": ", ".join(map(str, self.codes)), "separation": self.separation}
        examples = display.table(("group", "examples"), self.counts.items())
        return display.block(display.heading(title), display.facts(facts), examples)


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
    device: str = "auto",
    force: bool = False,
    **options: Unpack[DataOptions],
) -> Taught:
    """Store a control in the model and its file. One unit is the difference between two groups.

    with_, without: DATA, or picture files, that have the thing and that lack it.
    label: a column of `data`, by default of the training data; or "COLUMN=VALUE" against the rest.
    words, against: two phrases, by which SigLIP sorts pictures of `data`.
    codes: how many codes it moves; by default those in which the groups clearly differ, up to 12.
    """
    ways = [(with_, without), (label,), (words, against)]
    given = [[part is not None for part in way] for way in ways]
    if sum(map(any, given)) != 1 or not any(map(all, given)) or (given[0][0] and data is not None):
        raise SettingsError(
            "Teach in one of three ways: --with DATA --without DATA; --data DATA --label COLUMN; "
            "or --words TEXT --against TEXT."
        )
    loaded, name = as_model(model, device), checked_name(name)
    require_keeper(model, loaded)
    require_free(loaded, name, force)
    if codes is not None:
        require_count("codes", codes, 1, loaded.latent_dim)
    if not loaded.can_encode and words is None:
        raise ModelError("This model has no encoder to read examples with. Teach it with --words.")
    if with_ is not None:
        control, counts = from_sets(loaded, with_, without, codes, **options)
    else:
        pictures = given_or_training_data(loaded, data, **options) if loaded.can_encode else None
        if words is not None and against is not None:
            control, counts = from_words(loaded, pictures, words, against, codes)
        elif pictures is None:
            raise DataError("--label needs the labelled pictures. Give them with --data.")
        else:
            control, counts = from_label(loaded, pictures, str(label), codes)
    store(loaded, lambda current: with_control(current, name, control, force))
    if (separation := control.separation or 0) < _WEAK_SEPARATION:
        logger.warning(
            "%r hardly separates pictures that it did not see (%.2f, where 0.5 is chance). "
            "Give more examples, or the model may not have learned this.",
            name,
            separation,
        )
    values = list(control.values)
    return Taught(name, control.codes, separation, counts, values, control.model_labelled)
