"""Where each of a model's many codes acts, and which few are worth showing in full."""

import numpy as np
import torch

from wherewhat.metrics.many_codes import LEADING
from wherewhat.protocols import CodeModel

_MOST_NAMED = 24
_LOCAL = 12
# Two codes whose places are more alike than this cosine are not both chosen.
_MOST_OVERLAP = 0.7


def stored_places(model: CodeModel) -> np.ndarray | None:
    """d×H×W: the change that training measured for each code, smoother than a few draws give."""
    if not model.photographic:
        return None
    with torch.no_grad():
        places = model.masks(torch.zeros(1, model.latent_dim))[0].numpy()
    return places if places.min() < 0.99 else None  # An unfinished run has measured none.


def featured_codes(model: CodeModel, live: np.ndarray, strengths: np.ndarray) -> list[int]:
    """The first live codes, those with names, and strong ones that act in different places."""
    chosen = np.flatnonzero(live)[:LEADING].tolist()
    named = {code for codes in model.code_names.values() for code in codes if live[code]}
    chosen += sorted(named - set(chosen))[:_MOST_NAMED]
    if (places := stored_places(model)) is not None:
        others = np.setdiff1d(np.flatnonzero(live), chosen)
        chosen += others[spread_out(places[others], strengths[others], _LOCAL)].tolist()
    return sorted(chosen)


def spread_out(places: np.ndarray, strengths: np.ndarray, count: int) -> list[int]:
    """Up to `count` of the N×H×W places, no two alike. The subject is taken to be in the middle."""
    rows, columns = (np.sin(np.pi * (np.arange(n) + 0.5) / n) for n in places.shape[1:])
    energy = np.square(places, dtype=float).reshape(len(places), len(rows) * len(columns)) + 1e-12
    central = energy @ np.outer(rows, columns).ravel() / energy.sum(1)
    energy /= np.linalg.norm(energy, axis=1, keepdims=True)
    chosen: list[int] = []
    for one in np.argsort(-strengths * central, kind="stable").tolist():
        if len(chosen) < count and (energy[chosen] @ energy[one] <= _MOST_OVERLAP).all():
            chosen.append(one)
    return chosen
