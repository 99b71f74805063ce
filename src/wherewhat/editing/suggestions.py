"""Suggesting names for codes from the factors of labelled data."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from wherewhat.editing.names import LONGEST_NAME
from wherewhat.errors import DataError, ModelError
from wherewhat.features import load_distance
from wherewhat.metrics.change_map import change_maps, live_codes
from wherewhat.metrics.labelled import Encodings, LabelledCodes
from wherewhat.metrics.many_codes import has_many_codes
from wherewhat.metrics.mig import information
from wherewhat.metrics.tpl import traversal_length
from wherewhat.model.pictures import given_or_training_data
from wherewhat.protocols import CodeModel

_LEAST_MATCH = 0.05
_SHARE_OF_BEST = 0.5


@dataclass(frozen=True)
class Suggestion:
    name: str
    codes: list[int]
    """The best match first."""
    match: float
    """The share of the factor's entropy that the best code explains, beyond chance."""


def suggest_names(model: CodeModel, data: Any) -> list[Suggestion]:
    """Each active code goes to the factor it tells most about, if it is among the best for it."""
    if not model.can_encode:
        raise ModelError("Suggesting names needs an encoder, and this model has none.")
    pictures = given_or_training_data(model, data)
    if pictures is None or pictures.factors is None:
        raise DataError("Suggesting names needs data with factor labels. Give it with --data.")
    encodings = Encodings(model, pictures)
    labelled = LabelledCodes(encodings, pictures.factors, pictures.factor_names, limit=10_000)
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
