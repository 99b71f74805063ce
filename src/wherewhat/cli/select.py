"""The commands that choose among models: sweep, rank and compare."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import wherewhat
from wherewhat.cli.common import (
    DeviceOption,
    ForceOption,
    JsonOption,
    forwarded,
    print_json,
    print_table,
    with_data_options,
    with_options,
)
from wherewhat.cli.measure import ScoreOptions

if TYPE_CHECKING:
    from wherewhat.selection.ranking import Ranked
    from wherewhat.sweeps.table import SweepTable

_MOST_ROWS = 20


def register(app: typer.Typer) -> None:
    for command in (sweep, rank, compare):
        app.command()(command)


@with_data_options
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
    **options: Any,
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


@with_options(ScoreOptions)
def rank(
    models: Annotated[
        list[str],
        typer.Argument(metavar="MODEL...", help="Run folders, model files, or a folder of runs."),
    ],
    data: Annotated[
        str | None,
        typer.Option(help="Real pictures to judge on. Default: the training data, where needed."),
    ] = None,
    by: Annotated[
        str,
        typer.Option(
            help="merit, udr, any score of evaluate (such as obedience), or package.module:spec. "
            "auto is merit on photographs, and otherwise tpl."
        ),
    ] = "auto",
    min_active: Annotated[
        int | None, typer.Option(help="Active codes that a model needs. Default: by the best.")
    ] = None,
    max_fd_ratio: Annotated[
        float | None, typer.Option(help="Highest fd, over the median. Default: by the best.")
    ] = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Order models without labels, best first. Collapsed and blurry ones go to the end."""
    result = wherewhat.rank(**forwarded(locals()))
    if as_json:
        print_json(result.to_dict())
        return
    _print_ranking(result.ranking, result.by)
    if result.best:
        print(f"\nBest: {result.best}")


@with_options(ScoreOptions)
def compare(
    models: Annotated[
        list[str],
        typer.Argument(
            metavar="[TITLE=]MODEL...",
            help="Run folders, model files, a folder of runs, or package.module:factory. "
            "Those with one title, or whose names differ only in seed=N, share a row.",
        ),
    ],
    data: Annotated[str, typer.Option(help="The pictures to score on, perhaps labelled.")],
    metrics: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="As in evaluate. Default: tpl, fd, mig, dci_fast, tad, and for photos obedience.",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(help="Score each model with this many seeds.")] = 1,
    out: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Also write a .csv, .md or .tex file. Repeatable."),
    ] = None,
    device: DeviceOption = "auto",
    force: ForceOption = False,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Score several models on the same pictures: one table, with the deviation over seeds."""
    result = wherewhat.compare(**forwarded(locals()))
    if as_json:
        print_json(result.to_dict())
        return
    cells = result.table().cells()
    # A terminal is narrow, so the longer side runs down.
    header, *rows = zip(*cells, strict=True) if len(cells[0]) > len(cells) + 2 else cells
    print_table(header, rows)
    print("", *result.protocol, sep="\n")


def _print_ranking(ranking: "list[Ranked]", by: str) -> None:
    """Reasons stand under the table, where they leave room for long names."""
    from wherewhat.selection.ranking import shown_scores  # `--help` does without torch

    names = shown_scores(ranking, by)
    print_table(
        ("rank", "model", *names),
        [
            (f"{r.rank}{'*' if r.reason else ''}", r.model, *map(r.scores.get, names))
            for r in ranking
        ],
    )
    for one in ranking:
        if one.reason:
            print(f"{one.rank}* {one.reason}")


def _print_sweep(table: "SweepTable", out: Path) -> None:
    if done := table.ranking:
        _print_ranking(done[:_MOST_ROWS], table.by)
        print()
    for run in table.failed:
        print(f"Failed: {run['name']}. {run['reason']}")
    print(f"Finished: {len(done)} of {len(table.runs)} runs")
    if table.best:
        print(f"Best: {table.best}", *table.doubts, sep="\n")
    print(f"Table: {out / 'results.csv'}\nReport: {out / 'report.html'}")
