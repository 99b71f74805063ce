"""The paper's two figures, from generated samples: masks beside traversals, and attribute transfer.

python benchmarks/photos_gan_figure.py docs/images/photos-gan.png RUN fringe=15 smile=5 …
"""

import argparse

import numpy as np
import torch
from PIL import Image

import wherewhat
from wherewhat.visualization.sheets import sheet
from wherewhat.visualization.tiles import as_tiles, generate_tiles, typical_codes

VALUES = torch.linspace(-2.5, 2.5, 5)
FACES = 4


def traversals(model, named, seed):
    rows = []
    for code, start in zip(named.values(), typical_codes(model, len(named), seed), strict=True):
        moved = start.repeat(len(VALUES), 1)
        moved[:, code] = VALUES
        mask = model.masks(start[None])[:, code, None]
        images = model.generate(moved)
        lit = images[len(VALUES) // 2] * (0.2 + 0.8 * mask / mask.max())
        rows.append(as_tiles(torch.cat([lit, images])))
    columns = ["mask", *(f"{value:g}" for value in VALUES)]
    return sheet(rows, 1, row_labels=list(named), column_labels=columns)


def transfers(model, named, seed):
    """Each row's source is the one of 50 samples that has the most of that code."""
    faces = typical_codes(model, FACES, seed + 1)
    samples = torch.randn(50, model.latent_dim, generator=torch.Generator().manual_seed(seed))
    shown = generate_tiles(model, faces)
    rows = [np.concatenate([np.zeros_like(shown[:1]), shown])]
    for code in named.values():
        source, changed = samples[samples[:, code].abs().argmax()], faces.clone()
        changed[:, code] = source[code]
        rows.append(generate_tiles(model, torch.cat([source[None], changed])))
    return sheet(rows, 1, row_labels=["", *named], column_labels=["source"] + [""] * FACES)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    parser.add_argument("run")
    parser.add_argument("codes", nargs="+", metavar="NAME=CODE")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    model = wherewhat.load(options.run)
    named = {name: int(code) for name, code in (pair.split("=") for pair in options.codes)}
    left, right = (panel(model, named, options.seed) for panel in (traversals, transfers))
    page = Image.new("RGB", (left.width + right.width, right.height), left.getpixel((0, 0)))
    page.paste(left, (0, right.height - left.height))
    page.paste(right, (left.width, 0))
    page.save(options.out)


if __name__ == "__main__":
    main()
