"""Train on a public set of photographs with the defaults, and score it on held-out ones.

    python benchmarks/photos.py DATA WORK faces --seeds 0 1 2

Finished runs in WORK are only scored. Each gets `first-controls.png`: held-out pictures over their
reconstructions, and samples; then for each of the first sixteen controls its map, real pictures at
both ends, and three pictures edited from one end to the other.
"""

import argparse
import json
import resource
import statistics
import tomllib
from pathlib import Path

import numpy as np
import torch
from edits.judge import Judge
from photo_scores import SCORES
from photo_sets import SETS, in_batches
from PIL import Image

import wherewhat
from wherewhat.metrics.obedience import obedience
from wherewhat.metrics.quality import frechet_distance

MOST_SCORED, JUDGED = {"cells": 2000}, 600


def first_controls(model, images, codes, path):
    chosen = torch.linspace(0, len(codes) - 1, 22).long()
    prior = torch.randn(22, codes.shape[1], generator=torch.Generator().manual_seed(0))
    rows = [images[chosen], model.generate(codes[chosen]), model.generate(prior)]
    masks, skipped = model.masks(prior[:1] * 0)[0], len(codes) // 50
    for control in range(min(16, model.control_count)):
        order = codes[:, control].argsort()[skipped : len(codes) - skipped]
        moved = codes[chosen[[2, 9, 17]]].repeat_interleave(5, 0)
        moved[:, control] = torch.linspace(*codes[order[[0, -1]], control], 5).repeat(3)
        mask = masks[control].expand(1, images.shape[1], -1, -1)
        rows.append(torch.cat([images[order[:3]], mask, images[order[-3:]], model.generate(moved)]))
    sheet = torch.cat([torch.cat(list(row), 2) for row in rows], 1).expand(3, -1, -1)
    Image.fromarray((sheet.permute(1, 2, 0) * 255).round().byte().numpy()).save(path)


def sample_distance_ratio(model, held_out, options):
    """The judge's Fréchet distance from samples to held-out pictures, over that of real ones."""
    folder = SETS[options.set].linked(options.data, "train", options.work, JUDGED)
    real = wherewhat.open_dataset(folder, **model.preprocessing.model_dump())
    prior = torch.randn(JUDGED, model.latent_dim, generator=torch.Generator().manual_seed(0))
    goal, trained_on, samples = (
        Judge(options.work).features((images.movedim(1, -1) * 255).round().byte().numpy())
        for images in (
            held_out[torch.linspace(0, len(held_out) - 1, JUDGED).long()],
            real.images(torch.arange(JUDGED)),
            in_batches(model.generate, prior),
        )
    )
    return frechet_distance(samples, goal) / frechet_distance(trained_on, goal)


def measure(model, options):
    """The scores, and the held-out pictures' controls."""
    photo_set, count = SETS[options.set], options.scored or MOST_SCORED.get(options.set)
    folder = photo_set.linked(options.data, options.split, options.work, count)
    held = wherewhat.open_dataset(folder, **model.preprocessing.model_dump())
    images = held.images(torch.arange(len(held)))
    if options.int8:
        model = model.accelerated(images[:: len(images) // 32])
    codes = in_batches(model.encode, images)
    errors = (in_batches(model.generate, codes) - images).square()
    first_controls(model, images, codes, model.path.with_name("first-controls.png"))
    files = photo_set.spread(options.data, options.split, count)
    scores = SCORES[options.set](options.data, model, files, images, codes)
    if model.provenance.method == "ps-sc":
        found = wherewhat.evaluate(model, metrics=["locality"]).metrics["locality"]
        ratios = [code["share"] / code["area"] for code in found.details["per_code"]]
        scores["change_in_mask_over_area"] = statistics.median(ratios)
    shuffled = codes[np.random.default_rng(0).permutation(len(codes))]
    obeyed = obedience(model, shuffled, pictures=24, controls=12)
    for control, share in enumerate(obeyed.per_control):
        print(f"{control:3} {share:5.2f}", *model.descriptions[control : control + 1])
    if options.judge:
        scores["sample_distance_ratio"] = sample_distance_ratio(model, images, options)
    scores |= {"psnr": float(-10 * errors.mean().log10()), "obedience": obeyed.score}
    return scores, codes[:, : model.control_count].numpy()


def agreement(first, second):
    """For each of the first twelve controls, its best |correlation| with one of the other model."""
    count = first.shape[1]
    return np.abs(np.corrcoef(first.T, second.T)[:12, count:]).max(1).round(2).tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--preset")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--split", choices=["test", "tune"], default="test")
    parser.add_argument("--pictures", type=int, help="train on only so many")
    parser.add_argument("--scored", type=int, help="score on only so many")
    parser.add_argument("--int8", action="store_true", help="score with the faster backbone")
    parser.add_argument("--judge", action="store_true", help="also score samples with SigLIP")
    parser.add_argument("--settings", default="", help="TOML, such as training.kimg=50")
    parser.add_argument("--name", help="of the runs; by default the set's")
    parser.add_argument("--against", help="the name of a scored run whose controls to look for")
    options = parser.parse_args()
    folder = SETS[options.set].linked(options.data, "train", options.work, options.pictures)
    results, controls_file = [], f"controls-{options.split}.npy"
    for seed in options.seeds:
        out = options.work / f"{options.name or options.set}-{seed}"
        settings = {"output.report": False} | tomllib.loads(options.settings)
        model = wherewhat.train(
            folder, out, options.preset, seed=seed, set=settings, resume=out.exists()
        )
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        scores, controls = measure(model, options)
        np.save(out / controls_file, controls)
        if options.against:
            print(agreement(np.load(options.work / options.against / controls_file), controls))
        results.append(scores)
        print(json.dumps({"seed": seed, "peak_gb": peak_gb, **scores}), flush=True)
    if len(results) > 1:
        names = [name for name in results[0] if not name.endswith("_code")]
        print(json.dumps({name: statistics.median(r[name] for r in results) for name in names}))


if __name__ == "__main__":
    main()
