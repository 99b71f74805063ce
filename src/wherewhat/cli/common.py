"""Arguments and output that several commands share."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

from wherewhat.keywords import Function, spelling_out

DataArgument = Annotated[
    str,
    typer.Argument(metavar="DATA", help="A folder, a zip, Parquet or array file, or builtin:NAME."),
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


class LabelOptions:
    labels: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE", help="A table of labels: CSV, JSON lines, Parquet, Excel. Repeatable."
        ),
    ]
    factors: Annotated[str | None, typer.Option(metavar="A,B", help="Keep only these labels.")]


class RowOptions:
    labels_from_path: Annotated[
        str | None,
        typer.Option(
            metavar="PATTERN",
            help='Labels from paths, as in "{kind}/{id}.jpg". {id} is the table\'s key.',
        ),
    ]
    key: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The table's column that names the pictures."),
    ]
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="Take the pictures with this label. Repeatable."),
    ]
    include: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Take only files that match. Repeatable."),
    ]
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Leave out files that match. Repeatable."),
    ]


def with_options(*groups: type) -> Callable[[Function], Function]:
    """For a command that takes DATA and ends in `**options`: these groups, and those of DATA."""
    return spelling_out(*groups, LabelOptions, RowOptions)


with_data_options = with_options()


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, indent=2, allow_nan=False, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows to stdout. Cells stay text: brackets in a user's names are not markup."""
    table = Table(box=None, pad_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:.4g}" if isinstance(cell, float) else _text(cell) for cell in row))
    Console(markup=False, emoji=False, highlight=False).print(table)


def _text(cell: object) -> str:
    """A label can hold a terminal's control codes."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], str(cell))


def forwarded(arguments: Mapping[str, Any], **replaced: Any) -> dict[str, Any]:
    """A command's `locals()` as the arguments of its Python twin, which has the same names."""
    own = {name: value for name, value in arguments.items() if name not in ("as_json", "options")}
    return own | arguments.get("options", {}) | replaced
