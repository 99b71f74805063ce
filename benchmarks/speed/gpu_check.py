"""Spend 25 minutes of a GPU: check it against the CPU, time every preset, and train `dsprites`.

    python benchmarks/speed/gpu_check.py --out runs/gpu

One call takes under 10 minutes and uses no network. Repeat it until it says that it has finished;
the results collect in OUT/results.json. It exits with 1 if a task has failed. The presets `photos`
and `photos-gan` fail unless the ResNet-18's weights are on the machine already.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import sys
import time
from functools import partial
from pathlib import Path
from unittest import mock

import torch
from throughput import noise_pictures, plain_trainer, timed

import wherewhat
from wherewhat.config.toml import change_config, load_config, parse_assignments, preset_names
from wherewhat.devices import choose_device
from wherewhat.files import write_atomic
from wherewhat.methods.draws import Draws
from wherewhat.training.distributed import World
from wherewhat.training.machine import tuned_for_training
from wherewhat.training.settings import with_automatic
from wherewhat.training.trainer import Trainer

CPU = torch.device("cpu")
CHECKED = ("dsprites", "quick-gan", "standard", "photos", "photos-gan", "vae-paper")
# These have the networks of another preset.
NOT_TIMED = ("quick", "clevr-complex")
# The largest relative error of a loss, or of a phase's gradient.
TOLERANCES = {"float32": 0.02, "bfloat16": 0.3}
# Every phase and every term of the losses has joined by then.
LATE_STEP = 32_000
SHARE_FOR_TASKS, TASK_SECONDS, SAVING_SECONDS = 0.6, 120, 90


class HostDraws(Draws):
    """The CPU's random numbers, so that two devices can be compared."""

    def __init__(self, seed: int, batch: int, rows: slice, device: torch.device) -> None:
        super().__init__(seed, batch, rows, CPU)
        self.target = device

    def normal(self, *shape: int) -> torch.Tensor:
        return super().normal(*shape).to(self.target)

    def codes(self, prior: str, latent_dim: int) -> torch.Tensor:
        return super().codes(prior, latent_dim).to(self.target)


def prepared(preset: str, options: argparse.Namespace):
    config = load_config(preset, parse_assignments(options.set) | {"runtime.compile": False})
    device, pictures = choose_device(options.device), noise_pictures(config, count=64)
    config = change_config(config, {"data.channels": pictures.channels})
    return with_automatic(config, pictures, device), pictures, device


def losses_and_gradients(config, pictures, device, precision: str) -> dict[str, torch.Tensor]:
    config, found = change_config(config, {"runtime.precision": precision}), {}
    with tuned_for_training(config, device):
        trainer = Trainer(config, pictures, World(device))
        trainer.steps = LATE_STEP
        if trainer.setup.schedule:
            trainer.setup.schedule.before_step(LATE_STEP)
        batches = trainer.next_batches()
        with mock.patch("wherewhat.training.trainer.Draws", HostDraws):
            for phase in trainer.setup.phases:
                terms = trainer.compute_gradients(phase, batches)
                found |= {f"{name} loss": term.cpu() for name, term in terms.items()}
                gradient = torch.cat([weight.grad.flatten() for weight in phase.parameters])
                found[f"{phase.name} gradient"] = gradient.cpu()
    return found


def agreement(preset: str, options: argparse.Namespace) -> dict:
    """The device's largest errors against float32 on the CPU, from the same weights."""
    config, pictures, device = prepared(preset, options)
    expected, result = losses_and_gradients(config, pictures, CPU, "float32"), {}
    for precision, tolerance in TOLERANCES.items():
        for name, value in losses_and_gradients(config, pictures, device, precision).items():
            error = float((value - expected[name]).norm() / (expected[name].norm() + 1e-12))
            result[precision] = max(result.get(precision, 0.0), error)
            if not error <= tolerance:
                result["failed"] = f"In {precision}, the {name} is off by {error:.2g}."
    return result


def speed(preset: str, way: str, options: argparse.Namespace) -> dict:
    """The median over cycles of 16 steps, each with its R1 steps, after one to warm up."""
    config, pictures, device = prepared(preset, options)
    if way == "baseline":
        return images_per_second(plain_trainer(config, pictures, device), device, options.seconds)
    config = change_config(config, {"runtime.compile": way == "graphs"})
    graphs = mock.patch("torch.compile", partial(torch.compile, backend="cudagraphs"))
    with tuned_for_training(config, device), graphs:
        trainer = Trainer(config, pictures, World(device))
        result = images_per_second(trainer, device, options.seconds)
    return result if trainer.compiler.active or way != "graphs" else {"failed": "Not compiled."}


def images_per_second(trainer, device: torch.device, seconds: float) -> dict:
    def cycle() -> None:
        for _ in range(16):
            torch.compiler.cudagraph_mark_step_begin()
            trainer.step()

    trainer.steps, times = LATE_STEP, []
    while len(times) < 2 or sum(times[1:]) < seconds:
        times.append(timed(cycle, device))
    return {"images_per_second": 16 * trainer.config.batch / statistics.median(times[1:])}


def training(minutes: float, options: argparse.Namespace) -> dict:
    """Train for so many minutes more, and score the model so far."""
    run = options.out / "dsprites"
    log = (run / "log.jsonl").read_text().splitlines() if (run / "log.jsonl").exists() else []
    minutes += json.loads(log[-1])["seconds"] / 60 if log else 0
    settings = parse_assignments(options.set) | {"output.report": False}
    settings |= {"evaluation.distance": "pixel", "output.checkpoint_seconds": 60}
    model = wherewhat.train(
        options.data,
        run,
        "dsprites",
        minutes=minutes,
        set=settings,
        device=options.device,
        resume=True,
    )
    scores = wherewhat.evaluate(model, metrics="mig,factor_vae", device=options.device).scores
    return {"kimg": model.provenance.kimg, **scores}


def tasks(options: argparse.Namespace) -> dict[str, partial]:
    """In the order of their worth, since the time may run out."""
    timed_presets = options.preset or [name for name in preset_names() if name not in NOT_TIMED]
    found = {f"{p} agreement": partial(agreement, p) for p in options.preset or CHECKED}
    for ways in (("eager", "baseline"), ("graphs",)):
        for preset in sorted(timed_presets, key=lambda name: name not in CHECKED):
            found |= {f"{preset} {way}": partial(speed, preset, way) for way in ways}
    return found


def in_own_process(task: partial, options: argparse.Namespace, seconds: float) -> dict:
    """A crash, a hang or a full memory then costs one task, and the baseline may patch freely."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(task, (options,)).get(seconds)
        except multiprocessing.TimeoutError:
            return {"failed": f"No result after {seconds:.0f} seconds."}
        except Exception as error:
            return {"failed": f"{type(error).__name__}: {error}"}


def run_slice(options: argparse.Namespace) -> tuple[dict, bool]:
    """All results so far, and whether the whole time has been spent."""
    file, deadline = options.out / "results.json", time.monotonic() + 60 * options.slice_minutes
    results = json.loads(file.read_text()) if file.exists() else {}

    def spent() -> float:
        return sum(result["seconds"] for result in results.values())

    def record(name: str, task: partial, seconds: float) -> None:
        started = time.monotonic()
        results[name] = in_own_process(task, options, seconds)
        results[name]["seconds"] = round(time.monotonic() - started, 1)
        write_atomic(file, json.dumps(results, indent=1))
        print(f"{name}: {results[name]}", flush=True)

    budget = 60 * options.minutes
    for name, task in tasks(options).items():
        if name in results:
            continue
        if spent() >= SHARE_FOR_TASKS * budget:
            print(f"{name}: left out, to keep time for training")
        elif deadline - time.monotonic() < TASK_SECONDS:
            return results, False
        else:
            record(name, task, TASK_SECONDS)
    seconds = min(deadline - time.monotonic(), budget - spent())
    if seconds > 2 * SAVING_SECONDS:
        number = sum(name.startswith("training") for name in results) + 1
        record(f"training {number}", partial(training, (seconds - SAVING_SECONDS) / 60), seconds)
        if "failed" in results[f"training {number}"]:
            return results, True
    return results, budget - spent() <= 2 * SAVING_SECONDS


def parsed(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/gpu"))
    parser.add_argument("--data", default="builtin:sprites", help="better: the real dSprites")
    parser.add_argument("--preset", action="append", help="check and time only these")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--minutes", type=float, default=25, help="over all calls")
    parser.add_argument("--slice-minutes", type=float, default=9.5, help="of one call")
    parser.add_argument("--seconds", type=float, default=2, help="least time measured a speed")
    options = parser.parse_args(arguments)
    if 60 * options.slice_minutes < 2 * SAVING_SECONDS + 30:
        parser.error("--slice-minutes is too short for anything to finish")
    return options


def main() -> None:
    options = parsed()
    choose_device(options.device)
    os.environ["HF_HUB_OFFLINE"] = "1"
    results, is_finished = run_slice(options)
    print("Finished." if is_finished else "Run the same command again to go on.")
    sys.exit(any("failed" in result for result in results.values()))


if __name__ == "__main__":
    main()
