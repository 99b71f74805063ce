"""The README's picture: generated samples, with one named code moved in each row.

    python benchmarks/photos_figure.py docs/images/photos.png \\
        FACES:turn=1,smile=2,fringe=7 CELLS:parasite=0,stain=1,size=3
"""

import argparse
from itertools import accumulate

import torch
from PIL import Image

import wherewhat
from wherewhat.editing.filters import within
from wherewhat.visualization.sheets import sheet
from wherewhat.visualization.tiles import typical_codes

VALUES, SIDE, ACROSS, GAP = torch.linspace(-2, 2, 5), 64, 3, 12


def panel(argument, seed):
    run, _, named = argument.rpartition(":")
    model, codes = wherewhat.load(run), dict(pair.split("=") for pair in named.split(","))
    rows = []
    for code, start in zip(codes.values(), typical_codes(model, len(codes), seed), strict=True):
        moved = start.repeat(len(VALUES), 1)
        moved[:, int(code)] = VALUES
        images = within(model.generate(moved), SIDE).clamp(0, 1)
        rows.append((images.permute(0, 2, 3, 1) * 255).round().byte().numpy())
    return sheet(rows, 1, row_labels=list(codes))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    parser.add_argument("models", nargs="+", metavar="RUN:NAME=CODE,…")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    panels = [panel(argument, options.seed) for argument in options.models]
    width = max(each.width for each in panels)
    rows = [panels[start : start + ACROSS] for start in range(0, len(panels), ACROSS)]
    tops = [0, *accumulate(max(each.height for each in row) + GAP for row in rows)]
    page = Image.new("RGB", (width * len(rows[0]), tops[-1] - GAP), panels[0].getpixel((0, 0)))
    for row, top in zip(rows, tops, strict=False):
        for column, picture in enumerate(row, 1):
            page.paste(picture, (column * width - picture.width, top))
    page.save(options.out)


if __name__ == "__main__":
    main()
