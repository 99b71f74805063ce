"""wherewhat data info, and wherewhat data import."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import wherewhat
from wherewhat.cli import shared
from wherewhat.cli.options import REQUIRED, option, takes
from wherewhat.cli.printing import print_json, print_table
from wherewhat.errors import printable
from wherewhat.sizes import height_width

_SHOWN = 6
_SHOWN_FILES = 50
_SHOWN_ON_PURPOSE = 3

FIT_OPTIONS = (
    shared.CROP.replace(default="1"),
    option("--fit", str, "For other shapes: crop, pad or stretch.", "crop"),
    option("--channels", int, "1 or 3. By default 1 only if every picture is grey."),
    option("--background COLOUR", str, "The colour behind transparency and padding.", "white"),
    option(
        "--recipe", str, "celeba (the paper's face crop), halves (split pairs) or none.", "none"
    ),
)


@takes(
    shared.DATA,
    option("--sheet FILE.png", Path, "Write a contact sheet."),
    option(
        "--resolution PX|WxH",
        str,
        "64, or 128x96. By default a square of the source's size, at most 64.",
    ),
    shared.FORCE,
    *FIT_OPTIONS,
    *shared.READ_OPTIONS,
)
def info(as_json: bool, **arguments: Any) -> None:
    """Print counts, sizes, modes and labels, and what is left out and why."""
    result = wherewhat.data_info(**arguments)
    (print_json if as_json else _print_description)(result)


@takes(
    shared.DATA,
    option("--out DIR", Path, "The folder to write.", REQUIRED),
    option("--resolution PX|WxH", str, "64, or 128x96. By default a square of the source's size."),
    shared.FORCE,
    *FIT_OPTIONS,
    *shared.READ_OPTIONS,
)
def import_(as_json: bool, **arguments: Any) -> None:
    """Decode the pictures into a folder that can be moved, shared and trained on."""
    dataset = wherewhat.data_import(**arguments)
    from wherewhat.api.data import describe

    (print_json if as_json else _print_description)(describe(dataset))


def _print_description(result: Mapping[str, Any]) -> None:
    height, width = height_width(result["resolution"])
    colour = "grey" if result["channels"] == 1 else "RGB"
    _print(f"{result['source']}: {result['format']}")
    _print(f"Pictures: {result['count']:,}, read as {width}x{height} {colour}")
    if result["crop"] != "1":
        _print(f"Crop: {result['crop']}")
    if value_range := result["value_range"]:
        _print(f"Values: {value_range[0]:g} is black, and {value_range[1]:g} is white")
    for title in ("sizes", "modes"):
        counts = [f"{key} ({count:,})" for key, count in result[title].items()]
        _print(f"{title.capitalize()}: {_shorten(counts, 2 * _SHOWN)}")
    if factors := result["factors"]:
        rows = [
            (f["name"], len(f["values"]), f["unlabelled"], _shorten(f["values"], _SHOWN))
            for f in factors
        ]
        print()
        print_table(("factor", "classes", "unlabelled", "values"), rows)
    else:
        print("Factors: none")
    for table in result["tables"]:
        _print(
            f"{table['table']}: {table['matched']:,} of {table['of']:,} paired by {table['key']}"
        )
    for reason, names in result["left_out"].items():
        _print_list(f"Left out, {reason}", names, _SHOWN_ON_PURPOSE)
    _print_list("Skipped", [f"{file['path']}: {file['reason']}" for file in result["skipped"]])
    lacking = result["pictures_without_row"]
    most = _SHOWN_FILES if lacking else _SHOWN_ON_PURPOSE
    _print_list("Rows without a picture", result["rows_without_picture"], most)
    _print_list("Pictures without a row", lacking)
    if result.get("sheet"):
        print()
        _print(f"Contact sheet: {result['sheet']}")


def _print_list(title: str, items: Sequence[str], most: int = _SHOWN_FILES) -> None:
    if items:
        print()
        _print(f"{title} ({len(items):,}):")
        for item in items[:most]:
            _print(f"  {item}")
        if len(items) > most:
            print("  ... (--json lists them all)")


def _shorten(items: Sequence[str], most: int) -> str:
    return ", ".join(items if len(items) <= most else [*items[: most - 1], "...", items[-1]])


def _print(line: str) -> None:
    print(printable(line))  # A file's name can hold a terminal's control codes.
