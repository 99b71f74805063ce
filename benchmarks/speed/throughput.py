"""Training speed and memory: the package's tuned path against plain PyTorch.

    python benchmarks/speed/throughput.py                       # the usual presets, as a table
    python benchmarks/speed/throughput.py --preset dsprites --json

Each side has a process of its own, and they take turns, so that a change in the machine's load
falls on both. The kinds of step in a run's dearest phase are timed apart, and weighted by how often
they come. --avx2 limits the libraries to AVX2 and float32, as on many laptops.
"""

import argparse
import json
import math
import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry
from untuned import untuned_trainer

import wherewhat
from wherewhat.config.toml import change_config, load_config, parse_assignments
from wherewhat.data.dataset import Dataset
from wherewhat.devices import choose_device
from wherewhat.methods.settings import Config
from wherewhat.registry import method_of
from wherewhat.training.distributed import World
from wherewhat.training.machine import tuned_for_training
from wherewhat.training.settings import with_automatic
from wherewhat.training.trainer import Trainer

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.training.baseline import BaselineTrainer

PRESETS = {
    "photos": {"photos.perceptual_from_kimg": 0},
    "standard": {"dials.starts": 1, "dials.start_kimg": 0.001, "dials.sharpening_wait_kimg": 0},
    "quick-gan": {"loss.reconstruction_start_kimg": 0},
    "dsprites": {},
    "shapes3d": {},
    "celeba": {"training.batch": 4},
}
AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
}


def timed(work: Callable[[], object], device: torch.device) -> float:
    started = time.perf_counter()
    work()
    if device.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter() - started


def step_shares(config: Config) -> dict[int, float]:
    """A step's number for each kind of step, and how often that kind comes."""
    if config.method == "photos":  # One step in 16 also whitens the detail codes.
        return {17: 15 / 16, 32: 1 / 16}
    batch, interval = config.training.batch, config.loss.r1_interval
    cycles = config.method == "ps-sc" and config.loss.choose_k == "cycle"
    turns = method_of(config).architecture(config).latent_dim if cycles else 1
    plain = [math.ceil(turn * 1000 / batch) + 1 for turn in range(turns)]
    shares = {step + (step % interval == 0): (1 - 1 / interval) / turns for step in plain}
    return shares | {interval: 1 / interval}


def noise_pictures(config: Config, count: int = 1024) -> Dataset:
    size, channels = config.data.resolution, method_of(config).architecture(config).channels
    noise = np.random.default_rng(0).integers(0, 256, (count, size, size, channels), np.uint8)
    return wherewhat.open_dataset(noise, channels=channels)


def plain_trainer(config: Config, pictures: Dataset, device: torch.device):
    """The baseline: the authors' way for their GAN, and otherwise plain float32 PyTorch."""
    is_theirs = config.method == "ps-sc" and config.discriminator.kind != "projected"
    return (BaselineTrainer if is_theirs else untuned_trainer)(config, pictures, device)


class ConvolutionCounter(TorchDispatchMode):
    """Torch's own counter hooks into modules, which R1's inner gradient does not survive."""

    flops = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        if "convolution" in operation.name():
            self.flops += flop_registry[operation.overloadpacket](*args, out_val=result)
        return result


class Side:
    """One trainer, which lives in a worker process."""

    here: "Side"

    def __init__(self, tuned: bool, preset: str, changes: dict[str, Any], device: str) -> None:
        config, self.device = load_config(preset, changes), choose_device(device)
        pictures = noise_pictures(config)
        config = change_config(config, {"data.channels": pictures.channels})
        config, self.context = with_automatic(config, pictures, self.device), ExitStack()
        if tuned:
            self.context.enter_context(tuned_for_training(config, self.device))
            self.trainer = Trainer(config, pictures, World(self.device))
        else:
            self.trainer = plain_trainer(config, pictures, self.device)
        self.shares, Side.here = step_shares(config), self

    def step(self, number: int) -> float:
        self.trainer.steps = number
        return timed(self.trainer.step, self.device)

    def facts(self) -> tuple[dict[int, float], int]:
        return self.shares, self.trainer.config.batch

    def peak_mb(self) -> float:
        if self.device.type == "cuda":
            return torch.cuda.max_memory_allocated(self.device) / 1e6
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return peak * (1 if sys.platform == "darwin" else 1024) / 1e6

    def convolution_flops(self, number: int) -> int:
        with ConvolutionCounter() as counter:
            self.step(number)
        return counter.flops

    def matmul_gflops(self, size: int = 2048) -> float:
        """The faster library's float32 rate: on some CPUs oneDNN far outruns the BLAS."""
        a = torch.randn(size, size, device=self.device)
        ways = [lambda: a @ a]
        if self.device.type == "cpu" and torch.backends.mkldnn.is_available():
            blocked = a.to_mkldnn()
            ways.append(lambda: torch._C._nn.mkldnn_linear(blocked, blocked))
        seconds = min(statistics.median(timed(way, self.device) for _ in range(5)) for way in ways)
        return 2 * size**3 / seconds / 1e9


def call(name: str, *arguments: Any) -> Any:
    return getattr(Side.here, name)(*arguments)


def compare(preset: str, changes: dict[str, Any], device: str, seconds: float) -> dict[str, Any]:
    spawn = multiprocessing.get_context("spawn")
    tuned, plain = (
        ProcessPoolExecutor(1, spawn, Side, (which, preset, changes, device))
        for which in (True, False)
    )

    def ask(side: ProcessPoolExecutor, *request: Any) -> Any:
        return side.submit(call, *request).result()

    with tuned, plain:
        warming = plain.submit(call, "step", 0)
        shares, batch = ask(tuned, "facts")
        flops = sum(share * ask(tuned, "convolution_flops", n) for n, share in shares.items())
        warming.result()
        rounds, deadline = [], time.perf_counter() + seconds
        while not rounds or time.perf_counter() < deadline:
            rounds.append([[ask(side, "step", n) for side in (tuned, plain)] for n in shares])
        fast, slow = list(shares.values()) @ np.median(rounds, axis=0)
        peaks = [ask(side, "peak_mb") for side in (tuned, plain)]
        matmul = ask(tuned, "matmul_gflops")
    return {
        "preset": preset,
        "images_per_second": batch / fast,
        "speedup": slow / fast,
        "peak_mb": peaks[0],
        "baseline_peak_mb": peaks[1],
        "matmul_gflops": matmul,
        "matmul_share": flops / fast / 1e9 / matmul,
        "rounds": len(rounds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--preset", nargs="+", default=list(PRESETS))
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--seconds", type=float, default=20, help="least time measured a preset")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--avx2", action="store_true")
    parser.add_argument("--json", action="store_true", help="one object a line")
    options = parser.parse_args()
    changes = parse_assignments(options.set)
    if options.avx2:
        os.environ |= AVX2
        changes["runtime.precision"] = "float32"
    for name in options.preset:
        found = compare(name, PRESETS.get(name, {}) | changes, options.device, options.seconds)
        line = (
            "{preset:10} {images_per_second:7.4g} images/s, {speedup:.2f} times the baseline; "
            "{peak_mb:.0f} MB against {baseline_peak_mb:.0f}; {matmul_share:.0%} of "
            "{matmul_gflops:.0f} GFLOP/s; {rounds} rounds"
        )
        print(json.dumps(found) if options.json else line.format(**found), flush=True)


if __name__ == "__main__":
    main()
