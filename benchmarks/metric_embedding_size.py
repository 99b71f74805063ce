"""At what size should resnet18 see 32 px pictures, for `fd` to notice their flaws?

    python benchmarks/metric_embedding_size.py ../shared/data/dsprites_46k.npz

Prints, for each size, `fd` between real and flawed pictures as a multiple of `fd` between two
sets of real ones (1 means blind), and how well a linear classifier reads the first factor.
"""

import argparse
import time

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression

import wherewhat
from wherewhat.features.base import resized
from wherewhat.features.resnet import load_resnet18
from wherewhat.metrics.quality import frechet_distance


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--sides", type=int, nargs="+", default=[32, 64, 128])
    arguments = parser.parse_args()

    data, count = wherewhat.open_dataset(arguments.data, 32), arguments.count
    first, second, rest = np.split(
        np.random.default_rng(0).permutation(len(data)), [count, 2 * count]
    )
    classes = data.factors[:, 0]
    other = data.images(second)
    noise = torch.randn(other.shape, generator=torch.Generator().manual_seed(0))
    smooth = F.avg_pool2d(F.pad(other, (1, 1, 1, 1), mode="replicate"), 3, stride=1)
    sets = {
        "real": data.images(first),
        "other": other,
        "blur": torch.lerp(other, smooth, 0.5),
        "noise": (other + 0.02 * noise).clamp(0, 1),
        "lost class": data.images(rest[classes[rest] != classes.max()][:count]),
    }
    network = load_resnet18(torch.device("cpu"))

    def embed(images: torch.Tensor, side: int) -> np.ndarray:
        maps = (network(resized(part, side)) for part in images.split(50))
        return torch.cat([last.mean((2, 3)) for last in maps]).numpy()

    for side in arguments.sides:
        started = time.process_time()
        features = {name: embed(images, side) for name, images in sets.items()}
        milliseconds = 1000 * (time.process_time() - started) / sum(map(len, sets.values()))
        real, held_out = features.pop("real"), features.pop("other")
        floor = frechet_distance(real, held_out)
        ratios = [f"{name} {frechet_distance(real, x) / floor:.1f}" for name, x in features.items()]
        probe = LogisticRegression(max_iter=2000).fit(real, classes[first])
        accuracy = probe.score(held_out, classes[second])
        print(
            f"{side} px:",
            *ratios,
            f"accuracy {accuracy:.2f}",
            f"{milliseconds:.1f} CPU ms",
            sep="  ",
        )


if __name__ == "__main__":
    main()
