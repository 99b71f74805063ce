"""`contrast` on malaria cells: its finding, suspects, planted shortcuts, false findings and speed.

    python benchmarks/pages/contrast.py RUN DATA
    python benchmarks/pages/contrast.py RUN DATA --parts speed --counts 20000 200000

DATA holds malaria-dataset, and RUN is a model of it that has not seen the test slides of
photo_sets.py. All parts but `speed` use `--cells` pictures of those slides, encoded once.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import wherewhat
from wherewhat.controls.contrast.analysis import Analysis, Measurements, analyse, measure
from wherewhat.controls.contrast.columns import Groups, Label, read_columns
from wherewhat.controls.contrast.shortcuts import colour_and_framing
from wherewhat.data.dataset import Dataset, to_images
from wherewhat.data.for_model import data_for

sys.path.append(str(Path(__file__).parents[1]))
from photo_sets import SETS

PARTS = ("finding", "suspects", "planted", "shuffled", "speed")
PATTERN = "{state}/{slide}_IMG_{rest}.png"


def held_out_cells(model, data: Path, split: str, count: int) -> Dataset:
    files = SETS["cells"].spread(data, split, count)
    with tempfile.TemporaryDirectory() as scratch:
        for file in files:
            (link := Path(scratch, file.parent.name, file.name)).parent.mkdir(exist_ok=True)
            link.symlink_to(file.resolve())
        return data_for(model, scratch, labels_from_path=PATTERN)


def shortcuts(analysis: Analysis) -> str:
    return ", ".join(f"{s.kind} {s.auroc:.2f}{' (found)' * s.found}" for s in analysis.shortcuts)


def finding(measured: Measurements, label: Label, groups: Groups) -> None:
    analysis = analyse(measured, label, groups, seed=0)
    for effect in analysis.effects[:3]:
        within = effect.tested.folded()
        print(
            f"control {effect.code}: AUROC {effect.overall.folded().auroc:.3f}, within slides "
            f"{within.auroc:.3f} ({within.low:.3f} to {within.high:.3f})"
        )
    print(f"shortcuts: {shortcuts(analysis)}")


def suspects(measured: Measurements, label: Label, groups: Groups, trials: int = 5) -> None:
    """Swaps 2% of the labels, and counts those among the first 100 suspects."""
    count, shares = len(label.values), []
    for seed in range(trials):
        swapped = np.random.default_rng(seed).permutation(count) < 0.02 * count
        analysis = analyse(measured, replace(label, values=label.values ^ swapped), groups, seed)
        first = np.argsort(-analysis.predictions.doubt)[:100]
        shares.append(swapped[first].sum() / swapped.sum())
    print(f"swapped labels among the first 100 suspects: {np.round(shares, 2).tolist()}")


def planted(measured: Measurements, cells: Dataset) -> None:
    """On a random half of the cells, so that nothing else tells the two classes apart."""
    marked = np.random.default_rng(0).random(len(cells)) < 0.5
    label = Label("half", marked.astype(int), ["plain", "marked"])
    for name in ("tint", "corner mark"):
        pixels = cells.pixels(np.arange(len(cells))).copy()
        if name == "tint":
            pixels[marked] = (pixels[marked] * [1, 1, 0.9]).round()
        else:
            side = pixels.shape[1] // 16
            pixels[marked, :side, :side] = 255
        colour, framing = colour_and_framing(to_images(pixels))
        analysis = analyse(replace(measured, colour=colour, framing=framing), label, None, seed=0)
        print(f"planted {name}: {shortcuts(analysis)}")


def shuffled(measured: Measurements, label: Label, groups: Groups, trials: int) -> None:
    by_picture = by_slide = by_slide_ungrouped = 0
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        loose = replace(label, values=rng.permutation(label.values))
        whole = replace(label, values=rng.permutation(len(groups))[groups.index] % 2)
        by_picture += analyse(measured, loose, None, seed).found
        by_slide += analyse(measured, whole, groups, seed).found
        if seed < 10:
            by_slide_ungrouped += analyse(measured, whole, None, seed).found
    print(f"of {trials} shuffles by picture, {by_picture} report anything")
    print(f"of {trials} shuffles by slide, {by_slide} do with --group")
    print(f"of the first {min(trials, 10)} of those, {by_slide_ungrouped} do without it")


def speed(model, cells: Dataset, counts: list[int]) -> None:
    """The whole call, from an array and a table to the page. The cells are repeated as needed."""
    for count in counts:
        rows = np.random.default_rng(0).permutation(max(count, len(cells)))[:count] % len(cells)
        with tempfile.TemporaryDirectory() as scratch:
            np.save(data := Path(scratch, "cells.npy"), cells.pixels(rows))
            lines = map("{},{}".format, cells.label("state")[rows], cells.label("slide")[rows])
            (table := Path(scratch, "cells.csv")).write_text("\n".join(["state,slide", *lines]))
            started, processor = time.perf_counter(), time.process_time()
            out = Path(scratch, "page.html")
            wherewhat.contrast(model, data, "state", group="slide", labels=table, out=out)
            seconds, processor = time.perf_counter() - started, time.process_time() - processor
            print(f"{count:,} pictures: {seconds:.0f} s, and {processor:.0f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS[:-1])
    parser.add_argument("--split", choices=("test", "tune"), default="test")
    parser.add_argument("--cells", type=int, default=2_000)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--counts", type=int, nargs="+", default=[20_000, 200_000])
    options = parser.parse_args()
    model = wherewhat.load(options.run)
    cells = held_out_cells(model, options.data, options.split, options.cells)
    if "speed" in options.parts:
        speed(model, cells, options.counts)
    if set(options.parts) == {"speed"}:
        return
    rows, label, groups, _ = read_columns(cells.labels, "state", "slide")
    print(f"{len(rows):,} cells of {len(groups)} slides")
    measured = measure(model, cells, rows)
    if "finding" in options.parts:
        finding(measured, label, groups)
    if "suspects" in options.parts:
        suspects(measured, label, groups)
    if "planted" in options.parts:
        planted(measured, cells)
    if "shuffled" in options.parts:
        shuffled(measured, label, groups, options.trials)


if __name__ == "__main__":
    main()
