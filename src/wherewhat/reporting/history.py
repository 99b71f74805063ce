"""The curves in a run's log."""

import json
import math
from collections import defaultdict
from pathlib import Path

import numpy as np

_MOST_POINTS = 200


def read_history(log: Path) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """kimg and value of each `loss/…` and `score/…` key, averaged down to at most 200 points.

    A torn or foreign line is skipped. Where a resumed run logged a point twice, the later counts.
    """
    if not log.is_file():
        return {}
    series: defaultdict[str, dict[float, float]] = defaultdict(dict)
    with log.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            numbers = _numbers(line)
            for key, value in numbers.items():
                if "kimg" in numbers and key.startswith(("loss/", "score/")):
                    series[key][numbers["kimg"]] = value
    return {key: _thinned(points) for key, points in series.items()}


def _numbers(line: str) -> dict[str, float]:
    try:
        record = json.loads(line, parse_int=float)
    except ValueError:
        return {}
    entries = record.items() if isinstance(record, dict) else ()
    return {key: x for key, x in entries if isinstance(x, float) and math.isfinite(x)}


def _thinned(points: dict[float, float]) -> tuple[np.ndarray, np.ndarray]:
    parts = np.array_split(np.array(sorted(points.items())), min(len(points), _MOST_POINTS))
    kimg, values = np.array([part.mean(axis=0) for part in parts]).T
    return kimg, values
