"""Total AUROC Difference (Yeats et al. 2022), for yes-or-no attributes."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
from scipy.special import entr
from scipy.stats import rankdata

from wherewhat.errors import DataError
from wherewhat.metrics.base import Job, Measurement, Metric

logger = logging.getLogger(__name__)

LEAST_AUROC = 0.75
MOST_OVERLAP = 0.2


@dataclass(frozen=True)
class Attribute:
    name: str
    code: int
    auroc: float
    runner_up: int
    runner_up_auroc: float
    overlap: float
    """The largest mutual information with another attribute, over this one's entropy."""
    kept: bool


@dataclass(frozen=True)
class Tad:
    attributes: list[Attribute]
    auroc: np.ndarray
    """D×K, for the K attributes: max(AUROC, 1 − AUROC)."""
    left_out: list[str]
    """The factors that do not have exactly two values."""

    @property
    def scores(self) -> dict[str, float]:
        kept = [entry for entry in self.attributes if entry.kept]
        return {
            "tad": float(sum(entry.auroc - entry.runner_up_auroc for entry in kept)),
            "tad_captured": sum(entry.auroc >= LEAST_AUROC for entry in self.attributes),
            "tad_kept": len(kept),
        }


def total_auroc_difference(
    codes: np.ndarray, classes: np.ndarray, names: Sequence[str] | None = None
) -> Tad:
    """Σ over the kept attributes of the best code's AUROC less the second best's.

    `codes` is N×D. `classes` is N×K booleans or class indices; a negative one is a missing label.
    An attribute is kept if its best code reaches 0.75, and no other attribute's mutual
    information with it exceeds 20% of its entropy.
    """
    codes, classes = np.asarray(codes), np.asarray(classes, dtype=np.float64)
    if codes.ndim != 2 or classes.ndim != 2 or len(codes) != len(classes):
        raise DataError(f"tad needs N×D codes and N×K labels, not {codes.shape}, {classes.shape}.")
    if codes.shape[1] < 2 or not np.isfinite(codes).all():
        raise DataError("tad needs at least two codes, and every value finite.")
    usable = two_valued(classes)
    if not usable.any():
        raise DataError("tad needs a factor with exactly two values. Negative labels are missing.")
    titles = np.array(range(len(usable)) if names is None else names).astype(str)
    chosen = classes[:, usable]
    yes = chosen == np.nanmax(chosen, axis=0)
    no = (chosen >= 0) & ~yes

    if (yes | no).all():
        auroc = auroc_from_ranks(rankdata(codes.T, axis=1), yes)
    else:
        auroc = np.stack([_auroc(code, yes, no) for code in codes.T])
    attributes = []
    for name, column, overlap in zip(titles[usable], auroc.T, _overlaps(yes, no), strict=True):
        best, second = np.argsort(-column, kind="stable")[:2].tolist()
        attributes.append(
            Attribute(
                name=str(name),
                code=best,
                auroc=float(column[best]),
                runner_up=second,
                runner_up_auroc=float(column[second]),
                overlap=float(overlap),
                kept=bool(column[best] >= LEAST_AUROC and overlap <= MOST_OVERLAP),
            )
        )
    return Tad(attributes, auroc, titles[~usable].tolist())


def two_valued(classes: np.ndarray) -> np.ndarray:
    """K booleans: which columns of N×K class indices hold exactly two classes."""
    return np.array([len(np.unique(column[column >= 0])) == 2 for column in classes.T], dtype=bool)


def auroc_from_ranks(ranks: np.ndarray, yes: np.ndarray) -> np.ndarray:
    """D×K of max(AUROC, 1 − AUROC), from D×N mid-ranks and N×K booleans: Mann and Whitney's U."""
    yeses = yes.sum(axis=0)
    pairs = yeses * (len(yes) - yeses)
    won = ranks @ yes.astype(np.float64) - yeses * (yeses + 1) / 2
    return np.maximum(won, pairs - won) / pairs


def _auroc(code: np.ndarray, yes: np.ndarray, no: np.ndarray) -> np.ndarray:
    """K: the share of (yes, no) pairs that one code orders alike. A tie counts half.

    One sort serves every attribute, whichever labels it lacks.
    """
    order = np.argsort(code)
    ranked = code[order]
    noes_before = np.zeros((len(code) + 1, no.shape[1]), dtype=np.int32)
    np.cumsum(no[order], axis=0, out=noes_before[1:])
    below, through = (noes_before[ranked.searchsorted(ranked, side)] for side in ("left", "right"))
    twice_won = ((below + through) * yes[order]).sum(axis=0, dtype=np.int64)
    twice_pairs = 2 * yes.sum(axis=0) * no.sum(axis=0)
    return np.maximum(twice_won, twice_pairs - twice_won) / twice_pairs


def _overlaps(yes: np.ndarray, no: np.ndarray) -> np.ndarray:
    """K: max over j ≠ k of I(k; j) / H(k). Each pair counts the rows that have both labels."""
    values = np.stack([no, yes]).astype(np.float64)
    joint = values.transpose(0, 2, 1)[:, None] @ values[None]  # 2×2×K×K
    joint /= np.maximum(joint.sum(axis=(0, 1)), 1)
    mutual = entr(joint.sum(0)).sum(0) + entr(joint.sum(1)).sum(0) - entr(joint).sum(axis=(0, 1))
    entropy = mutual.diagonal().copy()
    np.fill_diagonal(mutual, 0)
    return mutual.max(axis=1) / entropy


def job_tad(job: Job) -> Tad:
    labelled = job.labelled
    rows = labelled.rows()
    return total_auroc_difference(labelled.codes(rows), labelled.factors[rows], labelled.names)


def _measure(job: Job) -> Measurement:
    found = job_tad(job)
    if found.left_out:
        names = ", ".join(map(repr, found.left_out))
        logger.warning("Left out of tad, for having more than two values: %s.", names)
    settings = job.labelled.settings() | {"least_auroc": LEAST_AUROC, "most_overlap": MOST_OVERLAP}
    details = {
        "attributes": [asdict(entry) for entry in found.attributes],
        "auroc": found.auroc.tolist(),
        "left_out": found.left_out,
    }
    return Measurement(found.scores, settings, details)


TAD = Metric("tad", ("encoder", "labels", "attributes", "two codes"), _measure)
