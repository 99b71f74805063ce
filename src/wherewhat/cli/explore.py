"""The commands that take a model elsewhere: explore and export."""

import sys
from pathlib import Path
from typing import Any

import wherewhat
from wherewhat.cli import shared
from wherewhat.cli.options import REQUIRED, flag, option, takes
from wherewhat.cli.printing import print_json


@takes(
    shared.MODEL,
    option("--port", int, "On 127.0.0.1. Default: 8642, or the next free one."),
    flag("--browser/--no-browser", "Open the page in your browser.", True),
    shared.PREFERRED_DISTANCE,
    shared.DEVICE,
)
def explore(as_json: bool, **arguments: Any) -> None:
    """Point at a place in a picture and get its sliders, on a local page, until Ctrl-C."""
    explorer = wherewhat.explore(wait=not as_json, **arguments)
    if as_json:
        print_json({"url": explorer.url})
        sys.stdout.flush()  # whoever reads a pipe needs the address now
        explorer.wait()


@takes(
    shared.MODEL,
    option(
        "--out",
        Path,
        "NAME.html: one page with sliders. "
        "NAME.onnx: the generator, and the encoder as NAME.encoder.onnx.",
        REQUIRED,
    ),
    shared.FORCE,
)
def export(as_json: bool, **arguments: Any) -> None:
    """Write a page with working sliders that needs no server, or the networks as ONNX."""
    paths = vars(wherewhat.export(**arguments))
    if as_json:
        print_json(paths)
    else:
        print(*filter(None, paths.values()), sep="\n")


COMMANDS = (explore, export)
