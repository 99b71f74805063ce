"""The command that sets labelled groups of pictures against each other."""

from pathlib import Path
from typing import Annotated, Any

import typer

import wherewhat
from wherewhat.cli.common import (
    DeviceOption,
    ForceOption,
    JsonOption,
    ModelArgument,
    SeedOption,
    forwarded,
    print_json,
    print_table,
    with_data_options,
)
from wherewhat.errors import OutputExistsError, printable

_SUSPECTS_PRINTED = 5


def register(app: typer.Typer) -> None:
    app.command()(contrast)


@with_data_options
def contrast(
    model: ModelArgument,
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="Labelled pictures. Default: the training data."),
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="What to explain: classes, or a number. Required."),
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="What the pictures come in: a slide, patient or site."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="An .html file. Default: contrast.html in the run folder.")
    ] = None,
    page: Annotated[bool, typer.Option(help="Write the page.")] = True,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    force: ForceOption = False,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Write one page on what differs with a label: controls, shortcuts and doubtful labels."""
    arguments = forwarded(locals())
    try:
        found = wherewhat.contrast(**arguments)
    except OutputExistsError:
        if out is not None or not as_json:
            raise
        # Only the figures were asked for, so the page of an earlier run stays as it is.
        arguments["page"] = False
        found = wherewhat.contrast(**arguments)
    if as_json:
        print_json(found.to_dict())
        return
    print(f"{printable(found.finding)}\n")
    print_table(*found.table())
    print()
    shortcuts = [
        (s["kind"], f"{s['auroc']:.2f}", "yes" if s["found"] else "no") for s in found.shortcuts
    ]
    print_table(("alone", "AUROC", "shortcut"), shortcuts)
    if found.suspects:
        print()
        suspects = [
            (one["name"] or f"picture {one['index']}", one["label"], one["expected"])
            for one in found.suspects[:_SUSPECTS_PRINTED]
        ]
        print_table(("suspect", "label", "looks like"), suspects)
    if found.path:
        print(f"\n{found.path}")
