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
    """Train and measure every run of a sweep file that `out` does not hold yet, and rank them.

    `data` replaces the file's. `shard`, as "I/N" with I from 0, takes every N-th run. `ray` is the
    address of a cluster to run on. `dry_run` only checks and lists. `force` trains again the runs
    whose settings have changed. A run that fails is listed in the result, and raises nothing.
    The options from `labels` on are `open_dataset`'s, and win over the file's.
    """
    path, folder = Path(file).expanduser(), Path(out).expanduser().resolve()
    chosen = Options.of(options).given()
    return run_sweep(
        path, folder, data, chosen, workers, shard, ray, device, dry_run=dry_run, force=force
    )
