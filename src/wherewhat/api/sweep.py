"""`sweep`: from one file to many trained and measured runs, one table and one report."""

from pathlib import Path
from typing import Any, Unpack

from wherewhat.data.options import DataOptions, Options, takes_data_options
from wherewhat.files import PathLike
from wherewhat.sweeps.run import run_sweep
from wherewhat.sweeps.table import SweepTable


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
    chosen = Options.of(options).given()
    return run_sweep(
        path, folder, data, chosen, workers, shard, ray, device, dry_run=dry_run, force=force
    )
