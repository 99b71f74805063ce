"""Running a sweep's tasks in processes on this machine."""

import os
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

import torch

from wherewhat.devices import choose_device
from wherewhat.sweeps.task import Task
from wherewhat.sweeps.worker import Worker, outcome
from wherewhat.training.signals import leave_as_asked, noting_signals

Outcomes = Generator[tuple[Task, str | None], None, None]
"""Each task as it ends, with what went wrong, or None."""

_SECONDS_BETWEEN_LOOKS = 0.2


def shares(device: str, workers: int | None, tasks: int) -> list[tuple[str, dict[str, str]]]:
    """Each worker's device and environment: an even share of the threads, and GPUs in turn."""
    chosen, threads = choose_device(device), torch.get_num_threads()
    gpus = []
    if chosen.type == "cuda":
        count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",")[:count] if visible else list(map(str, range(count)))
        gpus = gpus if chosen.index is None else [gpus[chosen.index]]
    count = min(workers or len(gpus) or (threads if chosen.type == "cpu" else 1), tasks)
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    share = dict.fromkeys(names, str(max(threads // count, 1)))
    return [
        (chosen.type, share | ({"CUDA_VISIBLE_DEVICES": gpus[index % len(gpus)]} if gpus else {}))
        for index in range(count)
    ]


def run_locally(tasks: Sequence[Task], device: str, workers: int | None) -> Outcomes:
    """After Ctrl-C or SIGTERM the running trainings are saved, and the signal takes its course."""
    pool = [Worker(*share) for share in shares(device, workers, len(tasks))]
    idle, waiting = list(pool), list(reversed(tasks))
    running: dict[Future[str | None], tuple[Worker, Task]] = {}
    with noting_signals() as signals:
        try:
            while (waiting or running) and not signals:
                while waiting and idle:
                    worker, task = idle.pop(), waiting.pop()
                    running[worker.submit(task.model_dump_json())] = worker, task
                for ended in wait(running, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED).done:
                    worker, task = running.pop(ended)
                    idle.append(worker)
                    if not signals:  # A worker that the same signal reached has not failed.
                        yield task, outcome(ended)
        finally:
            for worker in pool:
                worker.stop()
            for worker in pool:
                worker.close()
    if signals:
        leave_as_asked(signals[0])
