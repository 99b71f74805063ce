"""Running a sweep's tasks on a Ray cluster whose nodes share the sweep's folder and its data."""

import logging
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import closing, contextmanager
from types import ModuleType
from typing import TYPE_CHECKING, Any

from wherewhat.errors import SettingsError, import_extra, require_known
from wherewhat.sweeps.worker import Worker, outcome

if TYPE_CHECKING:  # The nodes import this module for every task, and should not wait for torch.
    from wherewhat.sweeps.local import Outcomes
    from wherewhat.sweeps.task import Task

_DEVICES = ("auto", "cpu", "cuda")
_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_TO_SAVE = 120


def load_ray(address: str, device: str) -> ModuleType:
    require_known("device for --ray", device, _DEVICES)
    # Given these, Ray would start an instance of its own, which probes for cloud services.
    if address in ("", "local") or (address, os.environ.get("RAY_ADDRESS")) == ("auto", "local"):
        raise SettingsError(
            "--ray joins a running cluster: give HOST:PORT or auto. One machine needs no Ray."
        )
    # Only a node needs its outward address, which Ray finds by way of a public DNS server.
    os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    return import_extra("ray", "ray", "A sweep on a cluster")


def run_on_ray(
    tasks: Sequence["Task"], device: str, workers: int | None, address: str
) -> "Outcomes":
    from wherewhat.training.signals import leave_as_asked, noting_signals

    ray = load_ray(address, device)
    with _joined(ray, address), noting_signals() as signals:
        device, resources = _share(ray.nodes(), device)
        remote = ray.remote(max_retries=0, **resources)(_run_task)
        waiting = list(reversed(tasks))
        running: dict[Any, Task] = {}
        try:
            while (waiting or running) and not signals:
                while waiting and len(running) < (workers or len(tasks)):
                    task = waiting.pop()
                    running[remote.remote(task.model_dump_json(), device)] = task
                for reference in ray.wait(list(running), timeout=_SECONDS_BETWEEN_LOOKS)[0]:
                    try:
                        error = ray.get(reference)
                    except ray.exceptions.RayError as lost:
                        error = f"Ray lost this run ({type(lost).__name__})."
                    yield running.pop(reference), error
        finally:
            for reference in running:
                ray.cancel(reference)
            if running:
                ray.wait(list(running), num_returns=len(running), timeout=_SECONDS_TO_SAVE)
    if signals:
        leave_as_asked(signals[0])


@contextmanager
def _joined(ray: ModuleType, address: str) -> Iterator[None]:
    if ray.is_initialized():
        yield
        return
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise SettingsError(f"Cannot join a Ray cluster at {address}: {cause}") from error
    try:
        yield
    finally:
        ray.shutdown()


def _share(nodes: list[dict[str, Any]], device: str) -> tuple[str, dict[str, int]]:
    """A run's device and resources: one core, or one GPU with its share of the cores."""
    having = [node["Resources"] for node in nodes if node["Alive"] and node["Resources"].get("GPU")]
    if device == "cuda" and not having:
        raise SettingsError("The Ray cluster has no GPU. Use --device auto or cpu.")
    if device == "cpu" or not having:
        return "cpu", {"num_cpus": 1}
    cores = min(int(node.get("CPU", 0) // node["GPU"]) for node in having)
    return "cuda", {"num_gpus": 1, "num_cpus": cores}


def _run_task(task: str, device: str) -> str | None:
    """Ray has set the threads and the GPU. Cancelling this closes the worker, which saves."""
    with closing(Worker(device, {})) as worker:
        answer = worker.submit(task)
        # Ray's cancelling reaches only a thread that wakes now and then.
        while not answer.done():
            wait([answer], _SECONDS_BETWEEN_LOOKS)
        return outcome(answer)
