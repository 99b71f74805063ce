"""Train a preset on a public set of photographs, and score it on held-out ones.

    python benchmarks/photos.py DATA WORK faces --seeds 0 1 2

Finished runs in WORK are only scored. Each gets `first-codes.png`: held-out pictures over their
reconstructions, samples, and the first twelve codes from −2.5 to 2.5 on three pictures.
"""

import argparse
import json
import resource
import statistics
import tomllib
from pathlib import Path

import torch
from photo_sets import SETS, in_batches
from PIL import Image

import wherewhat


def first_codes(model, images, codes, path):
    chosen = torch.linspace(0, len(codes) - 1, 16).long()
    prior = torch.randn(16, codes.shape[1], generator=torch.Generator().manual_seed(0))
    rows = [images[chosen], model.generate(codes[chosen]), model.generate(prior)]
    for code in range(min(12, codes.shape[1])):
        moved = codes[chosen[[2, 7, 13]]].repeat_interleave(5, 0)
        moved[:, code] = torch.linspace(-2.5, 2.5, 5).repeat(3)
        mask = model.masks(codes[:1])[:, code, None].expand(-1, images.shape[1], -1, -1)
        rows.append(torch.cat([mask, model.generate(moved)]))
    sheet = torch.cat([torch.cat(list(row), 2) for row in rows], 1).expand(3, -1, -1)
    Image.fromarray((sheet.permute(1, 2, 0) * 255).round().byte().numpy()).save(path)


def measure(model, photo_set, data, split, work):
    folder = photo_set.linked(data, split, work)
    held = wherewhat.open_dataset(folder, **model.header.preprocessing.model_dump())
    images = held.images(torch.arange(len(held)))
    codes = in_batches(model.encode, images)
    errors = (in_batches(model.generate, codes) - images).square()
    first_codes(model, images, codes, model.path.with_name("first-codes.png"))
    scores = photo_set.scores(data, model, photo_set.files(data, split), images, codes)
    if model.provenance.method == "ps-sc":
        found = wherewhat.evaluate(model, metrics=["locality"]).metrics["locality"]
        ratios = [code["share"] / code["area"] for code in found.details["per_code"]]
        scores["change_in_mask_over_area"] = statistics.median(ratios)
    return {"psnr": float(-10 * errors.mean().log10()), **scores}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--preset", default="photos")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--split", choices=["test", "tune"], default="test")
    parser.add_argument("--resolution")
    parser.add_argument("--pictures", type=int, help="train on only so many")
    parser.add_argument("--settings", default="", help="TOML, such as training.kimg=50")
    parser.add_argument("--name", help="of the runs; by default the set's")
    options = parser.parse_args()
    photo_set, results = SETS[options.set], []
    resolution = options.resolution or photo_set.resolution
    pictures = photo_set.opened(options.data, "train", options.work, resolution)
    if options.pictures:
        pictures = pictures.subset(torch.linspace(0, len(pictures) - 1, options.pictures).long())
    for seed in options.seeds:
        out = options.work / f"{options.name or options.set}-{seed}"
        settings = {"data.recipe": photo_set.recipe, "output.report": False}
        model = wherewhat.train(
            pictures,
            out,
            options.preset,
            resolution=resolution,
            seed=seed,
            set=settings | tomllib.loads(options.settings),
            resume=out.exists(),
        )
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        results.append(measure(model, photo_set, options.data, options.split, options.work))
        print(json.dumps({"seed": seed, "peak_gb": peak_gb, **results[-1]}), flush=True)
    names = [name for name in results[0] if not name.endswith("_code")]
    print(json.dumps({name: statistics.median(r[name] for r in results) for name in names}))


if __name__ == "__main__":
    main()
