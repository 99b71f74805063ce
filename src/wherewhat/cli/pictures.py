"""The commands that show a model on a page or in a picture: report, browse, explore and so on."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import wherewhat
from wherewhat.cli import shared
from wherewhat.cli.options import REQUIRED, argument, flag, option, takes
from wherewhat.cli.printing import print_json, print_table
from wherewhat.errors import OutputExistsError, printable

_SIMILAR_PRINTED = 10
_SUSPECTS_PRINTED = 5

PAGE = flag("--page/--no-page", "Write the page.", True)
SCALE = option("--scale", int, "Repeat each pixel this often. Default: up to 64 px a picture.")


@takes(
    shared.MODEL,
    option("--data", str, "Real pictures and labels. Default: the training data."),
    option("--out", Path, "An .html file. Default: report.html in the run folder."),
    shared.PREFERRED_DISTANCE,
    option("--metrics A,B", str, "Further scores, as in evaluate."),
    flag("--names/--no-names", "Suggest names for a photos model, with the words extra.", True),
    shared.SEED,
    shared.DEVICE,
    shared.FORCE,
    *shared.DATA_OPTIONS,
)
def report(as_json: bool, **arguments: Any) -> None:
    """Write one page that shows a model's controls, with a verdict on them."""
    _print_path(wherewhat.report(**arguments), as_json)


@takes(
    shared.MODEL,
    argument("data", "[DATA]", str, "Your pictures. Default: the training data.", None),
    option("--out", Path, "An .html file. Default: browse.html in the run folder."),
    option("--like IMAGE", Path, "Find the pictures most similar to this."),
    PAGE,
    shared.SEED,
    shared.DEVICE,
    shared.FORCE,
    *shared.DATA_OPTIONS,
)
def browse(as_json: bool, **arguments: Any) -> None:
    """Write one page of your pictures: by code, similar ones, duplicates and unusable files."""
    found = _sparing_the_page(wherewhat.browse, arguments, as_json)
    if as_json:
        print_json(found.to_dict())
        return
    print(found.summary())
    for picture in found.similar[:_SIMILAR_PRINTED]:
        print(f"{picture['distance']:8.3f}  {printable(picture['name'] or str(picture['index']))}")
    if found.path:
        print(found.path)


@takes(
    shared.MODEL,
    option("--out", Path, "A .png or .gif. Default: samples.png in the run folder."),
    option("--count", int, "How many pictures.", 16),
    SCALE,
    shared.SEED,
    shared.DEVICE,
    shared.FORCE,
)
def sample(as_json: bool, **arguments: Any) -> None:
    """Write random pictures as a PNG, or drifting in a loop as a GIF."""
    _print_path(wherewhat.sample(**arguments), as_json)


@takes(
    shared.MODEL,
    option("--out", Path, "A .png or .gif. Default: traversal.png in the run folder."),
    option(
        "--codes",
        str,
        "Numbers or names, such as 0,3,smile. Default: all; with photos, the first 12.",
    ),
    option("--count", int, "How many pictures to start from.", 1),
    option("--steps", int, "Default: 9 in a PNG, 25 in a GIF."),
    option("--limit", float, "Each code runs from minus this to plus this.", 2.0),
    SCALE,
    shared.SEED,
    shared.DEVICE,
    shared.FORCE,
)
def traverse(as_json: bool, **arguments: Any) -> None:
    """Move one code at a time, as a PNG or an animated GIF."""
    _print_path(wherewhat.traverse(**arguments), as_json)


@takes(
    shared.MODEL,
    option("--pair I,J", str, "Two codes. Default: all active pairs, or 3 among many codes."),
    option("--out", Path, "A .png, .svg or .pdf. Default: rotation[-I-J].png in the run folder."),
    option(
        "--angle",
        list[float],
        "Draw the pair's grid at these degrees; repeatable. Default: 0 and 45.",
    ),
    shared.DISTANCE,
    option("--points", int, "Points along each side of the grid.", 14),
    option("--step", int, "Degrees between the angles measured.", 3),
    option("--draws", int, "Draws of the other codes to average over.", 4),
    shared.SEED,
    shared.DEVICE,
    shared.FORCE,
)
def rotate(as_json: bool, **arguments: Any) -> None:
    """Test whether pairs of codes are separate controls, by rotating them into each other."""
    result = wherewhat.rotate(**arguments)
    if as_json:
        print_json(result.to_dict())
        return
    print_table(("pair", "verdict", "lowest at"), result.rows())
    print(result.path)


@takes(
    shared.MODEL,
    argument("data", "[DATA]", str, "Labelled pictures. Default: the training data.", None),
    option("--label COLUMN", str, "What to explain: classes, or a number. Required."),
    option("--group COLUMN", str, "What the pictures come in: a slide, patient or site."),
    option("--out", Path, "An .html file. Default: contrast.html in the run folder."),
    PAGE,
    shared.SEED,
    shared.DEVICE,
    shared.FORCE,
    *shared.DATA_OPTIONS,
)
def contrast(as_json: bool, **arguments: Any) -> None:
    """Write one page on what differs with a label: controls, shortcuts and doubtful labels."""
    found = _sparing_the_page(wherewhat.contrast, arguments, as_json)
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


def _sparing_the_page(twin: Callable[..., Any], arguments: dict[str, Any], as_json: bool) -> Any:
    """If only the JSON was asked for, the page of an earlier run stays as it is."""
    try:
        return twin(**arguments)
    except OutputExistsError:
        if arguments["out"] is not None or not as_json:
            raise
    return twin(**arguments | {"page": False})


def _print_path(path: Path, as_json: bool) -> None:
    if as_json:
        print_json({"path": path})
    else:
        print(path)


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


COMMANDS = (report, browse, sample, traverse, rotate, contrast, explore, export)
