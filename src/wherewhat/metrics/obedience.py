"""Obedience: whether the decoder draws what a control measures. It needs no labels.

A control is moved from its 3rd to its 97th percentile among real pictures, and the encoder reads
it back from the two decoded pictures. Obedience is the median share of the move that is read back.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wherewhat.metrics.base import Job, Measurement, Metric
from wherewhat.metrics.batches import measuring
from wherewhat.metrics.labelled import Encodings
from wherewhat.progress import progress_bar
from wherewhat.protocols import CodeModel

EDITABLE = 0.5
"""From this obedience on, a control is said to edit pictures, and not only to measure them."""

_PERCENTILES = (0.03, 0.97)
_SCORED_CONTROLS, _EDITED_PICTURES, _PERCENTILE_PICTURES = 12, 24, 500


@dataclass(frozen=True)
class Obedience:
    per_control: np.ndarray

    @property
    def score(self) -> float:
        """The median over the first twelve controls."""
        return float(np.median(self.per_control[:_SCORED_CONTROLS]))


def obedience(model: CodeModel, codes: Tensor, pictures: int, controls: int) -> Obedience:
    """Of the first `controls` controls.

    codes: N×d, of real pictures in random order. All give the percentiles.
    pictures: how many of them are edited.
    """
    ends, starts = codes.quantile(codes.new_tensor(_PERCENTILES), dim=0), codes[:pictures]
    shares = np.zeros(controls)
    with measuring(), progress_bar("obedience", controls) as bar:
        for control, (low, high) in enumerate(ends.T[:controls].tolist()):
            moved = starts.repeat(2, 1)
            moved[: len(starts), control], moved[len(starts) :, control] = low, high
            at_low, at_high = model.encode(model.generate(moved))[:, control].chunk(2)
            if high > low:
                shares[control] = float((at_high - at_low).quantile(0.5)) / (high - low)
            bar.advance()
    return Obedience(shares)


def _measure(job: Job) -> Measurement:
    assert job.pictures is not None
    rows = np.random.default_rng(job.seed).permutation(len(job.pictures))[:_PERCENTILE_PICTURES]
    codes = torch.from_numpy(Encodings(job.model, job.pictures, job.batch_size)(rows)).float()
    controls = min(job.model.control_count, _SCORED_CONTROLS)
    found = obedience(job.model, codes, _EDITED_PICTURES, controls)
    settings = {"pictures": min(_EDITED_PICTURES, len(rows)), "real": len(rows)}
    return Measurement(
        {"obedience": found.score}, settings, {"per_control": found.per_control.tolist()}
    )


OBEDIENCE = Metric("obedience", ("generator", "encoder", "pictures"), _measure)
