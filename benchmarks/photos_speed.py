"""Pictures a second in the dearest phase of `photos`, alone and beside one busy process.

python benchmarks/photos_speed.py --resolution 64 128
"""

import argparse
import resource
import subprocess
import sys
import time

import torch

import wherewhat
from wherewhat.config.toml import load_config
from wherewhat.training.distributed import World
from wherewhat.training.machine import tuned_for_training
from wherewhat.training.trainer import Trainer

CPU = torch.device("cpu")
ALL_TERMS = {"photos.perceptual_from_kimg": 0}


def rate(trainer, seconds):
    first, started = trainer.images_seen, time.perf_counter()
    while time.perf_counter() - started < seconds or trainer.steps % 2:
        trainer.step()
    return (trainer.images_seen - first) / (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resolution", type=int, nargs="+", default=[64])
    parser.add_argument("--seconds", type=float, default=8)
    options = parser.parse_args()
    for side in options.resolution:
        config = load_config("photos", ALL_TERMS | {"data.resolution": side, "data.channels": 3})
        with tuned_for_training(config, CPU):
            pictures = wherewhat.open_dataset(torch.rand(256, 3, side, side), side)
            trainer = Trainer(config, pictures, World(CPU))
            rate(trainer, 1)
            alone = rate(trainer, options.seconds)
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
                try:
                    beside = rate(trainer, options.seconds)
                finally:
                    other.kill()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{side} px, {torch.get_num_threads()} threads: {alone:.0f} a second, "
            f"{beside / alone:.0%} of that beside a busy process; peak {peak:.1f} GB"
        )


if __name__ == "__main__":
    main()
