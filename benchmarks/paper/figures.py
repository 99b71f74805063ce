"""The paper's qualitative figures, from generated samples of a PS-SC model.

    python benchmarks/paper/figures.py masks RUN --train builtin:objects-1
    python benchmarks/paper/figures.py transfer RUN
    python benchmarks/paper/figures.py rotation RUN

With --train it first trains RUN on that data, or goes on with it. `transfer` and `rotation` take
the codes that `wherewhat name` has named, and so does `masks` if there are any.
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image
from scipy import ndimage

import wherewhat
from wherewhat.config.toml import parse_assignments
from wherewhat.features import load_distance
from wherewhat.metrics.rotation import rotation_curves
from wherewhat.visualization.sheets import readable_scale, sheet
from wherewhat.visualization.tiles import as_tiles

VALUES = torch.linspace(-2.5, 2.5, 5)
TARGETS, SOURCES, TRUNCATION = 5, 50, 0.6
EDGE_SIDE, EDGE_BLUR, DARKEST_EDGE = 64, 0.5, 0.2
# As in the paper's models of Clevr: ten codes, each with one rectangle.
FOR_SCENES = {
    "generator.layers": [
        "Const:128 SC-1-2 Noise-1 SC-1-2 Conv-id-1",
        "Deconv-1:96 SC-1-2 Noise-1 SC-1-2",
        "Deconv-1:64 SC-1-2 Noise-1",
        "Deconv-1:24",
        "Shuffle",
    ],
    "generator.spread_masks": False,
    "data.mirror": False,
    "training.kimg": 40,
}


def with_edge_maps(data: str) -> np.ndarray:
    """The pictures, and each again as dark lines on white: N×64×64×3 bytes."""
    pictures = wherewhat.open_dataset(data, EDGE_SIDE, channels=3, fit="pad")
    pixels = pictures.pixels(np.arange(len(pictures)))
    slopes = [ndimage.gaussian_gradient_magnitude(each.mean(2) / 255, EDGE_BLUR) for each in pixels]
    lines = 255 * (1 - np.clip(np.stack(slopes) / DARKEST_EDGE, 0, 1) ** 2)
    return np.concatenate([pixels, lines.astype(np.uint8)[..., None].repeat(3, 3)])


def named_codes(model) -> dict[str, list[int]]:
    if not model.code_names:
        raise SystemExit("Name some codes first, with wherewhat name.")
    return {name: list(codes) for name, codes in model.code_names.items()}


def labelled_sheet(rows, row_labels, column_labels) -> Image.Image:
    scale = readable_scale(rows[0])
    return sheet(rows, scale, row_labels=row_labels, column_labels=column_labels)


def side_by_side(left: Image.Image, right: Image.Image) -> Image.Image:
    page = Image.new("RGB", (left.width + right.width, left.height), left.getpixel((0, 0)))
    page.paste(left)
    page.paste(right, (left.width, 0))
    return page


def masks(model, path: Path, options) -> None:
    """A row for each code: its mask, which is white if it has none, and its traversal."""
    shown = {name: codes[0] for name, codes in model.code_names.items()}
    shown = shown or {f"code {code}": code for code in range(model.latent_dim)}
    starts, rows = TRUNCATION * model.prior_codes(len(shown), options.seed), []
    for code, start in zip(shown.values(), starts, strict=True):
        moved = start.repeat(len(VALUES), 1)
        moved[:, code] = VALUES
        images, mask = model.generate(moved), model.masks(start[None])[:, code, None]
        rows.append(as_tiles(torch.cat([(mask / mask.max()).expand_as(images[:1]), images])))
    halves = np.array_split(np.arange(len(rows)), 2)
    columns = ["mask", *(f"{value:g}" for value in VALUES)]
    panels = [
        labelled_sheet([rows[row] for row in half], [list(shown)[row] for row in half], columns)
        for half in halves
    ]
    side_by_side(*panels).save(path)


def transfer(model, path: Path, options) -> None:
    """Of 50 samples, a row's two sources are those lowest and highest on its codes."""
    named, samples = named_codes(model), model.prior_codes(SOURCES, options.seed)
    targets = TRUNCATION * model.prior_codes(TARGETS, options.seed + 1)
    shown, panels = model.generate(targets), []
    for sign in (-1, 1):
        rows = [as_tiles(torch.cat([torch.zeros_like(shown[:1]), shown]))]
        for codes in named.values():
            source = samples[(sign * samples[:, codes].sum(1)).argmax()]
            changed = torch.cat([TRUNCATION * source[None], targets])
            changed[:, codes] = source[codes]
            rows.append(as_tiles(model.generate(changed)))
        panels.append(labelled_sheet(rows, ["", *named], ["source"] + [""] * TARGETS))
    side_by_side(*panels).save(path)


def rotation(model, path: Path, options) -> None:
    """A curve for each pair of names, by the first code of each."""
    named = named_codes(model)
    names = list(combinations(named, 2))
    pairs = [(named[first][0], named[second][0]) for first, second in names]
    sizes = {"points": options.points, "step": options.step, "draws": options.draws}
    curves = rotation_curves(model, load_distance(options.distance), pairs, **sizes)
    rows = -(-len(curves) // 5)
    figure = Figure((12, 1.9 * rows), layout="constrained")
    for number, (pair, curve) in enumerate(zip(names, curves, strict=True), 1):
        axes = figure.add_subplot(rows, 5, number)
        colour = "#0072b2" if all(curve.minima) else "#d55e00"
        axes.plot(curve.angles, curve.lengths / curve.lengths.mean(), color=colour)
        axes.set(xticks=range(-180, 181, 90), xlim=(-180, 180))
        axes.set_title(f"{' and '.join(pair)}\n{curve.verdict}", fontsize=9)
        axes.tick_params(labelsize=8)
        axes.grid(axis="x")
    figure.savefig(path, dpi=90)
    on_axes = sum(all(curve.minima) for curve in curves)
    print(f"{on_axes} of {len(curves)} pairs have minima at both axes.")


FIGURES = {"masks": masks, "transfer": transfer, "rotation": rotation}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=FIGURES)
    parser.add_argument("run", type=Path)
    parser.add_argument("--train", metavar="DATA")
    parser.add_argument("--edges", action="store_true", help="mix DATA with its edge maps")
    parser.add_argument("--preset", default="photos-gan")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--distance", default="resnet18")
    parser.add_argument("--points", type=int, default=7)
    parser.add_argument("--step", type=int, default=5)
    parser.add_argument("--draws", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.train:
        data = with_edge_maps(options.train) if options.edges else options.train
        settings = FOR_SCENES if options.train.startswith("builtin:objects") else {}
        settings = settings | parse_assignments(options.set)
        wherewhat.train(data, options.run, options.preset, set=settings, resume=True)
    path = options.run / f"{options.figure}.png"
    FIGURES[options.figure](wherewhat.load(options.run), path, options)
    print(f"The figure is {path}.")


if __name__ == "__main__":
    main()
