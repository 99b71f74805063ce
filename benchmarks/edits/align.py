"""MIG and TPL before and after `align`, and the time it takes, for every model given.

python benchmarks/edits/align.py dsprites_46k.npz MODEL...
python benchmarks/edits/align.py dsprites_46k.npz --train runs/align     # 12 models of its own
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from scipy.stats import special_ortho_group

import wherewhat


def trained_models(data, folder, count, kimg):
    """`quick-gan` runs with seeds 0, 1, …; finished ones are kept."""
    runs = [folder / f"seed-{seed}" for seed in range(count)]
    for seed, run in enumerate(runs):
        settings = {"output.report": False}
        wherewhat.train(data, run, "quick-gan", kimg=kimg, seed=seed, set=settings, resume=True)
    return runs


def scrambled(model):
    """The model behind a random rotation: how much of its MIG does `align` get back?"""
    turn = special_ortho_group.rvs(model.latent_dim, random_state=0)
    return model.rotated(torch.tensor(turn).float(), {})


def mig(model, data):
    return wherewhat.evaluate(model, data, ["mig"]).scores["mig"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--train", type=Path, metavar="FOLDER")
    parser.add_argument("--count", type=int, default=12)
    parser.add_argument("--kimg", type=float, default=60)
    parser.add_argument("--distance", default="resnet18")
    arguments = parser.parse_args()
    paths = arguments.models
    if arguments.train:
        paths += trained_models(arguments.data, arguments.train, arguments.count, arguments.kimg)
    if not paths:
        parser.error("give models, or --train FOLDER")

    print("model | MIG before | after | scrambled | then aligned | TPL before | after | s | CPU s")
    gains, totals = [], []
    for path in paths:
        model = wherewhat.load(path)
        model.path = None  # so that no score is stored in its run folder
        started, used = time.perf_counter(), time.process_time()
        aligned = wherewhat.align(model, arguments.distance)
        lengths = [wherewhat.tpl(each, arguments.distance).total for each in (model, aligned)]
        totals.append(time.perf_counter() - started)
        seconds = f"{totals[-1]:.1f}", f"{time.process_time() - used:.1f}"
        mixed = scrambled(model)
        versions = (model, aligned, mixed, wherewhat.align(mixed, arguments.distance))
        scores = [mig(each, arguments.data) for each in versions]
        gains.append(scores[1] - scores[0])
        cells = [f"{value:.3f}" for value in scores + lengths]
        print(path.stem, *cells, *seconds, sep=" | ", flush=True)
    rose, fell = (int((sign * np.array(gains) > 0.01).sum()) for sign in (1, -1))
    print(
        f"MIG rose by more than 0.01 in {rose} of {len(gains)}, and fell by more in {fell}; "
        f"mean change {np.mean(gains):+.3f}. Slowest: {max(totals):.1f} s (target 15)."
    )


if __name__ == "__main__":
    main()
