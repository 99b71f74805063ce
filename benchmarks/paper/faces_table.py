"""The README's table: our models of faces beside five published VAEs, on the same held-out faces.

    python benchmarks/paper/faces_table.py DATA WORK photos=RUN photos=RUN2 photos-gan=RUN3 …

DATA/vaes holds `results/*_celeba/model.pt` of YannDubs/disentangling-vae. Without runs, this only
lays out the training faces and their labels in WORK, for the studies.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import torch
from torch.nn import functional

import wherewhat

sys.path.append(str(Path(__file__).parents[1]))
from photo_sets import SETS, write_face_labels

PUBLISHED = {
    "VAE": "VAE",
    "betaH": "β-VAE",
    "betaB": "annealed VAE",
    "factor": "FactorVAE",
    "btcvae": "β-TCVAE",
}


def published_vae(path: Path):
    """They have the networks of Burgess et al. (2018), and saw whole pictures, stretched."""
    weights = torch.load(path, map_location="cpu", weights_only=True)
    down, up = (
        partial(convolution, stride=2, padding=1)
        for convolution in (functional.conv2d, functional.conv_transpose2d)
    )

    def layer(function, name, x):
        return function(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def encode(x):
        for name in ("conv1", "conv2", "conv3", "conv_64"):
            x = layer(down, f"encoder.{name}", x).relu()
        for name in ("lin1", "lin2"):
            x = layer(functional.linear, f"encoder.{name}", x.flatten(1)).relu()
        return layer(functional.linear, "encoder.mu_logvar_gen", x)[:, ::2]

    def generate(x):
        for name in ("lin1", "lin2", "lin3"):
            x = layer(functional.linear, f"decoder.{name}", x).relu()
        x = x.view(-1, 32, 4, 4)
        for name in ("convT_64", "convT1", "convT2"):
            x = layer(up, f"decoder.{name}", x).relu()
        return layer(up, "decoder.convT3", x).sigmoid()

    return wherewhat.wrap(generate, encode, latent_dim=10, fit="stretch")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("runs", nargs="*", metavar="TITLE=RUN")
    parser.add_argument("--metrics", default="tad,fd,tpl")
    options = parser.parse_args()
    split = "test" if options.runs else "train"
    faces = SETS["faces"].linked(options.data, split, options.work)
    write_face_labels(options.data, split, faces / "labels.csv")
    if not options.runs:
        print(faces)
        return
    models = {}
    for title, _, run in (entry.partition("=") for entry in options.runs):
        models.setdefault(title, []).append(run)
    for name, title in PUBLISHED.items():
        file = options.data / "vaes" / "results" / f"{name}_celeba" / "model.pt"
        models[f"published {title}"] = [published_vae(file)]
    found = wherewhat.compare(models, faces, metrics=options.metrics, samples=2500)
    print(found.table().markdown())


if __name__ == "__main__":
    main()
