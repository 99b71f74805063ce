"""Score finished runs for docs/results.md, each on the data that it was trained on.

python benchmarks/drawings/standard_quality.py RUN...
"""

import argparse
import json
from pathlib import Path

from picture_checks import colour_codes, outline_shares

import wherewhat

FD_SAMPLES = 2380
SUPERVISED = ["mig", "factor_vae", "dci_fast"]


def measure(run, data=None, more_metrics=()):
    model = wherewhat.load(run)
    source = model.source.data
    if data is None:
        data = wherewhat.open_dataset(source, model.resolution)
    row = {
        "run": run,
        **{name: getattr(model.provenance, name) for name in ("method", "seed", "kimg")},
    }
    unsupervised = ["fd", "locality"] if model.has_mask.any() else ["fd"]
    row |= wherewhat.evaluate(model, data, unsupervised, samples=FD_SAMPLES).scores
    if data.factors is not None and "cartoon" not in source and data.factors.shape[1] > 1:
        row |= wherewhat.evaluate(model, data, [*SUPERVISED, *more_metrics]).scores
    if "sprites" in Path(source).name and model.resolution == 32:
        row["outlines"] = outline_shares(model)
    if source == "builtin:rooms":
        row["colours"] = colour_codes(model, data)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--dci", action="store_true", help="also the published estimator: slow")
    arguments = parser.parse_args()
    for run in arguments.runs:
        print(json.dumps(measure(run, None, ["dci"] * arguments.dci)), flush=True)


if __name__ == "__main__":
    main()
