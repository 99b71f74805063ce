"""The commands that choose among models: sweep, rank and compare."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

import wherewhat
from wherewhat.cli import shared
from wherewhat.cli.options import REQUIRED, argument, flag, option, takes
from wherewhat.cli.printing import print_json, print_table

if TYPE_CHECKING:
    from wherewhat.selection.ranking import Ranked
    from wherewhat.sweeps.table import SweepTable

_MOST_ROWS = 20


@takes(
    argument("file", "FILE.toml", Path, "The runs to make."),
    option("--out DIR", Path, "The folder for the runs and results.", REQUIRED),
    option("--data", str, "Pictures, in place of the file's."),
    option("--workers", int, "Runs at once. Default: one a GPU, or else one a core."),
    option("--shard I/N", str, "Only every N-th run; I counts from 0."),
    option("--ray ADDRESS", str, "Run on a Ray cluster: HOST:PORT or auto."),
    shared.DEVICE,
    flag("--dry-run", "Check the file, and list the runs' states."),
    flag("--force", "Train again the runs whose settings have changed."),
    *shared.DATA_OPTIONS,
)
def sweep(out: Path, dry_run: bool, as_json: bool, **arguments: Any) -> None:
    """Train, measure and rank a grid of methods, settings and seeds. Run it again to go on."""
    table = wherewhat.sweep(out=out, dry_run=dry_run, **arguments)
    if as_json:
        print_json(table.to_dict())
    elif dry_run:
        print_table(("run", "status"), [(run["name"], run["status"]) for run in table.runs])
    else:
        _print_sweep(table, out)
    if table.failed and not dry_run:
        raise typer.Exit(1)


@takes(
    argument("models", "MODEL...", list[str], "Run folders, model files, or a folder of runs."),
    option("--data", str, "Real pictures to judge on. Default: the training data, where needed."),
    option(
        "--by",
        str,
        "merit, udr, any score of evaluate (such as obedience), or package.module:spec. "
        "auto is merit on photographs, and otherwise tpl.",
        "auto",
    ),
    option("--min-active", int, "Active codes that a model needs. Default: by the best."),
    option("--max-fd-ratio", float, "Highest fd, over the median. Default: by the best."),
    shared.DEVICE,
    *shared.SCORE_OPTIONS,
)
def rank(as_json: bool, **arguments: Any) -> None:
    """Order models without labels, best first. Collapsed and blurry ones go to the end."""
    result = wherewhat.rank(**arguments)
    if as_json:
        print_json(result.to_dict())
        return
    _print_ranking(result.ranking, result.by)
    if result.best:
        print(f"\nBest: {result.best}")


@takes(
    argument(
        "models",
        "[TITLE=]MODEL...",
        list[str],
        "Run folders, model files, a folder of runs, or package.module:factory. "
        "Those with one title, or whose names differ only in seed=N, share a row.",
    ),
    option("--data", str, "The pictures to score on, perhaps labelled.", REQUIRED),
    option(
        "--metrics A,B",
        str,
        "As in evaluate. Default: tpl, fd, mig, dci_fast, tad, and for photos obedience.",
    ),
    option("--seeds", int, "Score each model with this many seeds.", 1),
    option("--out FILE", list[Path], "Also write a .csv, .md or .tex file. Repeatable."),
    shared.DEVICE,
    shared.FORCE,
    *shared.SCORE_OPTIONS,
)
def compare(as_json: bool, **arguments: Any) -> None:
    """Score several models on the same pictures: one table, with the deviation over seeds."""
    result = wherewhat.compare(**arguments)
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


COMMANDS = (sweep, rank, compare)
