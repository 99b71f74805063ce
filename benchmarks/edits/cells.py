"""Removing and adding a malaria parasite with one unsupervised control.

python benchmarks/edits/cells.py DATA MODEL WORK [--split tune] [--count 100]

DATA is as in photo_sets.py. The judge is arithmetic: inside the eroded cell at 96 px, the median of
green less its darkest 3×3 mean, cut at its median over 400 training cells. The stain is the
median colour. The labels of those cells say which slider to move, and which way. A sheet to
look at is left in WORK.
"""

import argparse
import io
import sys
from pathlib import Path

import numpy as np
from faces import strongest, training_controls
from judge import shuffled
from PIL import Image
from scipy import ndimage
from sklearn.metrics import roc_auc_score

import wherewhat
from wherewhat.editing.photo import PhotoEditor

sys.path.append(str(Path(__file__).parents[1]))
from photo_sets import SETS

SIDE, EROSION, CELLS = 96, 4, 400
# The control's values, in standard deviations, chosen on the tuning split.
CLEAN, INFECTED = -2.0, 2.0


def small(file):
    return np.asarray(
        Image.open(file).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    )


def judged(pixels):
    """The darkness of the darkest spot, and the stain."""
    colours = pixels / 255
    inside = ndimage.binary_erosion(colours.max(2) > 0.1, iterations=EROSION)
    green = ndimage.uniform_filter(colours[..., 1], 3)
    stain = np.median(colours[inside], axis=0)
    return stain[1] - green[inside].min(), stain


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name in ("data", "model", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--split", choices=("test", "tune"), default="test")
    parser.add_argument("--count", type=int, default=100)
    arguments = parser.parse_args()

    model = wherewhat.load(arguments.model)
    training, files = (
        shuffled(SETS["cells"].files(arguments.data, split))[:CELLS]
        for split in ("train", arguments.split)
    )
    labels = [file.parent.name == "Parasitized" for file in training]
    controls = training_controls(model, training, arguments.work)
    code, sign = strongest([roc_auc_score(labels, values) - 0.5 for values in controls.T])
    cut = np.median([judged(small(file))[0] for file in training])
    darkness = np.array([judged(small(file))[0] for file in files])
    print(f"The cut is {cut:.3f}. The split's own median is {np.median(darkness):.3f}.")
    editor, rows = PhotoEditor(model), []
    for title, is_infected, value in (("removed", True, CLEAN), ("added", False, INFECTED)):
        flips, stains, pairs = [], [], []
        for row in np.flatnonzero((darkness > cut) == is_infected)[: arguments.count]:
            photo = editor.open(files[row])
            codes = photo.codes.clone()
            codes[code] = sign * value
            pairs.append([small(files[row]), small(io.BytesIO(photo.file(codes)[0]))])
            (_, stain), (spot, new_stain) = map(judged, pairs[-1])
            flips.append((spot > cut) != is_infected)
            stains.append(np.abs(new_stain - stain).max())
        rows.append(np.hstack([np.vstack(pair) for pair in pairs[:14]]))
        print(
            f"{title}, control {code}: the verdict flips for {np.mean(flips):.2f} (target 0.7); "
            f"the stain moves by {np.mean(stains):.3f} (0.02), and by {np.max(stains):.3f} at most",
            flush=True,
        )
    Image.fromarray(np.vstack(rows)).save(arguments.work / "cells.png")


if __name__ == "__main__":
    main()
