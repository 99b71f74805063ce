"""Projection and attribute transfer on real dSprites that the model never saw.

wherewhat train dsprites_46k.npz --out RUN --holdout 0.01
python benchmarks/editing.py RUN

Labels pick the pairs and name the codes. Whether an edit worked is read from its pixels.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

import wherewhat
from wherewhat.data.for_model import training_data
from wherewhat.editing.transfer import take_codes

# In pixels at 32 px, where the sprites' centres span 16: the least gap between a target and its
# source, and the most that an untouched position may move.
POSITION_GAP, POSITION_SLACK = 4.0, 1.5
# Sizes are log √area. dSprites' six scales lie 0.11 to 0.18 apart.
SIZE_GAP, SIZE_SLACK = 0.25, 0.11
ATTRIBUTES = {"position": ("x", "y"), "x": ("x",), "y": ("y",), "scale": ("scale",)}


def overlap(a, b):
    a, b = (images.flatten(1) > 0.5 for images in (a, b))
    return (a & b).sum(1) / (a | b).sum(1).clamp_min(1)


def measure(images):
    """Each sprite's centre, in pixels at 32 px, and its size."""
    ink = images[:, 0].double() * (images[:, 0] > 0.1)
    area = ink.sum((1, 2)).clamp_min(1e-3)
    places = (torch.arange(ink.shape[-1]) + 0.5).double() * 32 / ink.shape[-1]
    x, y = (ink.sum(axis) @ places / area for axis in (1, 2))
    return {"x": x.numpy(), "y": y.numpy(), "scale": area.sqrt().log().numpy()}


def gap(a, b, factors):
    return np.sqrt(sum((a[factor] - b[factor]) ** 2 for factor in factors))


def codes_by_factor(model, pictures):
    """The suggested names, as "x", "y" and "scale"."""
    found = {}
    for suggestion in wherewhat.name(model, data=pictures).suggestions:
        title = suggestion.name.lower()
        found["scale" if "scale" in title else title[-1] if "pos" in title else title] = (
            suggestion.codes
        )
    return found


def transfer(model, real, codes, factors, taken, count):
    """The shares of pairs in which the taken factor changed, the others stayed, and both."""
    targets, sources = np.random.default_rng(0).integers(len(codes), size=(2, 20 * count))
    target, source = ({k: v[rows] for k, v in real.items()} for rows in (targets, sources))
    least = SIZE_GAP if factors == ("scale",) else POSITION_GAP
    pairs = np.flatnonzero(gap(target, source, factors) >= least)[:count]
    target, source = ({k: v[pairs] for k, v in side.items()} for side in (target, source))
    edited = take_codes(model, codes[targets[pairs]], codes[sources[pairs]], taken)
    result = measure(model.generate(edited))

    changed = gap(result, source, factors) < gap(target, source, factors) / 2
    place = [factor for factor in ("x", "y") if factor not in factors]
    stayed = gap(result, target, place) <= POSITION_SLACK
    if "scale" not in factors:
        stayed = stayed & (gap(result, target, ["scale"]) <= SIZE_SLACK)
    return changed.mean(), stayed.mean(), (changed & stayed).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("--data", help="the dSprites file, if it has moved since training")
    parser.add_argument("--pictures", type=int, default=256)
    parser.add_argument("--pairs", type=int, default=1000)
    arguments = parser.parse_args()

    model = wherewhat.load(arguments.run)
    data = (
        wherewhat.open_dataset(arguments.data, model.resolution)
        if arguments.data
        else training_data(model)
    )
    held = np.loadtxt(arguments.run / "holdout.txt", dtype=int)
    images = data.images(np.random.default_rng(0).permutation(held)[: arguments.pictures])
    named = codes_by_factor(model, data.subset(np.setdiff1d(np.arange(len(data)), held)))
    print(f"{len(images)} held-out pictures; codes named from the others' labels: {named}")

    for title, options in (("Q alone", {"steps": 0}), ("projection", {})):
        started = time.perf_counter()
        found = wherewhat.project(model, images, **options)
        print(
            f"\n{title}: mean IoU {overlap(found.images, images).mean():.3f} (target 0.88), "
            f"error {found.error.mean():.5f}, {time.perf_counter() - started:.1f} s"
        )
        for attribute, factors in ATTRIBUTES.items():
            if not (taken := [code for factor in factors for code in named.get(factor, [])]):
                print(f"  take {attribute}: no code has that name")
                continue
            shares = transfer(model, measure(images), found.codes, factors, taken, arguments.pairs)
            text = "changed {:.1%}, others stayed {:.1%}, both {:.1%} (target 90%)".format(*shares)
            print(f"  take {attribute}: {text}")


if __name__ == "__main__":
    main()
