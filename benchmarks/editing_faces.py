"""A grid of attribute transfers between real faces, to be looked at.

wherewhat train cartoon64.npz --out RUN
python benchmarks/editing_faces.py RUN faces.png

Each column takes one of the model's strongest codes, from the face that has most of it.
"""

import argparse

import numpy as np

import wherewhat
from wherewhat.data.for_model import training_data

TARGETS, CANDIDATES, COLUMNS = 8, 64, 6


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("run")
    parser.add_argument("out")
    parser.add_argument("--keep-detail", action="store_true")
    arguments = parser.parse_args()

    model = wherewhat.load(arguments.run)
    data = training_data(model)
    faces = data.images(np.random.default_rng(0).permutation(len(data))[: TARGETS + CANDIDATES])
    targets, candidates = faces[:TARGETS], faces[TARGETS:]
    codes = np.argsort(-wherewhat.tpl(model, "pixel").per_code)[:COLUMNS].tolist()
    sources = candidates[model.encode(candidates)[:, codes].abs().argmax(0)]
    result = wherewhat.edit(
        model,
        targets,
        from_=sources,
        take=codes,
        grid=True,
        keep_detail=arguments.keep_detail,
        out=arguments.out,
    )
    print(f"{result.paths[0]}: mean projection error {result.error.mean():.4f}")


if __name__ == "__main__":
    main()
