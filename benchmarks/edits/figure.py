"""The manual's sheet of edits: every portrait with every change, whatever comes of it.

python benchmarks/edits/figure.py MODEL OUT.jpg PORTRAIT... --set smile=2:2.3 blond=6:-3.5

A change is TITLE=CODE:VALUE. The manual's portraits are in the public domain: NASA's of Eileen
Collins (scikit-image's astronaut.png) and the US Navy's of Grace Hopper (matplotlib's sample data).
Its cat is scikit-image's chelsea.png, by Stefan van der Walt (CC0).
"""

import argparse

import numpy as np
from PIL import Image

import wherewhat
from wherewhat.editing.photo import PhotoEditor
from wherewhat.visualization import sheets

SIDE, MARGIN = 240, 0.25


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model")
    parser.add_argument("out")
    parser.add_argument("portraits", nargs="+")
    parser.add_argument("--set", nargs="+", required=True)
    arguments = parser.parse_args()

    changes = dict(text.split("=") for text in arguments.set)
    editor, rows = PhotoEditor(wherewhat.load(arguments.model)), []
    for portrait in arguments.portraits:
        photo, row = editor.open(portrait), []
        corners = np.reshape(photo.box, (2, 2))
        side = min((1 + 2 * MARGIN) * np.ptp(corners, axis=0).max(), *photo.size)
        first = (corners.mean(0) - side / 2).clip(0, np.subtract(photo.size, side))
        part = tuple(np.r_[first, first + side].astype(int).tolist())
        variants = photo.codes.repeat(1 + len(changes), 1)
        for codes, change in zip(variants[1:], changes.values(), strict=True):
            code, value = change.split(":")
            codes[int(code)] = float(value)
        for codes in variants:
            edited = photo.preview(codes, max(photo.size), part).convert("RGB")
            row.append(np.asarray(edited.resize((SIDE, SIDE), Image.Resampling.LANCZOS)))
        rows.append(np.stack(row))
    titles = ["original", *changes]
    sheets.sheet(rows, 1, column_labels=titles).convert("RGB").save(arguments.out, quality=90)


if __name__ == "__main__":
    main()
