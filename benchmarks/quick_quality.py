"""How well `quick` disentangles in a fixed time, over several seeds.

    python benchmarks/quick_quality.py DATA --out runs/quality

Each seed is one `wherewhat train` command, report included, in a process of its own.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import wherewhat


def train(arguments: list[str]) -> tuple[float, float]:
    """The command's wall-clock seconds and its peak resident memory in MB."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "wherewhat", "train", *arguments]
    process = subprocess.Popen(command, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Training failed: {' '.join(arguments)}")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started, usage.ru_maxrss * unit / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="labelled pictures")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the runs")
    parser.add_argument("--minutes", default="5")
    parser.add_argument("--seeds", nargs="+", default=["0", "1", "2"])
    options, more_flags = parser.parse_known_args()
    rows = []
    for seed in options.seeds:
        run = options.out / f"seed-{seed}"
        flags = ["--out", str(run), "--minutes", options.minutes, "--seed", seed, *more_flags]
        seconds, peak_mb = train([options.data, *flags])
        model = wherewhat.load(run)
        scores = wherewhat.evaluate(model, metrics=["mig", "factor_vae"]).scores
        cost = {"kimg": model.provenance["kimg"], "seconds": seconds, "peak_mb": peak_mb}
        rows.append({"seed": int(seed), **scores, **cost})
        print(rows[-1], file=sys.stderr)
    median = {name: statistics.median(row[name] for row in rows) for name in ("mig", "factor_vae")}
    print(json.dumps({"runs": rows, "median": median}, indent=2))


if __name__ == "__main__":
    main()
