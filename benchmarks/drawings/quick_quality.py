"""How well a preset disentangles in a fixed time, over several seeds, and what that costs.

    python benchmarks/drawings/quick_quality.py DATA --out runs/quality

Each seed is one `wherewhat train` command, report included, in a process of its own.
Further flags, such as --preset, go to that command.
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


def resident_mb(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) * 1024 / 1e6


def train(arguments: list[str], log: Path) -> dict[str, object]:
    """What the command cost: its time, its start-up, and its memory minute by minute."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "wherewhat", "train", *arguments]
    process = subprocess.Popen(command, stdout=sys.stderr)
    start_up, memory = None, []
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        elapsed = time.perf_counter() - started
        if start_up is None and log.exists() and (lines := log.read_text().split("\n")[:-1]):
            start_up = elapsed - json.loads(lines[0])["seconds"]
        if elapsed > 60 * (len(memory) + 1):
            memory.append(round(resident_mb(process.pid)))
        time.sleep(0.1)
    _, status, usage = ended
    if status:
        sys.exit(f"Training failed: {' '.join(arguments)}")
    return {
        "seconds": time.perf_counter() - started,
        "seconds_to_first_step": start_up,
        "mb_by_minute": memory,
        "peak_mb": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6,
    }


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
        cost = train([options.data, *flags], run / "log.jsonl")
        model = wherewhat.load(run)
        scores = wherewhat.evaluate(model, metrics=["mig", "factor_vae"]).scores
        rows.append({"seed": int(seed), **scores, "kimg": model.provenance.kimg, **cost})
        print(rows[-1], file=sys.stderr)
    median = {name: statistics.median(row[name] for row in rows) for name in ("mig", "factor_vae")}
    print(json.dumps({"runs": rows, "median": median}, indent=2))


if __name__ == "__main__":
    main()
