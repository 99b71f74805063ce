"""How well the detail stage restores what a model's resolution leaves out.

python benchmarks/edits/detail.py FOLDER [--count 50] [--zoom 4]

In each photograph, the middle third is reduced by the zoom and enlarged again, as new content is.
The stage may take texture only from the rest. The fine detail is whatever that reduction removes.
Its contrast should come back. The PSNR cannot, since the detail is invented. No model is involved.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from wherewhat.editing.detail import detailed
from wherewhat.editing.filters import resampled
from wherewhat.editing.samples import Samples, as_raster, as_tensor


def enlarged(image, zoom):
    size = image.shape[1:]
    return resampled(resampled(image, *(length // zoom for length in size)), *size)


def restored(image, soft, part, zoom):
    holed, share = image.clone(), torch.zeros_like(image)
    holed[part], share[part] = 0, 1
    before = Samples(as_raster(holed), "white", is_grey=False)
    after = as_raster(torch.lerp(image, soft, share))
    result = detailed(before, after, share[0], (0, 0, *after.size), zoom)
    return torch.from_numpy(result.values).movedim(-1, 0)


def contrast(image, part, zoom):
    return float((image - enlarged(image, zoom))[part].mean(0).std())


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--zoom", type=int, default=4)
    arguments = parser.parse_args()

    zoom, scores = arguments.zoom, {"enlarged": [], "restored": []}
    for file in sorted(arguments.folder.iterdir())[: arguments.count]:
        image = as_tensor(Image.open(file), 3)
        part = (..., *(slice(length // 3, 2 * length // 3) for length in image.shape[1:]))
        soft, true = enlarged(image, zoom), contrast(image, part, zoom)
        for name, result in zip(scores, (soft, restored(image, soft, part, zoom)), strict=True):
            psnr = -10 * float((result - image)[part].square().mean().log10())
            scores[name].append((contrast(result, part, zoom) / true, psnr))
    for name, values in scores.items():
        share, psnr = np.median(values, axis=0)
        print(f"{name}: {share:.2f} of the true contrast, PSNR {psnr:.1f}")


if __name__ == "__main__":
    main()
