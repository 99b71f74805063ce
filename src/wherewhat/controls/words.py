"""Controls and names from phrases: SigLIP says which of two phrases suits each picture."""

import logging

import numpy as np
import torch

from wherewhat.controls.examples import Lesson
from wherewhat.controls.teaching import control_between
from wherewhat.controls.vocabulary import ANY_SUBJECT, SUBJECTS, Contrast
from wherewhat.data import Dataset
from wherewhat.editing.passes import drawings, encoded
from wherewhat.errors import SettingsError
from wherewhat.features.siglip import Siglip
from wherewhat.metrics.batches import random_codes
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)

PICTURES = 400

# What is asked for is often rare, so fewer pictures count as having it than as lacking it.
_SHARE_WITH, _SHARE_WITHOUT = 0.125, 0.5


class Viewing:
    """Some of the data's pictures, or else the model's own, as codes and as SigLIP sees them."""

    def __init__(self, model: CodeModel, data: Dataset | None) -> None:
        self._siglip = Siglip(model.device)
        if data is None:
            logger.info("Looking at the model's own drawings. Real pictures, as --data, do better.")
            codes = random_codes(model, PICTURES, 0)
            images = drawings(model, codes)
        else:
            images = data.images(np.random.default_rng(0).permutation(len(data))[:PICTURES])
            codes = encoded(model, images)
        self.codes = codes.to(torch.float64).numpy(force=True)
        self._vectors = self._siglip.pictures(images)

    def leanings(self, pairs: list[tuple[str, str]]) -> np.ndarray:
        """N×len(pairs): how much better each pair's second phrase suits each picture."""
        phrases = self._siglip.phrases([phrase for pair in pairs for phrase in pair])
        return self._vectors @ (phrases[1::2] - phrases[::2]).T

    def contrasts(self) -> list[Contrast]:
        """What may vary in pictures of this subject."""
        likeness = self._vectors.mean(0) @ self._siglip.phrases(list(SUBJECTS)).T
        return [*list(SUBJECTS.values())[likeness.argmax()], *ANY_SUBJECT]


def from_words(
    model: CodeModel, data: Dataset | None, words: str, against: str, codes: int | None
) -> Lesson:
    if not (isinstance(words, str) and isinstance(against, str)) or not (
        "" != words.strip().casefold() != against.strip().casefold() != ""
    ):
        raise SettingsError("--words and --against must be two different phrases.")
    viewing = Viewing(model, data)
    ordered = viewing.codes[viewing.leanings([(against, words)])[:, 0].argsort()]
    lacking = ordered[: round(len(ordered) * _SHARE_WITHOUT)]
    having = ordered[::-1][: round(len(ordered) * _SHARE_WITH)]
    control = control_between(having, lacking, codes, ends=(against, words), model_labelled=True)
    return control, {words: len(having), against: len(lacking)}
