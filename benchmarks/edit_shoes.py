"""Fifty held-out shoes, recoloured by a taught control, as a sheet to look at and as figures.

python benchmarks/edit_shoes.py DATA RUN WORK [--split tune]

The set has no labels of colour, so a rule on each training shoe's mean colour gives them.
"""

import argparse
import colorsys
from pathlib import Path

import numpy as np
from photo_sets import NOT_WHITE, SETS
from PIL import Image
from scipy import ndimage

import wherewhat
from wherewhat.data import load_pictures

COLOURS = ("Red", "Blue", "Tan", "Black")


def pixels_of(path):
    return np.asarray(Image.open(path).convert("RGB")) / 255


def outline(pixels):
    return pixels.min(-1) < NOT_WHITE


def colour_of(pixels):
    hue, saturation, value = colorsys.rgb_to_hsv(*pixels[outline(pixels)].mean(0))
    if value < 0.3 and saturation < 0.2:
        return "Black"
    if saturation > 0.45 and (hue < 0.03 or hue > 0.93):
        return "Red"
    if saturation > 0.25 and 0.52 < hue < 0.7:
        return "Blue"
    return "Tan" if saturation > 0.35 and value > 0.5 and 0.05 < hue < 0.12 else ""


def kept(before, after):
    """The outline's IoU, the fine detail's correlation, and the backdrop's largest change."""
    shoe, drawn = outline(before), outline(after)
    inner = ndimage.binary_erosion(shoe, iterations=2)
    backdrop = ndimage.binary_erosion(before.min(-1) > 0.97, iterations=2, border_value=1)
    fine = [
        (grey - ndimage.gaussian_filter(grey, 1))[inner] for grey in (before.mean(2), after.mean(2))
    ]
    detail = np.corrcoef(*fine)[0, 1] if inner.sum() > 9 else np.nan
    return (
        (shoe & drawn).sum() / (shoe | drawn).sum(),
        detail,
        255 * np.abs(after - before)[backdrop].max(),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name in ("data", "run", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--split", choices=("test", "tune"), default="test")
    arguments = parser.parse_args()

    model = wherewhat.load(arguments.run)
    model.path = None  # The control is not stored.
    training = SETS["shoes"].files(arguments.data, "train")[::6]
    named = [(file, colour) for file in training if (colour := colour_of(pixels_of(file)))]
    images = load_pictures([file for file, _ in named], model.preprocessing)
    items = [{"image": image, "label": c} for image, (_, c) in zip(images, named, strict=True)]
    print(wherewhat.teach(model, "colour", data=items, label="label", force=True))

    files = SETS["shoes"].files(arguments.data, arguments.split)[::30]
    result = wherewhat.edit(model, files, set={"colour": COLOURS}, out=arguments.work, force=True)
    before, after = list(map(pixels_of, files)), list(map(pixels_of, result.paths))
    print(f"{len(files)} shoes; fit from {result.fit.min():.2f}, median {result.fit.median():.2f}")
    for column, colour in enumerate(COLOURS):
        edits = after[column :: len(COLOURS)]
        iou, detail, backdrop = np.array(list(map(kept, before, edits))).T
        print(
            f"{colour}: by the rule {np.mean([colour_of(e) == colour for e in edits]):.2f}; "
            f"medians: outline IoU {np.median(iou):.3f}, detail {np.nanmedian(detail):.2f}, "
            f"largest change of the backdrop {np.median(backdrop):.0f} of 255 "
            f"(worst {backdrop.max():.0f})"
        )
    # Each shoe beside one of its colours, in turn.
    pairs = [
        np.hstack([old, after[row * len(COLOURS) + row % len(COLOURS)]])
        for row, old in enumerate(before)
    ]
    page = Image.new("RGB", (5 * 272, -(-len(pairs) // 5) * 102), "white")
    for place, pair in enumerate(pairs):
        page.paste(
            Image.fromarray(np.rint(pair * 255).astype(np.uint8)),
            (place % 5 * 272, place // 5 * 102),
        )
    page.save(arguments.work / "fifty.png")


if __name__ == "__main__":
    main()
