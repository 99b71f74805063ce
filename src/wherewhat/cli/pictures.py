"""The commands that draw: report, browse, sample, traverse and rotate."""

from pathlib import Path
from typing import Annotated, Any

import typer

import wherewhat
from wherewhat.cli.common import (
    DeviceOption,
    DistanceOption,
    ForceOption,
    JsonOption,
    ModelArgument,
    PreferredDistanceOption,
    SeedOption,
    forwarded,
    print_json,
    print_table,
    with_data_options,
)
from wherewhat.errors import OutputExistsError, printable

_SIMILAR_PRINTED = 10

ScaleOption = Annotated[
    int | None, typer.Option(help="Repeat each pixel this often. Default: up to 64 px a picture.")
]


def register(app: typer.Typer) -> None:
    for command in (report, browse, sample, traverse, rotate):
        app.command()(command)


@with_data_options
def report(
    model: ModelArgument,
    data: Annotated[
        str | None, typer.Option(help="Real pictures and labels. Default: the training data.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="An .html file. Default: report.html in the run folder.")
    ] = None,
    distance: PreferredDistanceOption = None,
    metrics: Annotated[
        str | None, typer.Option(metavar="A,B", help="Further scores, as in evaluate.")
    ] = None,
    names: Annotated[
        bool,
        typer.Option(help="Suggest names for a photos model, with the words extra."),
    ] = True,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    force: ForceOption = False,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Write one page that shows a model's controls, with a verdict on them."""
    _print_path(wherewhat.report(**forwarded(locals())), as_json)


@with_data_options
def browse(
    model: ModelArgument,
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="Your pictures. Default: the training data."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="An .html file. Default: browse.html in the run folder.")
    ] = None,
    like: Annotated[
        Path | None, typer.Option(metavar="IMAGE", help="Find the pictures most similar to this.")
    ] = None,
    page: Annotated[bool, typer.Option(help="Write the page.")] = True,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    force: ForceOption = False,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Write one page of your pictures: by code, similar ones, duplicates and unusable files."""
    arguments = forwarded(locals())
    try:
        found = wherewhat.browse(**arguments)
    except OutputExistsError:
        if out is not None or not as_json:
            raise
        # Only the lists were asked for, so the page of an earlier run stays as it is.
        arguments["page"] = False
        found = wherewhat.browse(**arguments)
    if as_json:
        print_json(found.to_dict())
        return
    print(found.summary())
    for picture in found.similar[:_SIMILAR_PRINTED]:
        print(f"{picture['distance']:8.3f}  {printable(picture['name'] or str(picture['index']))}")
    if found.path:
        print(found.path)


def sample(
    model: ModelArgument,
    out: Annotated[
        Path | None, typer.Option(help="A .png or .gif. Default: samples.png in the run folder.")
    ] = None,
    count: Annotated[int, typer.Option(help="How many pictures.")] = 16,
    scale: ScaleOption = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write random pictures as a PNG, or drifting in a loop as a GIF."""
    _print_path(wherewhat.sample(**forwarded(locals())), as_json)


def traverse(
    model: ModelArgument,
    out: Annotated[
        Path | None, typer.Option(help="A .png or .gif. Default: traversal.png in the run folder.")
    ] = None,
    codes: Annotated[
        str | None,
        typer.Option(
            help="Numbers or names, such as 0,3,smile. Default: all; with photos, the first 12."
        ),
    ] = None,
    count: Annotated[int, typer.Option(help="How many pictures to start from.")] = 1,
    steps: Annotated[int | None, typer.Option(help="Default: 9 in a PNG, 25 in a GIF.")] = None,
    limit: Annotated[
        float, typer.Option(help="Each code runs from minus this to plus this.")
    ] = 2.0,
    scale: ScaleOption = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Move one code at a time, as a PNG or an animated GIF."""
    _print_path(wherewhat.traverse(**forwarded(locals())), as_json)


def rotate(
    model: ModelArgument,
    pair: Annotated[
        str | None,
        typer.Option(
            metavar="I,J", help="Two codes. Default: all active pairs, or 3 among many codes."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="A .png, .svg or .pdf. Default: rotation[-I-J].png in the run folder."),
    ] = None,
    angle: Annotated[
        list[float] | None,
        typer.Option(help="Draw the pair's grid at these degrees; repeatable. Default: 0 and 45."),
    ] = None,
    distance: DistanceOption = "resnet18",
    points: Annotated[int, typer.Option(help="Points along each side of the grid.")] = 14,
    step: Annotated[int, typer.Option(help="Degrees between the angles measured.")] = 3,
    draws: Annotated[int, typer.Option(help="Draws of the other codes to average over.")] = 4,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Test whether pairs of codes are separate controls, by rotating them into each other."""
    result = wherewhat.rotate(**forwarded(locals()))
    if as_json:
        print_json(result.to_dict())
        return
    print_table(("pair", "verdict", "lowest at"), result.rows())
    print(result.path)


def _print_path(path: Path, as_json: bool) -> None:
    if as_json:
        print_json({"path": path})
    else:
        print(path)
