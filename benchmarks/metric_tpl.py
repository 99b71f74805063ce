"""TPL on a trained model: its speed, its memory, and what rotating the codes does to it.

python benchmarks/metric_tpl.py RUN speed memory rotation
"""

import argparse
import resource
import timeit
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch
from scipy.stats import special_ortho_group

import wherewhat
from wherewhat.features import Distance, load_distance
from wherewhat.metrics.batches import batch_for, slices
from wherewhat.metrics.tpl import traversal_length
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
    model, distance = wherewhat.load(run), load_distance(distance)
    blind = Distance("none", model.device, lambda images: images[:, 0, 0, :1])
    ways = {
        "features per picture": lambda: traversal_length(model, distance, draws=draws).per_code,
        "features per pair": lambda: pairwise_lengths(model, distance, draws),
        "generating alone": lambda: traversal_length(model, blind, draws=draws).per_code,
    }
    np.testing.assert_allclose(ways["features per picture"](), ways["features per pair"](), 1e-4)
    seconds = {name: [] for name in ways}
    for _ in range(5):
        for name, way in ways.items():
            seconds[name].append(timeit.timeit(way, number=1))
    for name, times in seconds.items():
        print(f"{name}: median {np.median(times):.2f} s, from {min(times):.2f} to {max(times):.2f}")
    ours, usual, generating = map(np.median, seconds.values())
    beside = (usual - generating) / (ours - generating)
    print(f"{usual / ours:.2f}× (target 1.8×); {beside:.2f}× without the generating")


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
