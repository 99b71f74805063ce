"""wherewhat data info, and wherewhat data import."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import wherewhat
from wherewhat.cli.common import (
    DataArgument,
    ForceOption,
    JsonOption,
    forwarded,
    print_json,
    print_table,
    with_options,
)
from wherewhat.errors import printable
from wherewhat.sizes import height_width

_SHOWN = 6
_SHOWN_FILES = 50
_SHOWN_ON_PURPOSE = 3

UseChannelsOption = Annotated[
    str | None,
    typer.Option(metavar="A,B,C", help="Which one to three of a file's channels, counted from 0."),
]
CROP_OPTION = typer.Option(
    metavar="SHARE|L,T,R,B",
    help="Keep the middle share (0.5), a box, or a share around the subject (subject:0.4). "
    "1 keeps the whole picture.",
)


class FitOptions:
    crop: Annotated[str, CROP_OPTION] = "1"
    fit: Annotated[str, typer.Option(help="For other shapes: crop, pad or stretch.")] = "crop"
    channels: Annotated[
        int | None, typer.Option(help="1 or 3. By default 1 only if every picture is grey.")
    ]
    background: Annotated[
        str, typer.Option(metavar="COLOUR", help="The colour behind transparency and padding.")
    ] = "white"
    recipe: Annotated[
        str, typer.Option(help="celeba (the paper's face crop), halves (split pairs) or none.")
    ] = "none"


class ReadOptions:
    use_channels: UseChannelsOption
    layout: Annotated[
        str | None, typer.Option(help="nhw, nhwc or nchw, where an array's shape leaves it open.")
    ]
    value_range: Annotated[
        str | None,
        typer.Option(
            metavar="LOW,HIGH",
            help="Black and white in arrays, and 16-bit or float pictures. Default: from the set.",
        ),
    ]
    strict: Annotated[
        bool, typer.Option("--strict", help="Stop at an unreadable file instead of skipping it.")
    ] = False


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
    group.command("info")(info)
    group.command("import")(import_)
    app.add_typer(group, name="data", help="Look over or import a set of pictures.")


@with_options(FitOptions, ReadOptions)
def info(
    data: DataArgument,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Write a contact sheet.")
    ] = None,
    resolution: Annotated[
        str | None,
        typer.Option(
            metavar="PX|WxH",
            help="64, or 128x96. By default a square of the source's size, at most 64.",
        ),
    ] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Print counts, sizes, modes and labels, and what is left out and why."""
    result = wherewhat.data_info(**forwarded(locals()))
    (print_json if as_json else _print_description)(result)


@with_options(FitOptions, ReadOptions)
def import_(
    data: DataArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    resolution: Annotated[
        str | None,
        typer.Option(
            metavar="PX|WxH", help="64, or 128x96. By default a square of the source's size."
        ),
    ] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Decode the pictures into a folder that can be moved, shared and trained on."""
    dataset = wherewhat.data_import(**forwarded(locals()))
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
