"""Train each of the paper's presets for one step, at full resolution and a small batch.

python benchmarks/paper_steps.py
"""

import argparse
import json
import tempfile
from pathlib import Path

import wherewhat

PAPER = ["dsprites", "shapes3d", "shoes-edges", "celeba", "clevr-simple", "clevr-complex", "ffhq"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("presets", nargs="*", default=PAPER)
    parser.add_argument("--batch", type=int, default=2)
    options = parser.parse_args()
    pictures = wherewhat.open_dataset("builtin:objects-1", 64).subset(range(8))
    settings = {
        "training.batch": options.batch,
        "data.recipe": "none",
        "output.report": False,
        "evaluation.distance": "pixel",
    }
    for preset in options.presets:
        with tempfile.TemporaryDirectory() as run:
            model = wherewhat.train(pictures, run, preset, kimg=options.batch / 1000, set=settings)
            print(preset, model, json.loads((Path(run) / "log.jsonl").read_text()), flush=True)


if __name__ == "__main__":
    main()
