"""TPL on a trained model: its speed, its memory, and what rotating the codes does to it.

python benchmarks/scores/tpl.py RUN speed memory rotation
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch
from scipy.stats import special_ortho_group

import wherewhat
from wherewhat.features import load_distance
from wherewhat.metrics.batches import batch_for, slices
from wherewhat.metrics.tpl import SHARE_OF_LARGEST, traversal_length
from wherewhat.priors import sample_prior, traversal_limit

POINTS = 50


@torch.no_grad()
def pairwise_lengths(model, distance, draws):
    """The usual way: draw each traversal once, and hand its neighbouring pairs to the distance."""
    dim, limit = model.latent_dim, traversal_limit(model.prior)
    generator, lengths = torch.Generator().manual_seed(0), torch.zeros(dim)
    batch_size = batch_for(model.resolution, model.device)
    for _ in range(draws):
        paths = sample_prior(model.prior, dim, dim, generator)[:, None].repeat(1, POINTS, 1)
        paths[range(dim), :, range(dim)] = torch.linspace(-limit, limit, POINTS)
        codes = paths.flatten(0, 1)
        images = torch.cat([model.generate(codes[s]) for s in slices(len(codes), batch_size)])
        images = images.unflatten(0, (dim, POINTS))
        before, after = images[:, :-1].flatten(0, 1), images[:, 1:].flatten(0, 1)
        steps = [distance(before[s], after[s]) for s in slices(len(before), batch_size)]
        lengths += torch.cat(steps).view(dim, -1).sum(1) / draws
    return lengths.numpy()


def speed(run, distance, draws):
    """In CPU time, so set OMP_NUM_THREADS=1. The codes drawn are the same in each way."""
    model, distance = wherewhat.load(run, "cpu"), load_distance(distance)
    ways = {
        "every pair": lambda: pairwise_lengths(model, distance, draws),
        "every picture once": lambda: (
            traversal_length(model, distance, draws=draws, tolerance=0).per_code
        ),
        "a sample of the steps": lambda: traversal_length(model, distance, draws=draws).per_code,
    }
    traversal_length(model, distance, points=3, draws=1)
    for name, way in ways.items():
        start = time.process_time()
        lengths, seconds = way(), time.process_time() - start
        if name == "every pair":
            exact, plain = lengths, seconds
        active = exact >= SHARE_OF_LARGEST * exact.max()
        total = lengths[lengths >= SHARE_OF_LARGEST * lengths.max()].sum()
        print(
            f"{name}: {seconds:.1f} s, {plain / seconds:.2f}×; TPL {total:.5g} "
            f"({total / exact[active].sum() - 1:+.2%}); "
            f"furthest active code {np.abs(lengths[active] / exact[active] - 1).max():.1%}"
        )
    print("Target: 3×, within 1%.")


def peak_megabytes(run, distance, draws):
    wherewhat.tpl(run, distance, draws=draws, device="cpu")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def memory(run, distance, draws):
    for count in (draws, 10 * draws):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            peak = fresh.submit(peak_megabytes, run, distance, count).result()
        print(f"{count} draws: peak {peak:.0f} MB")


def rotation(run, distance, draws):
    model = wherewhat.load(run)
    plain = wherewhat.tpl(model, distance, draws=draws)
    print(
        f"as trained: {plain.total:.2f} ± {plain.standard_error:.2f}, {plain.active.sum()} active"
    )
    for seed in range(5):
        turn = torch.tensor(special_ortho_group.rvs(model.latent_dim, random_state=seed)).float()
        turned = wherewhat.wrap(
            lambda c, r=turn: model.generate(c @ r), latent_dim=model.latent_dim
        )
        found = wherewhat.tpl(turned, distance, draws=draws)
        ratio = found.total / plain.total
        print(f"rotation {seed}: {found.total:.2f} ± {found.standard_error:.2f} ({ratio:.2f}×)")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, memory, rotation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--distance", default="resnet18")
    parser.add_argument("--draws", type=int, default=10)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.run, arguments.distance, arguments.draws)
