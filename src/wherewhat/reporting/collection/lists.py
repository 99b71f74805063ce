"""What `browse` finds: pictures along each code, the worst fits, and near-duplicates."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wherewhat import display
from wherewhat.data.dataset import Dataset
from wherewhat.protocols import CodeModel
from wherewhat.reporting import tiles
from wherewhat.reporting.collection.duplicates import near_duplicates
from wherewhat.reporting.collection.fits import encode_and_fit

FORMAT_VERSION = 1
WORST_FITS = 100
AT_EACH_END, BETWEEN_ENDS = 4, 8
# The pictures between the ends come from one sample, so that the codes share their thumbnails.
SAMPLE = 4_000
_IN_A_NOTEBOOK = 8

Entry = dict[str, Any]
"""A picture: its `index` in the data, its `name` (None in an array), and perhaps a figure."""


@dataclass(frozen=True, repr=False, eq=False)
class Collection:
    path: Path
    """The page."""
    pictures: Dataset
    codes: np.ndarray
    """N×d."""
    misfits: np.ndarray | None
    """N: the reconstruction error, where a typical picture has 1. None without a generator."""
    along_codes: list[Entry]
    """For each `code`: its `name`, and `pictures` from the lowest `value` to the highest."""
    worst_fits: list[Entry]
    """Each with its `misfit`, the worst first."""
    duplicates: list[list[Entry]]

    def __repr__(self) -> str:
        return f"<Collection of {self.summary()} Page: {self.path}>"

    def _repr_html_(self) -> str:
        def shown(entries: list[Entry]) -> display.Html:
            return display.row(
                display.picture(self.pictures.pixels([entry["index"]])[0], title(entry), 96)
                for entry in entries[:_IN_A_NOTEBOOK]
            )

        parts: list[object] = [self.summary()]
        if self.worst_fits:
            parts += [display.heading("Worst fits"), shown(self.worst_fits)]
        if self.duplicates:
            parts += [display.heading("Near-duplicates"), *map(shown, self.duplicates[:3])]
        return display.block(*parts, str(self.path))

    def summary(self) -> str:
        copies = sum(len(group) - 1 for group in self.duplicates)
        return f"{len(self.codes):,} picture(s), of which {copies:,} repeat another."

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "path": str(self.path),
            "count": len(self.codes),
            "along_codes": self.along_codes,
            "worst_fits": self.worst_fits,
            "duplicates": self.duplicates,
        }


def title(entry: Entry) -> str:
    return entry["name"] or f"picture {entry['index']}"


def sample_rows(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)[:SAMPLE]


def survey(model: CodeModel, pictures: Dataset, path: Path, seed: int) -> Collection:
    codes, misfits = encode_and_fit(model, pictures)
    sample, names = sample_rows(len(pictures), seed), pictures.names

    def entry(row: int, **figures: float) -> Entry:
        rounded = {key: float(f"{value:.5g}") for key, value in figures.items()}
        return {"index": int(row), "name": names[row] if names else None, **rounded}

    along_codes = [
        {
            "code": code,
            "name": tiles.code_title(model, code) or None,
            "pictures": [entry(row, value=values[row]) for row in _along(values, sample)],
        }
        for code, values in enumerate(codes.T)
    ]
    worst_fits = []
    if misfits is not None:
        worst = np.argsort(-misfits, kind="stable")[:WORST_FITS]
        worst_fits = [entry(row, misfit=misfits[row]) for row in worst]
    duplicates = [[entry(row) for row in group] for group in near_duplicates(pictures)]
    return Collection(path, pictures, codes, misfits, along_codes, worst_fits, duplicates)


def _along(values: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """The lowest few rows, rows at even quantiles, and the highest few."""
    order = np.argsort(values, kind="stable")
    if len(order) <= 2 * AT_EACH_END + BETWEEN_ENDS:
        return order
    inner = order[AT_EACH_END:-AT_EACH_END]
    inner = inner[np.isin(inner, sample)]
    between = inner[((np.arange(BETWEEN_ENDS) + 0.5) * len(inner) / BETWEEN_ENDS).astype(int)]
    return np.concatenate([order[:AT_EACH_END], between, order[-AT_EACH_END:]])
