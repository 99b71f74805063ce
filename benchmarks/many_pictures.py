"""What ten times the pictures cost in training: the faces, and the same faces repeated. Linux only.

    python benchmarks/many_pictures.py DATA WORK

It needs 11 GB of disk. Imports are mapped from their files, so the system may drop those pages at
any time; the memory that counts is the process's own. The two runs take their steps in turn.
"""

import argparse
import multiprocessing
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from photo_sets import SETS

import wherewhat
from wherewhat.config.toml import load_config
from wherewhat.training.distributed import World
from wherewhat.training.trainer import Trainer

COUNTS = (40_000, 400_000)
ROUNDS, STEPS = 10, 16
trainers: list[Trainer] = []


def start(path: Path) -> None:
    config = load_config("photos", {"data.channels": 3, "photos.backdrop": False})
    trainers.append(Trainer(config, wherewhat.open_dataset(path), World(torch.device("cpu"))))


def steps() -> tuple[float, float]:
    """Milliseconds a step, and the process's own megabytes."""
    started = time.perf_counter()
    for _ in range(STEPS):
        trainers[0].step()
    seconds = time.perf_counter() - started
    own = re.findall(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())
    return 1000 * seconds / STEPS, int(own[0]) / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    options = parser.parse_args()
    faces = SETS["faces"].opened(options.data, "train", options.work)
    sides = []
    for count in COUNTS:
        if not (path := options.work / f"faces-{count}.npy").exists():
            array = np.lib.format.open_memmap(path, "w+", np.uint8, (count, 64, 64, 3))
            for rows in np.array_split(np.arange(count), 100):
                array[rows] = faces.pixels(rows % len(faces))
            array.flush()
        wherewhat.open_dataset(path)
        sides.append(ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start, (path,)))
    rounds = [[side.submit(steps).result() for side in sides] for _ in range(ROUNDS)]
    for count, found in zip(COUNTS, zip(*rounds, strict=True), strict=True):
        times, memory = zip(*found, strict=True)
        print(f"{count:,} pictures: {statistics.median(times):.0f} ms a step, {max(memory):.0f} MB")


if __name__ == "__main__":
    main()
