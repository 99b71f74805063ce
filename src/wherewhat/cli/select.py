"""The commands that choose among models: sweep and rank."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import wherewhat
from wherewhat.cli.common import (
    DeviceOption,
    JsonOption,
    SeedOption,
    forwarded,
    print_json,
    print_table,
)

if TYPE_CHECKING:
    from wherewhat.sweeps.table import SweepTable

_SHOWN = ("tpl", "active_codes", "fd")
_MOST_ROWS = 20


def register(app: typer.Typer) -> None:
    for command in (sweep, rank):
        app.command()(command)


def sweep(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="The runs to make.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the runs and results.")],
    data: Annotated[str | None, typer.Option(help="Pictures, in place of the file's.")] = None,
    workers: Annotated[
        int | None, typer.Option(help="Runs at once. Default: one a GPU, or else one a core.")
    ] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Only every N-th run; I counts from 0.")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on a Ray cluster: HOST:PORT or auto.")
    ] = None,
    device: DeviceOption = "auto",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the file, and list the runs' states.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Train again the runs whose settings have changed.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Train, measure and rank a grid of methods, settings and seeds. Run it again to go on."""
    table = wherewhat.sweep(**forwarded(locals()))
    if as_json:
        print_json(table.to_dict())
    elif dry_run:
        print_table(("run", "status"), [(run["name"], run["status"]) for run in table.runs])
    else:
        _print_sweep(table, out)
    if table.failed and not dry_run:
        raise typer.Exit(1)


def rank(
    models: Annotated[
        list[str],
        typer.Argument(metavar="MODEL...", help="Run folders, model files, or a folder of runs."),
    ],
    data: Annotated[str | None, typer.Option(help="Real pictures, to check image quality.")] = None,
    by: Annotated[
        str, typer.Option(help="tpl, udr, or a metric of your own as package.module:spec.")
    ] = "tpl",
    min_active: Annotated[
        int | None, typer.Option(help="Active codes that a model needs. Default: by its peers.")
    ] = None,
    max_fd_ratio: Annotated[
        float | None, typer.Option(help="Highest fd, over the median. Default: by its peers.")
    ] = None,
    distance: Annotated[str, typer.Option(help="For tpl, as in evaluate.")] = "resnet18",
    embedding: Annotated[str, typer.Option(help="For fd, as in evaluate.")] = "resnet18",
    protocol: Annotated[str, typer.Option(help="Sample counts, as in evaluate.")] = "quick",
    points: Annotated[int | None, typer.Option(help="Points on each TPL traversal.")] = None,
    draws: Annotated[int | None, typer.Option(help="TPL traversals of each code.")] = None,
    threshold: Annotated[float | None, typer.Option(help="The TPL of an active code.")] = None,
    samples: Annotated[int | None, typer.Option(help="Generated pictures for fd.")] = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Order models without labels, best first. Collapsed and blurry ones go to the end."""
    result = wherewhat.rank(**forwarded(locals()))
    if as_json:
        print_json(result.to_dict())
        return
    _print_ranking([(one.model, one.scores, one.reason) for one in result.ranking], by)
    if result.best:
        print(f"\nBest: {result.best}")


def _print_ranking(rows: list[tuple[str, dict[str, float], str | None]], by: str = "tpl") -> None:
    """Reasons stand under the table, where they leave room for long names."""
    names = [name for name in dict.fromkeys((by, *_SHOWN)) if name in rows[0][1]]
    print_table(
        ("rank", "model", *names),
        [
            (f"{place}{'*' * bool(reason)}", model, *(scores[name] for name in names))
            for place, (model, scores, reason) in enumerate(rows, 1)
        ],
    )
    for place, (_, _, reason) in enumerate(rows, 1):
        if reason:
            print(f"{place}* {reason}")


def _print_sweep(table: "SweepTable", out: Path) -> None:
    done = [run for run in table.runs if run["status"] == "done"]
    if done:
        _print_ranking([(run["name"], run["scores"], run["reason"]) for run in done[:_MOST_ROWS]])
        print()
    for run in table.failed:
        print(f"Failed: {run['name']}. {run['reason']}")
    print(f"Finished: {len(done)} of {len(table.runs)} runs")
    if table.best:
        print(f"Best: {table.best}")
    print(f"Table: {out / 'results.csv'}\nReport: {out / 'report.html'}")
