"""The command that opens a model in the browser."""

import sys
from typing import Annotated

import typer

import wherewhat
from wherewhat.cli.common import DeviceOption, JsonOption, ModelArgument, print_json


def register(app: typer.Typer) -> None:
    app.command()(explore)


def explore(
    model: ModelArgument,
    port: Annotated[
        int | None, typer.Option(help="On 127.0.0.1. Default: 8642, or the next free one.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
    distance: Annotated[
        str | None, typer.Option(help="Default: resnet18, or pixel without its weights.")
    ] = None,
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
