"""The typical distance between two real pictures: the scale on which a code is negligible."""

import numpy as np

from wherewhat.features import Distance
from wherewhat.metrics.batches import batch_for, measuring, slices
from wherewhat.protocols import Pictures
from wherewhat.sizes import pixel_count

_PAIRS = 256
_FEWEST_PAIRS = 32
_PIXELS = _PAIRS * 64**2


def typical_distance(pictures: Pictures, distance: Distance) -> float:
    """The mean distance over random pairs of different pictures: 256, or fewer above 64 px."""
    count = len(pictures)
    if count < 2:
        return 0.0
    pairs = min(_PAIRS, max(_PIXELS // pixel_count(pictures.resolution), _FEWEST_PAIRS))
    rng = np.random.default_rng(0)
    first = rng.integers(count, size=pairs)
    second = (first + rng.integers(1, count, size=pairs)) % count
    total = 0.0
    with measuring():
        for part in slices(pairs, batch_for(pictures.resolution, distance.device)):
            total += float(
                distance(pictures.images(first[part]), pictures.images(second[part])).sum()
            )
    return total / pairs
