"""Suggesting names for codes from the factors of labelled data, or else from phrases."""

import re
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from wherewhat.controls.words import Viewing
from wherewhat.data import DataOptions, Dataset
from wherewhat.data.for_model import given_or_training_data
from wherewhat.errors import DataError, MissingDependencyError, ModelError
from wherewhat.features import load_distance
from wherewhat.metrics.change_map import change_maps, live_codes
from wherewhat.metrics.labelled import Encodings, LabelledCodes
from wherewhat.metrics.many_codes import has_many_codes
from wherewhat.metrics.mig import information
from wherewhat.metrics.tpl import traversal_length
from wherewhat.model.names import LONGEST_NAME
from wherewhat.protocols import CodeModel

_LEAST_MATCH = 0.05
_SHARE_OF_BEST = 0.5
_LEAST_CORRELATION = 0.35
_FEWEST_VIEWED = 100


@dataclass(frozen=True)
class Suggestion:
    name: str
    codes: list[int]
    """The best match first."""
    match: float
    """The share of the factor's entropy that the best code explains, beyond chance.

    For a model-labelled name, the code's correlation with SigLIP's choice between two phrases.
    """
    ends: tuple[str, str] | None = None
    """What a low and a high value show, for a model-labelled name."""

    @property
    def model_labelled(self) -> bool:
        return self.ends is not None


def suggest_names(model: CodeModel, data: Any, **options: Unpack[DataOptions]) -> list[Suggestion]:
    if not model.can_encode:
        raise ModelError("Suggesting names needs an encoder, and this model has none.")
    pictures = given_or_training_data(model, data, **options)
    if pictures is None:
        raise DataError("Suggesting names needs pictures to go by. Give them with --data.")
    if pictures.factors is not None:
        return _from_labels(model, pictures)
    if len(pictures) < _FEWEST_VIEWED:
        raise DataError(
            f"Suggesting names without labels needs {_FEWEST_VIEWED} pictures, and there are "
            f"{len(pictures)}. Give more with --data, or labels with --labels."
        )
    try:
        return _from_words(Viewing(model, pictures))
    except MissingDependencyError as error:
        raise MissingDependencyError(f"Give labelled --data, or go by words. {error}") from error


def _from_words(viewing: Viewing) -> list[Suggestion]:
    """The closest pairs of a code and a contrast first, with neither used twice."""
    contrasts, count = viewing.contrasts(), viewing.codes.shape[1]
    leanings = viewing.leanings([contrast.phrases for contrast in contrasts])
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant code
        match = np.nan_to_num(np.corrcoef(viewing.codes.T, leanings.T)[:count, count:])
    suggestions = []
    while np.abs(match).max() >= _LEAST_CORRELATION:
        code, column = divmod(int(np.abs(match).argmax()), len(contrasts))
        (name, (first, second), _), found = contrasts[column], float(match[code, column])
        ends = (first, second) if found > 0 else (second, first)
        suggestions.append(Suggestion(name, [code], abs(found), ends))
        match[code] = match[:, column] = 0
    return suggestions


def _from_labels(model: CodeModel, pictures: Dataset) -> list[Suggestion]:
    """Each active code goes to the factor it tells most about, if it is among the best for it."""
    assert pictures.factors is not None
    encodings = Encodings(model, pictures).controls
    labelled = LabelledCodes(
        encodings, pictures.factors, pictures.factor_names, pictures.factor_values, limit=10_000
    )
    match = _beyond_chance(labelled)
    if model.can_generate:
        # The encoder may read a factor into a code that the generator ignores.
        pixel = load_distance("pixel", model.device)
        live = traversal_length(model, pixel, points=12, draws=4).active
        if has_many_codes(model):
            live = live_codes(live, change_maps(model, draws=8))
        match[~live] = 0
    suggestions = []
    for factor, title in enumerate(labelled.names):
        own = np.where(match.argmax(1) == factor, match[:, factor], 0)
        least = max(_LEAST_MATCH, _SHARE_OF_BEST * own.max())
        if codes := [int(code) for code in np.argsort(-own) if own[code] >= least]:
            suggestions.append(Suggestion(_as_name(title), codes, float(own.max())))
    return suggestions


def _beyond_chance(labelled: LabelledCodes) -> np.ndarray:
    """d×K. Few rows make any code look informative; shuffled labels show by how much."""
    rows = labelled.rows()
    factors = np.random.default_rng(0).permutation(labelled.factors[rows])
    chance = information(LabelledCodes(lambda some: labelled.codes(rows[some]), factors))
    found = information(labelled)
    return (found.mutual - chance.mutual) / found.entropy


def _as_name(title: str) -> str:
    text = " ".join(re.sub(r"[,=\x00-\x1f\x7f-\x9f]", " ", title).split())
    return (text if any(map(str.isalpha, text)) else f"factor {text}")[:LONGEST_NAME].strip()
