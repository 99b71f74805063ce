"""What the pictures themselves say about a model of dSprites or of builtin:rooms.

python benchmarks/drawings/picture_checks.py shapes MODEL   # true shapes, or blobs?
python benchmarks/drawings/picture_checks.py colours MODEL  # does each colour have one code?
"""

import argparse
import itertools
from collections import Counter

import numpy as np
import torch
from torch.nn import functional

import wherewhat
from wherewhat.data.builtin import rooms, sprites
from wherewhat.priors import sample_prior

OUTLINES = (*sprites.SHAPES, "disc")
# Templates are drawn at 64 px around the centre, and moved by halves of those pixels.
_SCALES = np.arange(0.45, 1.06, 0.05)
_ANGLES = {"square": 12, "ellipse": 24, "heart": 48, "disc": 1}
_TURN = {"square": np.pi / 2, "ellipse": np.pi, "heart": 2 * np.pi, "disc": 0}
_DISC_RADIUS = 9.6  # at scale 1, the ellipse's area
_WINDOW = 20
_LEAST_INK = 4


def _outline(name, scale, angle, x, y):
    if name != "disc":
        return sprites.render(name, scale, angle, x, y) / 255
    places = np.arange(sprites.SIDE) + 0.5
    dx, dy = (places - 16 - 32 * anchor[:, None] for anchor in (x, y))
    return dx[:, None] ** 2 + dy[:, :, None] ** 2 <= (_DISC_RADIUS * scale) ** 2


def _windows(images, reach):
    """The pixels around each centre of mass, and around the places within `reach` of it."""
    places = torch.arange(images.shape[-1])
    ink = images * (images > 0.2)
    mass = ink.sum((1, 2)).clamp_min(1e-6)
    rows, columns = (
        ((ink.sum(axis) * places).sum(1) / mass).round().long().tolist() for axis in (2, 1)
    )
    padded, side = functional.pad(images, [_WINDOW // 2 + reach] * 4), _WINDOW + 2 * reach
    around = [p[r : r + side, c : c + side] for p, r, c in zip(padded, rows, columns, strict=True)]
    return functional.unfold(torch.stack(around)[:, None], _WINDOW).mT


def _templates(name):
    x, y = np.array(list(itertools.product(0.5 + np.arange(4) / 64, repeat=2))).T
    angles = np.linspace(0, _TURN[name], _ANGLES[name], endpoint=False)
    drawn = [_outline(name, *pose, x, y) for pose in itertools.product(_SCALES, angles)]
    small = functional.avg_pool2d(torch.from_numpy(np.concatenate(drawn).astype(np.float32)), 2)
    return _windows(small, reach=0)[:, 0]


def best_outlines(images):
    """For N×1×32×32 pictures, the outline that fits each best, by squared pixel error."""
    windows = _windows(images[:, 0], reach=1)
    errors = [
        torch.cat([torch.cdist(some, templates[None]).amin((1, 2)) for some in windows.split(64)])
        for templates in map(_templates, OUTLINES)
    ]
    lit = (images.sum((1, 2, 3)) >= _LEAST_INK).tolist()
    best = torch.stack(errors).argmin(0).tolist()
    return [OUTLINES[index] if ok else "empty" for index, ok in zip(best, lit, strict=True)]


def outline_shares(model, count=1000):
    codes = sample_prior(model.prior, count, model.latent_dim, torch.Generator().manual_seed(0))
    wins = Counter(best_outlines(model.generate(codes)))
    return {name: wins[name] / count for name in (*OUTLINES, "empty")}


def colour_codes(model, data, count=256):
    """By region: its code, the share of that code's change inside it, and the code's share of the
    region's change when its hue changes.

    Real pictures are encoded, so that their labels give the regions. A hue's code is the one that
    changes its region most when taken from the same picture in another hue.
    """
    rng = np.random.default_rng(0)
    sizes = tuple(data.factors.max(0) + 1)
    rows = rng.integers(len(data), size=count)
    classes = data.factors[rows]
    regions = torch.from_numpy(np.stack([rooms.regions(*one[3:]) for one in classes])).float()
    regions = functional.adaptive_avg_pool2d(regions, data.resolution)
    codes = model.encode(data.images(rows))
    before = model.generate(codes)
    found = {}
    for factor, name in enumerate(rooms.REGIONS[:3]):
        recoloured = classes.copy()
        recoloured[:, factor] += rng.integers(1, sizes[factor], size=count)
        others = model.encode(data.images(np.ravel_multi_index(recoloured.T, sizes, mode="wrap")))
        changes = []
        for code in range(model.latent_dim):
            taken = codes.clone()
            taken[:, code] = others[:, code]
            changes.append((model.generate(taken) - before).square().mean(1))
        inside = torch.stack([(change * regions[:, factor]).sum() for change in changes])
        code = int(inside.argmax())
        found[name] = {
            "code": code,
            "inside": float(inside[code] / changes[code].sum().clamp_min(1e-9)),
            "alone": float(inside[code] / inside.sum().clamp_min(1e-9)),
        }
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("check", choices=("shapes", "colours"))
    parser.add_argument("model")
    arguments = parser.parse_args()
    model = wherewhat.load(arguments.model)
    if arguments.check == "shapes":
        print(", ".join(f"{name} {share:.1%}" for name, share in outline_shares(model).items()))
        return
    data = wherewhat.open_dataset("builtin:rooms", model.resolution)
    for name, one in colour_codes(model, data).items():
        print(
            f"{name}: code {one['code']}, with {one['inside']:.0%} of its change there; "
            f"it makes {one['alone']:.0%} of the change of that hue"
        )


if __name__ == "__main__":
    main()
