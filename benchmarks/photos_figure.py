"""The README's picture: generated samples, with one named code moved in each row.

    python benchmarks/photos_figure.py docs/images/photos.png \\
        FACES:smile=8,fringe=11,masculine=10,hair=3 SHOES:height=3,red=1,light=0,green=2
"""

import argparse

import torch
from PIL import Image

import wherewhat
from wherewhat.visualization.sheets import sheet
from wherewhat.visualization.tiles import typical_codes

VALUES = torch.linspace(-2, 2.5, 6)


def panel(argument, seed):
    run, _, named = argument.rpartition(":")
    model, codes = wherewhat.load(run), dict(pair.split("=") for pair in named.split(","))
    rows = []
    for code, start in zip(codes.values(), typical_codes(model, len(codes), seed), strict=True):
        moved = start.repeat(len(VALUES), 1)
        moved[:, int(code)] = VALUES
        rows.append((model.generate(moved).permute(0, 2, 3, 1) * 255).round().byte().numpy())
    return sheet(rows, 1, row_labels=list(codes))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    parser.add_argument("models", nargs="+", metavar="RUN:NAME=CODE,…")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    panels = [panel(argument, options.seed) for argument in options.models]
    size = (sum(p.width for p in panels), max(p.height for p in panels))
    page = Image.new("RGB", size, panels[0].getpixel((0, 0)))
    for index, picture in enumerate(panels):
        page.paste(
            picture, (sum(p.width for p in panels[:index]), (page.height - picture.height) // 2)
        )
    page.save(options.out)


if __name__ == "__main__":
    main()
