"""Which codes to show first, of a model that has too many to show alike."""

import numpy as np

from wherewhat.protocols import CodeModel

MOST_SHOWN_ALIKE = 32
LEADING = 12
# One code among many is faint by design, so it is judged from end to end: five standard
# deviations, which is about this many times as far as resampling it moves it.
ENDS_OVER_RESAMPLING = 4


def has_many_codes(model: CodeModel) -> bool:
    return model.latent_dim > MOST_SHOWN_ALIKE


def leading_codes(model: CodeModel) -> list[int]:
    """Every code, or the first dozen of many. Nothing is measured."""
    return list(range(model.control_count))[: LEADING if has_many_codes(model) else None]


def shown_order(model: CodeModel, lengths: np.ndarray) -> list[int]:
    """Largest TPL first. Many codes keep the model's own order, which is taken to rank them."""
    if has_many_codes(model):
        return list(range(model.control_count))
    return np.argsort(-lengths, kind="stable").tolist()
