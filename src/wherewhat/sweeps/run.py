"""A sweep from start to end: plan its runs, carry out those that are left, and publish."""

import logging
import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Unpack

from wherewhat.data import builtin
from wherewhat.data.dataset import Dataset
from wherewhat.data.options import DataOptions, Options, takes_data_options
from wherewhat.data.sources import source_files
from wherewhat.devices import choose_device
from wherewhat.errors import SettingsError, require_count
from wherewhat.files import Ledger, PathLike, write_atomic
from wherewhat.progress import progress_bar
from wherewhat.sweeps import cluster, local
from wherewhat.sweeps.plan import beside, plan_runs, read_sweep
from wherewhat.sweeps.preflight import as_trained_earlier, framing, prepare_tasks, unfinished
from wherewhat.sweeps.table import (
    REPORT_NAME,
    SweepTable,
    gather,
    refuse_foreign_files,
    table_lock,
    write_table,
)
from wherewhat.sweeps.task import Task

logger = logging.getLogger(__name__)

_UNSEEN = "Its result cannot be read here. Do all machines share --out, and one wherewhat version?"


@takes_data_options
def sweep(
    file: PathLike,
    out: PathLike,
    *,
    data: Any = None,
    workers: int | None = None,
    shard: str | None = None,
    ray: str | None = None,
    device: str = "auto",
    dry_run: bool = False,
    force: bool = False,
    **options: Unpack[DataOptions],
) -> SweepTable:
    """Train, measure and rank a grid of methods, settings and seeds. Call it again to resume.

    file: the TOML file that lists the runs.
    out: the folder for the runs, their table and their report.
    data: replaces the file's. So do the options from `labels` on, which are `open_dataset`'s.
    workers: how many runs train at once. By default one for each GPU, or else for each core.
    shard: "I/N" takes every N-th run, with I counting from 0.
    ray: the address of a running Ray cluster.
    dry_run: only check the file and list the runs.
    force: train again the runs whose settings have changed.

    Returns a `SweepTable` with `runs`, `best` and `failed`. A run that fails raises nothing.

    >>> sweep("sweep.toml", "sweeps/a").best
    """
    path, folder = Path(file).expanduser(), Path(out).expanduser().resolve()
    share = _shard(shard)
    if workers is not None:
        require_count("workers", workers, 1, 10_000)
    if ray is None:
        choose_device(device)
    else:
        cluster.load_ray(ray, device)
    settings = read_sweep(path)
    # The workers open the pictures again, by their source and the run's settings.
    reading = data.read_options if isinstance(data, Dataset) else {}
    given = {f"data.{k}": value for k, value in (reading | Options.of(options).given()).items()}
    runs = plan_runs(settings, path, given)
    tables = {table for run in runs for table in run.config.data.labels or ()}
    refuse_foreign_files(folder, source_files(path, data, tables), force)
    if data is None:
        if settings.data is None:
            raise SettingsError(f'{path} names no data. Add data = "…" at its top, or give --data.')
        is_built_in = settings.data.startswith(builtin.PREFIX)
        data = settings.data if is_built_in else beside(path.parent, settings.data)
    if earlier := as_trained_earlier(runs, folder):
        runs = earlier
    elif chosen := framing(settings, runs, data, folder):
        runs = plan_runs(settings, path, given | chosen)
    tasks = prepare_tasks(settings, runs, data, folder, force)
    left = {task.folder for task in unfinished(tasks, force)}
    mine = [task for task in tasks[share] if task.folder in left]
    logger.info("%d runs: %d done, %d to do here.", len(tasks), len(tasks) - len(left), len(mine))
    if dry_run:
        return gather(settings, runs, tasks)

    def publish(report: bool) -> SweepTable:
        # Gathered under the lock, so that the last shard to write has seen all the others' runs.
        with table_lock(folder):
            table = gather(settings, runs, tasks)
            write_table(table, folder)
            if report:
                from wherewhat.sweeps.page import render_sweep  # matplotlib is slow to import

                page = render_sweep(table.to_dict(), folder.name)
                Ledger(folder).write(folder / REPORT_NAME, page.encode(errors="replace"))
        return table

    (folder / "runs").mkdir(parents=True, exist_ok=True)
    if mine:
        publish(report=False)
        try:
            if ray is None:
                _follow(local.run_locally(mine, device, workers), mine)
            else:
                _follow(cluster.run_on_ray(mine, device, workers, ray), mine)
        except (KeyboardInterrupt, SystemExit):
            publish(report=False)
            logger.info("Stopped, and the trainings are saved. The same command goes on.")
            raise
    return publish(report=True)


def _shard(text: str | None) -> slice:
    if text is None:
        return slice(None)
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", str(text))
    if not match or int(match[1]) >= int(match[2]):
        raise SettingsError(f"--shard takes I/N with I from 0 to N − 1, as in 0/4, not {text!r}.")
    return slice(int(match[1]), None, int(match[2]))


def _follow(outcomes: local.Outcomes, tasks: Sequence[Task]) -> None:
    with closing(outcomes), progress_bar("Sweep", len(tasks)) as bar:
        for count, (task, error) in enumerate(outcomes, 1):
            if error is None and not task.finished():
                error = _UNSEEN
            if error is None:
                logger.info("Finished %s (%d of %d).", task.folder.name, count, len(tasks))
            else:
                write_atomic(task.error_file, f"{error}\n".encode(errors="replace"))
                logger.warning("%s failed. %s", task.folder.name, error)
            bar.advance()
