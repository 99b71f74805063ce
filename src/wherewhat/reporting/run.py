"""What is known of a model's training: its settings and its log."""

import json
import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from wherewhat.config.toml import load_config, read_toml
from wherewhat.data.dataset import Dataset
from wherewhat.data.holdout import training_split
from wherewhat.errors import SettingsError
from wherewhat.methods.base import History, Remedy, Symptom
from wherewhat.methods.settings import Config
from wherewhat.protocols import CodeModel
from wherewhat.registry import method_of

_MOST_POINTS = 200


@dataclass(frozen=True)
class Run:
    """Of a wrapped model, nothing is known."""

    config: Config | None = None
    history: History = field(default_factory=dict)
    kimg: float | None = None
    picture_count: int | None = None
    """Of the training pictures, if the report was given those."""
    has_time_left: bool = False
    """Whether the run was given minutes, which have yet to run out."""

    @classmethod
    def of(cls, model: CodeModel, pictures: Dataset | None) -> "Run":
        provenance, folder = model.provenance, model.run_folder
        history = read_history(Path(folder, "log.jsonl")) if folder else {}
        config, has_time_left = None, False
        with suppress(SettingsError):
            config = load_config(provenance.config)
            if folder and config.training.minutes:
                # A run that ends writes the length that it reached in place of its minutes.
                has_time_left = "minutes" in read_toml(Path(folder, "config.toml"))["training"]
        split = training_split(model, pictures) if pictures else None
        return cls(config, history, provenance.kimg, split and len(split[0]), has_time_left)

    @property
    def description(self) -> str:
        """The method's own account of what it trains."""
        return method_of(self.config).description if self.config else ""

    def advice(self, symptom: Symptom) -> Remedy | None:
        return method_of(self.config).advice(symptom, self.config) if self.config else None


def read_history(log: Path) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """kimg and value of each `loss/…` and `score/…` key, averaged down to at most 200 points.

    A torn or foreign line is skipped. Where a resumed run logged a point twice, the later counts.
    """
    if not log.is_file():
        return {}
    series: defaultdict[str, dict[float, float]] = defaultdict(dict)
    for line in log.read_bytes().splitlines():
        with suppress(ValueError, AttributeError, KeyError):
            entries = json.loads(line, parse_int=float).items()
            numbers = {key: x for key, x in entries if isinstance(x, float) and math.isfinite(x)}
            kimg = numbers["kimg"]
            for key, value in numbers.items():
                if key.startswith(("loss/", "score/")):
                    series[key][kimg] = value
    return {key: _thinned(points) for key, points in series.items()}


def _thinned(points: dict[float, float]) -> tuple[np.ndarray, np.ndarray]:
    parts = np.array_split(np.array(sorted(points.items())), min(len(points), _MOST_POINTS))
    kimg, values = np.array([part.mean(axis=0) for part in parts]).T
    return kimg, values
