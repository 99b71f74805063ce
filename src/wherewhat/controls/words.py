"""Teaching a control from two phrases: SigLIP says which of them suits each picture."""

import logging

import numpy as np

from wherewhat.controls.examples import Lesson
from wherewhat.controls.teaching import CodeChoice, Examples, control_between
from wherewhat.data import Dataset
from wherewhat.editing.passes import decoded, encoded
from wherewhat.errors import SettingsError
from wherewhat.features.siglip import Siglip
from wherewhat.metrics.batches import random_codes
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)

PICTURES = 400

# What is asked for is often rare, so fewer pictures count as having it than as lacking it.
_SHARE_WITH, _SHARE_WITHOUT = 0.125, 0.5


def from_words(
    model: CodeModel, data: Dataset | None, words: str, against: str, choice: CodeChoice
) -> Lesson:
    """From the pictures that suit `words` most, against those that suit it least."""
    if not (isinstance(words, str) and isinstance(against, str)) or not (
        "" != words.strip().casefold() != against.strip().casefold() != ""
    ):
        raise SettingsError("--words and --against must be two different phrases.")
    siglip = Siglip(model.device)
    if data is None:
        logger.info("Using the model's own samples. Real pictures, as --data, do better.")
        values = random_codes(model, PICTURES, 0)
        images = decoded(model, values)
    else:
        images = data.images(np.random.default_rng(0).permutation(len(data))[:PICTURES])
        values = encoded(model, images)
    without, wanted = siglip.phrases([against, words])
    order = (siglip.pictures(images) @ (wanted - without)).argsort()
    ordered = values.double().numpy(force=True)[order]
    lacking = ordered[: round(len(ordered) * _SHARE_WITHOUT)]
    having = ordered[::-1][: round(len(ordered) * _SHARE_WITH)]
    sides = Examples(having), Examples(lacking)
    control = control_between(*sides, choice, ends=(against, words), model_labelled=True)
    return control, {words: len(having), against: len(lacking)}
