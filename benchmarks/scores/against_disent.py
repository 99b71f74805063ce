"""MIG, the FactorVAE score and the BetaVAE score, against the `disent` package.

disent needs torchvision, so give it an environment of its own, and run both sides there:

    python -m venv .venv-disent && .venv-disent/bin/pip install . disent
    .venv-disent/bin/python benchmarks/scores/against_disent.py RUN DATA

Both get the same encoder, the same complete grid and the published sample counts. disent has no
BetaVAE score, so its time covers two scores and ours three.
"""

import argparse
import time

import numpy as np
import sklearn.linear_model  # noqa: F401  (so that neither side is charged for the import)
import torch
from disent.dataset import DisentDataset
from disent.dataset.data import ArrayGroundTruthData
from disent.metrics import metric_factor_vae, metric_mig

import wherewhat


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("data")
    arguments = parser.parse_args()

    model = wherewhat.load(arguments.run)
    data = wherewhat.open_dataset(arguments.data, model.resolution)
    encoder = wherewhat.wrap(encode=model.encode, latent_dim=model.latent_dim)
    # disent finds a picture by its place in the grid. It gets ready-made floats, its fastest input.
    in_grid_order = data.images(np.lexsort(data.factors.T[::-1]))
    sizes = data.factors.max(axis=0) + 1
    grid = ArrayGroundTruthData(in_grid_order, data.factor_names, sizes, array_chn_is_last=False)
    model.encode(in_grid_order[:64])

    started = time.perf_counter()
    ours = wherewhat.evaluate(encoder, data, "mig,factor_vae,beta_vae", protocol="paper")
    our_seconds = time.perf_counter() - started
    each = {name: metric.seconds for name, metric in ours.metrics.items()}
    print(f"wherewhat: {our_seconds:.1f} s {each}, {ours.scores}", flush=True)

    np.random.seed(0)
    started = time.perf_counter()
    theirs = metric_mig(DisentDataset(grid), model.encode, batch_size=64)
    theirs |= metric_factor_vae(DisentDataset(grid), model.encode)
    their_seconds = time.perf_counter() - started
    print(f"disent: {their_seconds:.1f} s, {theirs}")
    print(f"{their_seconds / our_seconds:.1f}× (target 10×)")


if __name__ == "__main__":
    main()
