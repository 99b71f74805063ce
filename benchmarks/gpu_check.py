"""Check a device's fast path against float32 on the CPU, and time it.

    python benchmarks/gpu_check.py --preset dsprites

Every variant starts from the same weights and gets the same random numbers. Exits with 1 if a
loss or a gradient is further off than its precision explains.
"""

import argparse
import sys
from pathlib import Path
from unittest import mock

import torch

from wherewhat.config.schema import Config
from wherewhat.config.toml import change_config, load_config, parse_assignments
from wherewhat.devices import choose_device
from wherewhat.methods.draws import Draws
from wherewhat.training.distributed import World
from wherewhat.training.machine import tuned_for_training
from wherewhat.training.trainer import Trainer

sys.path.insert(0, str(Path(__file__).parents[1]))
from benchmarks.throughput import noise_pictures, time_steps

CPU = torch.device("cpu")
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


def first_step(trainer: Trainer) -> dict[str, torch.Tensor]:
    """Each loss, and each phase's gradient as one vector."""
    batches, found = trainer.next_batches(), {}
    with mock.patch("wherewhat.training.trainer.Draws", HostDraws):
        for phase in trainer.setup.phases:
            if phase.first_step:
                continue
            terms = trainer.compute_gradients(phase, batches)
            found |= {f"{name} loss": term.cpu() for name, term in terms.items()}
            gradient = torch.cat([weight.grad.flatten() for weight in phase.parameters])
            found[f"{phase.name} gradient"] = gradient.cpu()
    return found


def variant(config: Config, precision: str, compiled: bool) -> Config:
    return change_config(config, {"runtime.precision": precision, "runtime.compile": compiled})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--preset", default="dsprites")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=10, help="least time measured per variant")
    options = parser.parse_args()
    device = choose_device(options.device)
    base = load_config(options.preset, parse_assignments(options.set))
    pictures = noise_pictures(base)
    expected = first_step(Trainer(variant(base, "float32", False), pictures, World(CPU)))
    agreed = True
    for precision, compiled, tolerance in VARIANTS:
        config = variant(base, precision, compiled)
        with tuned_for_training(config, device):
            trainer = Trainer(config, pictures, World(device))
            errors = {
                name: float((value - expected[name]).norm() / expected[name].norm())
                for name, value in first_step(trainer).items()
            }
            timing = time_steps(trainer, device, options.seconds)
        passed = all(error <= tolerance for error in errors.values())
        agreed &= passed
        worst = max(errors, key=errors.__getitem__)
        print(
            f"{precision}{', compiled' if trainer.compiler.active else ''}: "
            f"{timing['images_per_second']:.4g} images/s, {timing['peak_mb']:.0f} MB; largest "
            f"error {errors[worst]:.2g} ({worst}), {'within' if passed else 'ABOVE'} {tolerance}"
        )
    sys.exit(not agreed)


if __name__ == "__main__":
    main()
