"""Suggesting names for codes from the factors of labelled data, or else from phrases."""

import re
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import torch

from wherewhat.controls.vocabulary import ANY_SUBJECT, SUBJECTS, Concept
from wherewhat.data.dataset import Dataset
from wherewhat.data.for_model import given_or_training_data
from wherewhat.data.options import DataOptions
from wherewhat.errors import DataError, MissingDependencyError, ModelError
from wherewhat.features import load_distance
from wherewhat.features.siglip import Siglip
from wherewhat.metrics.change_map import change_maps, live_codes
from wherewhat.metrics.labelled import Encodings, LabelledCodes
from wherewhat.metrics.many_codes import has_many_codes
from wherewhat.metrics.mig import information
from wherewhat.metrics.tpl import traversal_length
from wherewhat.model.names import LONGEST_NAME
from wherewhat.protocols import CodeModel
from wherewhat.visualization.examples import Examples, accelerated_for

EXAMPLES = 800
"""The pictures among which the ends of each control are looked for."""

_LEAST_MATCH = 0.05
_SHARE_OF_BEST = 0.5

_FEWEST_EXAMPLES = 100
_MOST_EMBEDDED, _MOST_AT_AN_END = 240, 20
# A name must pass both: see `names_from_words`. The gap is in standard deviations.
_LEAST_AGREEMENT, _LEAST_GAP = 0.29, 1.6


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
    """From the labels of `data` or of the training data, and without any, from phrases."""
    if not model.can_encode:
        raise ModelError("Suggesting names needs an encoder, and this model has none.")
    pictures = given_or_training_data(model, data, **options)
    if pictures is None:
        raise DataError("Suggesting names needs pictures to go by. Give them with --data.")
    if pictures.factors is not None:
        return _from_labels(model, pictures)
    if len(pictures) < _FEWEST_EXAMPLES:
        raise DataError(
            f"Suggesting names without labels needs {_FEWEST_EXAMPLES} pictures, and there are "
            f"{len(pictures)}. Give more with --data, or labels with --labels."
        )
    try:
        examples = Examples.sample(accelerated_for(model, pictures), pictures, EXAMPLES, seed=0)
        return names_from_words(examples, model.device)
    except MissingDependencyError as error:
        raise MissingDependencyError(f"Give labelled --data, or go by words. {error}") from error


def names_from_words(examples: Examples, device: torch.device) -> list[Suggestion]:
    """Model-labelled names, from how SigLIP sees the real pictures at the controls' ends.

    Each control moves SigLIP's embedding in some direction, and each concept has a direction from
    one of its phrases to the other. Their agreement is the geometric mean of the cosine of those
    directions and of the correlation of the two over the pictures. A control is offered only its
    best concept, and takes it only if its two ends also lie far apart in that concept. So most
    controls get no name, which is better than a wrong one.
    """
    if len(examples.rows) < _FEWEST_EXAMPLES:
        return []
    siglip, count = Siglip(device), examples.control_count
    depth = int(np.clip(_MOST_EMBEDDED // (2 * count), 1, _MOST_AT_AN_END))
    ends = np.stack([examples.along(control, 2, depth) for control in range(count)])
    viewed, ends = np.unique(ends, return_inverse=True)
    embeddings = siglip.pictures(examples.images(viewed))
    concepts, directions = _concepts_for(siglip, embeddings.mean(0))

    values, embeddings = (x - x.mean(0) for x in (examples.controls[viewed], embeddings))
    slopes = np.linalg.lstsq(values, embeddings)[0]
    cosines = _unit(slopes) @ _unit(directions).T
    scores = _unit(directions @ embeddings.T) * len(viewed) ** 0.5
    correlations = _unit(values.T) @ scores.T / len(viewed) ** 0.5
    low, high = scores.T[ends.reshape(count, depth, 2)].mean(1).swapaxes(0, 1)

    agreement = np.sqrt((cosines * correlations).clip(min=0))
    suggestions: dict[str, Suggestion] = {}
    for control in np.argsort(-agreement.max(1), kind="stable").tolist():
        best = int(agreement[control].argmax())
        name, (first, second), _ = concepts[best]
        correlation = float(correlations[control, best])
        gap = np.sign(correlation) * (high - low)[control, best]
        if agreement[control, best] >= _LEAST_AGREEMENT and gap >= _LEAST_GAP:
            ordered = (first, second) if correlation > 0 else (second, first)
            suggestions.setdefault(name, Suggestion(name, [control], abs(correlation), ordered))
    return list(suggestions.values())


def _concepts_for(siglip: Siglip, mean_embedding: np.ndarray) -> tuple[list[Concept], np.ndarray]:
    """What may vary in pictures of this subject, and the direction of each."""
    subject = int((siglip.phrases(list(SUBJECTS)) @ mean_embedding).argmax())
    # Embedded group by group, so that other collections find the general ones cached.
    groups = [group for group in (list(SUBJECTS.values())[subject], ANY_SUBJECT) if group]
    texts = ([text for concept in group for text in concept.phrases] for group in groups)
    phrases = np.concatenate([siglip.phrases(some) for some in texts])
    return [concept for group in groups for concept in group], phrases[1::2] - phrases[::2]


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12)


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
