"""The commands that take a model elsewhere: explore and export."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import wherewhat
from wherewhat.cli.common import (
    DeviceOption,
    ForceOption,
    JsonOption,
    ModelArgument,
    PreferredDistanceOption,
    print_json,
)


def register(app: typer.Typer) -> None:
    for command in (explore, export):
        app.command()(command)


def explore(
    model: ModelArgument,
    port: Annotated[
        int | None, typer.Option(help="On 127.0.0.1. Default: 8642, or the next free one.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
    distance: PreferredDistanceOption = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Serve a local page with a slider for each code, until Ctrl-C."""
    explorer = wherewhat.explore(
        model, port=port, browser=browser, distance=distance, device=device, wait=not as_json
    )
    if as_json:
        print_json({"url": explorer.url})
        sys.stdout.flush()  # whoever reads a pipe needs the address now
        explorer.wait()


def export(
    model: ModelArgument,
    out: Annotated[
        Path, typer.Option(help="NAME.onnx, for the generator. The encoder: NAME.encoder.onnx.")
    ],
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write the generator and the encoder as ONNX, for any batch size."""
    paths = vars(wherewhat.export(model, out, force=force))
    if as_json:
        print_json(paths)
    else:
        print(*filter(None, paths.values()), sep="\n")
