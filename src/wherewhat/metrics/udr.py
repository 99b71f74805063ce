"""Unsupervised Disentanglement Ranking (Duan et al. 2020): good models agree with each other."""

from collections.abc import Sequence

import numpy as np

from wherewhat.data.dataset import Dataset
from wherewhat.metrics.batches import measuring
from wherewhat.metrics.labelled import Encodings
from wherewhat.metrics.rank_correlation import unit_ranks
from wherewhat.protocols import CodeModel

PICTURES = 1_000
ACTIVE_KL = 0.01


def active_codes(
    model: CodeModel, pictures: Dataset, active_by_tpl: Sequence[bool], seed: int = 0
) -> np.ndarray:
    """N×a: the active codes of up to 1,000 pictures, which are the same for every model.

    A VAE's code is active when its mean KL exceeds 0.01. Other models go by TPL's rule.
    """
    rows = np.sort(np.random.default_rng(seed).permutation(len(pictures))[:PICTURES])
    active = np.asarray(active_by_tpl)
    with measuring():
        if (divergence := model.posterior_kl(pictures.images(rows))) is not None:
            active = divergence[:, : model.control_count].mean(0).numpy(force=True) > ACTIVE_KL
    return Encodings(model, pictures).controls(rows)[:, active]


def udr(codes: Sequence[np.ndarray]) -> np.ndarray:
    """Each model's median agreement with the others, in [0, 1], from its N×a active codes.

    With R the |Spearman correlations| between two models' codes, they agree by the mean of two
    averages: max²/sum over R's rows, and over its columns. Without active codes it is 0.
    """
    counts = np.array([max(own.shape[1], 1) for own in codes])
    # Rows of zeros pad every model to one size, and add nothing to a maximum or a sum.
    ranks = np.zeros((len(codes), counts.max(), len(codes[0])), np.float32)
    for padded, own in zip(ranks, codes, strict=True):
        padded[: own.shape[1]] = unit_ranks(own.T)
    agreement = np.zeros((len(codes), len(codes)))
    for index, own in enumerate(ranks[:-1]):
        later = ranks[index + 1 :]
        products = later.reshape(-1, own.shape[1]) @ own.T
        similar = np.abs(products).reshape(len(later), len(own), len(own))
        theirs, ours = (_strength(similar, axis) for axis in (2, 1))
        agreement[index, index + 1 :] = (theirs / counts[index + 1 :] + ours / counts[index]) / 2
    others = (agreement + agreement.T)[~np.eye(len(codes), dtype=bool)]
    return np.median(others.reshape(len(codes), -1), axis=1).clip(0, 1)


def _strength(similar: np.ndarray, axis: int) -> np.ndarray:
    return (similar.max(axis) ** 2 / similar.sum(axis).clip(min=1e-12)).sum(1)
