"""Which label-free score picks the best `photos` model of faces?

    python benchmarks/scores/selection_photos.py DATA WORK RUN RUN RUN RUN...

DATA is as in photo_sets.py. A RUN is a run folder or a model file, trained on the training split.
Prints each model's scores on held-out faces, and then Spearman's ρ of obedience, merit and TPL with
`tad` and with PSNR, with a 95% bootstrap interval. TPL is negated, so a positive ρ is always good.
"""

import argparse
import sys
from pathlib import Path

import torch

import wherewhat
from wherewhat.data.for_model import data_for
from wherewhat.metrics.rank_correlation import FEWEST_PAIRS, rank_correlation
from wherewhat.selection.criteria import with_merit

sys.path.append(str(Path(__file__).parents[1]))
from photo_sets import SETS, face_tad, in_batches

CRITERIA = {"obedience": 1, "merit": 1, "tpl": -1}
TARGETS = ("tad", "psnr")


def measure(run, options):
    faces, model = SETS["faces"], wherewhat.load(run)
    model.path = None  # so that nothing is stored in the run
    held = data_for(model, faces.linked(options.data, options.split, options.work, options.count))
    found = wherewhat.evaluate(
        model, held, "obedience,tpl,fd,feature_gap", protocol="training", draws=options.draws
    )
    images = held.images(torch.arange(len(held)))
    codes = in_batches(model.encode, images)
    error = (in_batches(model.generate, codes) - images).square().mean()
    files = faces.spread(options.data, options.split, options.count)
    tad = face_tad(options.data, files, codes[:, : model.control_count]).scores["tad"]
    return with_merit(found.scores) | {"tad": tad, "psnr": float(-10 * error.log10())}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--split", choices=["test", "tune"], default="tune")
    parser.add_argument("--count", type=int, default=1500, help="held-out faces")
    parser.add_argument("--draws", type=int, default=2, help="TPL traversals of each control")
    options = parser.parse_args()
    rows = []
    for run in options.runs:
        rows.append(measure(run, options))
        print(run, *(f"{name} {rows[-1][name]:.4g}" for name in (*CRITERIA, *TARGETS)), flush=True)
    for criterion, sign in CRITERIA.items():
        for target in TARGETS:
            rho = rank_correlation([sign * r[criterion] for r in rows], [r[target] for r in rows])
            print(f"{criterion} with {target}:", rho or f"needs {FEWEST_PAIRS} runs that differ")


if __name__ == "__main__":
    main()
