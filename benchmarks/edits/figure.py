"""The manual's sheet of edits: every portrait with every change, whatever comes of it.

python benchmarks/edits/figure.py MODEL OUT.jpg PORTRAIT... --shifts smile=2:3 blond=7:-6

A shift is TITLE=CODE:AMOUNT. The manual's portraits are in the public domain: NASA's of Eileen
Collins (scikit-image's astronaut.png) and the US Navy's of Grace Hopper (matplotlib's sample data).
"""

import argparse

import numpy as np
from PIL import Image

import wherewhat
from wherewhat.editing.photo import PhotoEditor
from wherewhat.visualization import sheets

SIDE, MARGIN = 220, 0.3


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model")
    parser.add_argument("out")
    parser.add_argument("portraits", nargs="+")
    parser.add_argument("--shifts", nargs="+", required=True)
    arguments = parser.parse_args()

    shifts = {"original": "0:0"} | dict(text.split("=") for text in arguments.shifts)
    editor, rows = PhotoEditor(wherewhat.load(arguments.model)), []
    for portrait in arguments.portraits:
        photo, row = editor.open(portrait), []
        corners = np.reshape(photo.box, (2, 2))
        side = min((1 + 2 * MARGIN) * np.ptp(corners, axis=0).max(), *photo.size)
        first = (corners.mean(0) - side / 2).clip(0, np.subtract(photo.size, side))
        part = tuple(np.r_[first, first + side].astype(int).tolist())
        for code, amount in (shift.split(":") for shift in shifts.values()):
            codes = photo.codes.clone()
            codes[int(code)] += float(amount)
            edited = photo.preview(codes, max(photo.size), part).convert("RGB")
            row.append(np.asarray(edited.resize((SIDE, SIDE), Image.Resampling.LANCZOS)))
        rows.append(np.stack(row))
    sheets.sheet(rows, 1, column_labels=list(shifts)).convert("RGB").save(arguments.out, quality=90)


if __name__ == "__main__":
    main()
