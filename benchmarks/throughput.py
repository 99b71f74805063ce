"""Training speed and memory: the package's tuned path against benchmarks/baseline.py.

    python benchmarks/throughput.py                       # all four presets, as a table
    python benchmarks/throughput.py --preset dsprites --json

Each side runs in a process of its own, one after the other. Plain steps and the lazy R1 step are
timed apart and weighted as in a run, with the perturbed code taking every value equally often.
"""

import argparse
import json
import math
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

import wherewhat
from wherewhat.config.schema import Config
from wherewhat.config.toml import load_config, parse_assignments
from wherewhat.devices import choose_device
from wherewhat.protocols import Pictures
from wherewhat.training.distributed import World
from wherewhat.training.machine import tuned_for_training
from wherewhat.training.trainer import Trainer

sys.path.insert(0, str(Path(__file__).parents[1]))
from benchmarks.baseline import BaselineTrainer

PRESETS = {
    "quick-gan": {"loss.reconstruction_start_kimg": 0},  # as for most of a run
    "dsprites": {},
    "shapes3d": {},
    "celeba": {"training.batch": 4},
}


def timed(work: Callable[[], object], device: torch.device) -> float:
    started = time.perf_counter()
    work()
    if device.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter() - started


def matmul_gflops(device: torch.device, size: int = 2048) -> float:
    """The best float32 rate of the libraries at hand: on some CPUs oneDNN far outruns the BLAS."""
    a = torch.randn(size, size, device=device)
    ways = [lambda: a @ a]
    if device.type == "cpu" and torch.backends.mkldnn.is_available():
        blocked = a.to_mkldnn()
        ways.append(lambda: torch._C._nn.mkldnn_linear(blocked, blocked))
    return 2 * size**3 / min(timed(way, device) for way in ways for _ in range(6)) / 1e9


def step_numbers(config: Config) -> tuple[list[int], int]:
    """Plain steps, one per value of a cycling k, and an R1 step."""
    batch, interval = config.training.batch, config.loss.r1_interval
    turns = config.spec.architecture(config).latent_dim if config.loss.choose_k == "cycle" else 3
    plain = [math.ceil(turn * 1000 / batch) for turn in range(turns)]
    return [step + (step % interval == 0) for step in plain], 0


def noise_pictures(config: Config) -> Pictures:
    size, channels = config.data.resolution, config.spec.architecture(config).channels
    noise = np.random.default_rng(0).integers(0, 256, (256, size, size, channels), np.uint8)
    return wherewhat.open_dataset(noise, channels=channels)


def measure_side(side: str, config: Config, device: torch.device, seconds: float) -> dict[str, Any]:
    pictures = noise_pictures(config)
    if side == "baseline":
        return time_steps(BaselineTrainer(config, pictures, device), device, seconds)
    with tuned_for_training(config, device):
        trainer = Trainer(config, pictures, World(device))
        result = time_steps(trainer, device, seconds)
        loading = statistics.mean(timed(trainer.next_batches, device) for _ in range(20))
    return result | {
        "loading_share": loading / result["seconds_per_step"],
        "convolution_flops_per_step": convolution_flops(trainer),
    }


def time_steps(trainer: Any, device: torch.device, seconds: float) -> dict[str, Any]:
    config = trainer.config
    plain, with_r1 = step_numbers(config)

    def step(number: int) -> float:
        trainer.steps = number
        return timed(trainer.step, device)

    warm_up = step(with_r1)
    deadline = time.perf_counter() + seconds / 4
    while time.perf_counter() + warm_up * len(plain) < deadline:
        for number in plain:
            step(number)
    rounds, r1_steps, deadline = [], [], time.perf_counter() + seconds
    while not rounds or time.perf_counter() < deadline:
        rounds.append(statistics.mean(map(step, plain)))
        r1_steps.append(step(with_r1))
    plain_step = statistics.median(rounds)
    per_step = plain_step + (statistics.median(r1_steps) - plain_step) / config.loss.r1_interval
    if device.type == "cuda":
        peak = torch.cuda.max_memory_allocated(device)
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak *= 1 if sys.platform == "darwin" else 1024
    return {
        "images_per_second": config.training.batch / per_step,
        "seconds_per_step": per_step,
        "seconds_per_plain_step": plain_step,
        "first_step_seconds": warm_up,
        "peak_mb": peak / 1e6,
    }


class ConvolutionCounter(TorchDispatchMode):
    """Torch's own counter hooks into modules, which R1's inner gradient does not survive."""

    flops = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        if "convolution" in operation.name():
            self.flops += flop_registry[operation.overloadpacket](*args, out_val=result)
        return result


def convolution_flops(trainer: Trainer) -> float:
    """Per step, of the convolutions that the trainer runs, the R1 step's by its share."""
    plain, with_r1 = step_numbers(trainer.config)

    def count(number: int) -> int:
        trainer.steps = number
        with ConvolutionCounter() as counter:
            trainer.step()
        return counter.flops

    mean = statistics.mean(map(count, plain))
    return mean + (count(with_r1) - mean) / trainer.config.loss.r1_interval


def compare(preset: str, matmul: float) -> dict[str, Any]:
    sides = {}
    for side in ("tuned", "baseline"):
        command = [sys.executable, __file__, *sys.argv[1:], "--preset", preset, "--side", side]
        sides[side] = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    tuned, baseline = sides["tuned"], sides["baseline"]
    print(preset, sides, file=sys.stderr)
    gflops = tuned["convolution_flops_per_step"] / tuned["seconds_per_step"] / 1e9
    return sides | {
        "preset": preset,
        "speedup": tuned["images_per_second"] / baseline["images_per_second"],
        "speedup_without_r1": baseline["seconds_per_plain_step"] / tuned["seconds_per_plain_step"],
        "memory_ratio": tuned["peak_mb"] / baseline["peak_mb"],
        "gflops": gflops,
        "matmul_gflops": matmul,
        "matmul_share": gflops / matmul,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--preset", help=f"one of {', '.join(PRESETS)}, or any other preset")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--seconds", type=float, default=8, help="least time measured per side")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--side", choices=["tuned", "baseline"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    device = choose_device(options.device)
    if options.side:
        changes = PRESETS.get(options.preset, {}) | parse_assignments(options.set)
        config = load_config(options.preset, changes)
        print(json.dumps(measure_side(options.side, config, device, options.seconds)))
        return
    matmul = matmul_gflops(device)
    results = [compare(name, matmul) for name in ([options.preset] if options.preset else PRESETS)]
    if options.json:
        print(json.dumps(results[0] if options.preset else {"presets": results}, indent=2))
        return
    print(f"{device}, {torch.get_num_threads()} threads, matrix products {matmul:.0f} GFLOP/s")
    print("preset      images/s  baseline  speed-up  (no R1)", end="")
    print("  peak MB  baseline  GFLOP/s  share  loading")
    for result in results:
        tuned, baseline = result["tuned"], result["baseline"]
        print(
            f"{result['preset']:10}{tuned['images_per_second']:10.4g}"
            f"{baseline['images_per_second']:10.4g}{result['speedup']:10.2f}"
            f"{result['speedup_without_r1']:9.2f}{tuned['peak_mb']:9.0f}{baseline['peak_mb']:10.0f}"
            f"{result['gflops']:9.0f}{result['matmul_share']:7.0%}{tuned['loading_share']:9.2%}"
        )


if __name__ == "__main__":
    main()
