"""How local the controls of `align --codes` are, beside principal components.

python benchmarks/align_local.py RUN SHEET.png [--codes 12]

RUN's decoder is hidden behind a random map from 512 latents, and wrapped as a stranger's would be.
Locality is the share of a control's squared change in its most changed tenth of the picture.
"""

import argparse

import numpy as np
import torch

import wherewhat
from wherewhat.controls.local_axes import strongest_axes
from wherewhat.visualization import sheets, tiles

LATENTS = 512


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("run")
    parser.add_argument("sheet")
    parser.add_argument("--codes", type=int, default=12)
    arguments = parser.parse_args()

    inner, random = wherewhat.load(arguments.run), torch.Generator().manual_seed(1)
    hiding = torch.linalg.qr(torch.randn(LATENTS, inner.latent_dim, generator=random)).Q
    model = wherewhat.wrap(lambda codes: inner.generate(codes @ hiding), latent_dim=LATENTS)
    starts = torch.randn(16, LATENTS, generator=random)
    found = {
        "principal components": strongest_axes(model, arguments.codes, 96, 0),
        "align --codes": wherewhat.align(model, codes=arguments.codes).rotation,
    }
    rows = []
    for title, axes in found.items():
        low, high = (
            torch.stack([model.generate(starts + step * axis) for axis in axes.T])
            for step in (-2, 2)
        )
        squared = (high - low).square().mean((1, 2)).flatten(1).sort(descending=True).values
        shares = squared[:, : squared.shape[1] // 10].sum(1) / squared.sum(1)
        print(f"{title}: locality {shares.median():.2f} ({shares.min():.2f} to {shares.max():.2f})")
        rows += [tiles.as_tiles(low[:, 0]), tiles.as_tiles(high[:, 0])]
    sheets.sheet(np.stack(rows), 2).save(arguments.sheet)


if __name__ == "__main__":
    main()
