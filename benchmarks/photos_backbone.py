"""The speed of the backbone beside the same network in `transformers`, and what int8 costs.

python benchmarks/photos_backbone.py RUN FOLDER
"""

import argparse
import time

import numpy as np
import torch
from torch.nn import functional
from transformers import Dinov2Model

import wherewhat
from wherewhat.data.for_model import data_for
from wherewhat.features.dinov2 import PATCH

PICTURES, BATCH = 240, 24


def timed(name, function, images):
    function(images[:BATCH])
    started = time.perf_counter()
    results = torch.cat([function(some) for some in images.split(BATCH)])
    print(f"{name}: {len(images) / (time.perf_counter() - started):.0f} pictures a second")
    return results


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("folder")
    options = parser.parse_args()
    model = wherewhat.load(options.run)
    pictures = data_for(model, options.folder)
    images = pictures.images(torch.linspace(0, len(pictures) - 1, PICTURES + 32).long())
    examples, images = images[::8][:32], images[-PICTURES:]
    size = [PATCH * cells for cells in model.networks["recognizer"].controls.grid]
    plain = Dinov2Model.from_pretrained("facebook/dinov2-small").eval()
    timed("transformers", lambda x: plain(x)[0], functional.interpolate(images, size))
    exact = timed("encode in float32", model.encode, images)
    fast = timed("encode in int8", model.accelerated(examples).encode, images)
    agreement = [np.corrcoef(exact[:, k], fast[:, k])[0, 1] for k in range(model.control_count)]
    print(f"correlation of controls: median {np.median(agreement):.3f}, least {min(agreement):.3f}")


if __name__ == "__main__":
    main()
