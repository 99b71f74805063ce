"""The paper's qualitative figures, from a PS-SC model.

    python benchmarks/paper/figures.py masks RUN --train builtin:objects-1
    python benchmarks/paper/figures.py transfer RUN
    python benchmarks/paper/figures.py rotation RUN

`masks` shows each masked code beside its traversal. With --train it first trains RUN on that data,
or goes on with it. The other two take the codes that `wherewhat name` has named.
"""

import argparse
import sys
from itertools import combinations
from pathlib import Path

import wherewhat
from wherewhat.config.toml import parse_assignments

sys.path.insert(0, str(Path(__file__).parents[1]))
from photos_gan_figure import transfers, traversals


def named_codes(model) -> dict[str, int]:
    named = {name: codes[0] for name, codes in model.code_names.items() if len(codes) == 1}
    if not named:
        raise SystemExit("Name some single codes first, with wherewhat name.")
    return named


def masks(model, out: Path, options) -> None:
    masked = {f"code {code}": code for code, has in enumerate(model.has_mask) if has}
    traversals(model, masked, options.seed).save(out / "masks.png")


def transfer(model, out: Path, options) -> None:
    transfers(model, named_codes(model), options.seed).save(out / "transfer.png")


def rotation(model, out: Path, options) -> None:
    named = named_codes(model)
    sizes = {"distance": options.distance, "points": options.points, "step": options.step}
    on_axes = []
    for names in combinations(named, 2):
        pair = [named[name] for name in names]
        path = out / "rotation-{}-{}.png".format(*pair)
        (curve,) = wherewhat.rotate(
            model, pair, out=path, seed=options.seed, force=True, **sizes
        ).curves
        on_axes.append(all(curve.minima))
        print(f"{' and '.join(names)}: {curve.verdict}")
    print(f"{sum(on_axes)} of {len(on_axes)} pairs have minima at both axes.")


FIGURES = {"masks": masks, "transfer": transfer, "rotation": rotation}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=FIGURES)
    parser.add_argument("run", type=Path)
    parser.add_argument("--train", metavar="DATA")
    parser.add_argument("--preset", default="photos-gan")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--distance", default="resnet18")
    parser.add_argument("--points", type=int, default=14)
    parser.add_argument("--step", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.train:
        settings = parse_assignments(options.set)
        wherewhat.train(options.train, options.run, options.preset, set=settings, resume=True)
    out = options.run / "figures"
    model = wherewhat.load(options.run)
    out.mkdir(exist_ok=True)
    FIGURES[options.figure](model, out, options)
    print(f"The figures are in {out}.")


if __name__ == "__main__":
    main()
