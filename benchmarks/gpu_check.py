"""Check a device's fast path against float32 on the CPU, and time it.

    python benchmarks/gpu_check.py --preset photos --preset dsprites

Every variant starts from the same weights and gets the same random numbers. Exits with 1 if a
loss or a gradient is further off than its precision explains. It has never been run on a GPU.
"""

import argparse
import math
import statistics
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import wherewhat
from wherewhat.config.toml import change_config, load_config, parse_assignments
from wherewhat.devices import choose_device
from wherewhat.methods.draws import Draws
from wherewhat.methods.settings import Config
from wherewhat.registry import method_of
from wherewhat.sizes import height_width
from wherewhat.training.distributed import World
from wherewhat.training.machine import tuned_for_training
from wherewhat.training.trainer import Trainer

sys.path.insert(0, str(Path(__file__).parents[1]))
from benchmarks.throughput import timed

CPU = torch.device("cpu")
LATE_STEP = 20_000
# precision, compiled, and the largest relative error of a phase's gradient or of a loss
VARIANTS = [("float32", False, 0.02), ("bfloat16", False, 0.3), ("bfloat16", True, 0.3)]


class HostDraws(Draws):
    """Each device has a generator of its own; these are the CPU's numbers, moved."""

    def __init__(self, seed: int, batch: int, rows: slice, device: torch.device) -> None:
        super().__init__(seed, batch, rows, CPU)
        self.target = device

    def normal(self, *shape: int) -> torch.Tensor:
        return super().normal(*shape).to(self.target)

    def codes(self, prior: str, latent_dim: int) -> torch.Tensor:
        return super().codes(prior, latent_dim).to(self.target)


def late_step(trainer: Trainer) -> dict[str, torch.Tensor]:
    """Each loss, and each phase's gradient as one vector."""
    # At a step where every phase and every term of the losses has joined.
    trainer.steps = math.lcm(*(phase.interval for phase in trainer.setup.phases)) * LATE_STEP
    if trainer.setup.schedule:
        trainer.setup.schedule.before_step(trainer.steps)
    batches, found = trainer.next_batches(), {}
    with mock.patch("wherewhat.training.trainer.Draws", HostDraws):
        for phase in trainer.setup.phases:
            terms = trainer.compute_gradients(phase, batches)
            found |= {f"{name} loss": term.cpu() for name, term in terms.items()}
            gradient = torch.cat([weight.grad.flatten() for weight in phase.parameters])
            found[f"{phase.name} gradient"] = gradient.cpu()
    return found


def variant(config: Config, precision: str, compiled: bool) -> Config:
    return change_config(config, {"runtime.precision": precision, "runtime.compile": compiled})


def images_per_second(trainer: Trainer, device: torch.device, seconds: float) -> float:
    """Over whole cycles of the phases, after one to warm up."""
    cycle = math.lcm(*(phase.interval for phase in trainer.setup.phases))
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < seconds:
        times.append(timed(lambda: [trainer.step() for _ in range(cycle)], device))
    return cycle * trainer.config.batch / statistics.median(times[1:])


def check(base: Config, device: torch.device, seconds: float, compiling: bool) -> bool:
    height, width = height_width(base.data.resolution)
    channels = method_of(base).architecture(base).channels
    noise = np.random.default_rng(0).integers(0, 256, (256, height, width, channels), np.uint8)
    pictures = wherewhat.open_dataset(noise, base.data.resolution, channels=channels)
    expected = late_step(Trainer(variant(base, "float32", False), pictures, World(CPU)))
    agreed = True
    for precision, compiled, tolerance in VARIANTS[: None if compiling else -1]:
        config = variant(base, precision, compiled)
        with tuned_for_training(config, device):
            trainer = Trainer(config, pictures, World(device))
            errors = {
                name: float((value - expected[name]).norm() / (expected[name].norm() + 1e-12))
                for name, value in late_step(trainer).items()
            }
            rate = images_per_second(trainer, device, seconds)
        passed = all(error <= tolerance for error in errors.values())
        agreed &= passed
        worst = max(errors, key=errors.__getitem__)
        print(
            f"{base.method}, {precision}{', compiled' if trainer.compiler.active else ''}: "
            f"{rate:.4g} images/s; largest error {errors[worst]:.2g} ({worst}), "
            f"{'within' if passed else 'ABOVE'} {tolerance}"
        )
    return agreed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--preset", action="append", help="default: photos, standard, dsprites")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=10, help="least time measured per variant")
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    device, changes = choose_device(options.device), parse_assignments(options.set)
    results = [
        check(load_config(preset, changes), device, options.seconds, options.compile)
        for preset in options.preset or ("photos", "standard", "dsprites")
    ]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
