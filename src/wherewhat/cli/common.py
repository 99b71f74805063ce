"""Arguments and output that several commands share."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

DataArgument = Annotated[
    str, typer.Argument(metavar="DATA", help="A folder, zip or array file, or builtin:NAME.")
]
ModelArgument = Annotated[
    str,
    typer.Argument(metavar="MODEL", help="A run folder, a model file, or package.module:factory."),
]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]
SeedOption = Annotated[int, typer.Option(min=0, help="Fixes every random choice.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace what is there.")]
DistanceOption = Annotated[str, typer.Option(help="resnet18, pixel or lpips-vgg.")]
PreferredDistanceOption = Annotated[
    str | None, typer.Option(help="Default: resnet18, or pixel without its weights.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, indent=2, allow_nan=False, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows to stdout. Cells stay text: brackets in a user's names are not markup."""
    table = Table(box=None, pad_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row))
    Console(markup=False, emoji=False, highlight=False).print(table)


def forwarded(arguments: Mapping[str, Any], **replaced: Any) -> dict[str, Any]:
    """A command's `locals()` as the arguments of its Python twin, which has the same names."""
    return {name: value for name, value in arguments.items() if name != "as_json"} | replaced
