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
    """Point at a place in a picture and get its sliders, on a local page, until Ctrl-C."""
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
        Path,
        typer.Option(
            help="NAME.html: one page with sliders. "
            "NAME.onnx: the generator, and the encoder as NAME.encoder.onnx."
        ),
    ],
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a page with working sliders that needs no server, or the networks as ONNX."""
    paths = vars(wherewhat.export(model, out, force=force))
    if as_json:
        print_json(paths)
    else:
        print(*filter(None, paths.values()), sep="\n")
