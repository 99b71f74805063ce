"""The commands train, demo and presets."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import wherewhat
from wherewhat.cli.common import (
    DataArgument,
    DeviceOption,
    ForceOption,
    JsonOption,
    forwarded,
    print_json,
    print_table,
    with_options,
)
from wherewhat.cli.data import CROP_OPTION, ReadOptions
from wherewhat.sizes import height_width

if TYPE_CHECKING:
    from wherewhat.model.trained import Model

ResolutionOption = Annotated[
    str | None, typer.Option(metavar="PX|WxH", help="The pictures' side, or a size such as 128x96.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a setting, as in dials.kl_weight=0.02."
    ),
]


def register(app: typer.Typer) -> None:
    for command in (demo, train, presets):
        app.command()(command)


@with_options(ReadOptions)
def train(
    data: DataArgument,
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run folder to fill.")],
    preset: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="A preset or TOML file. Default: by the pictures."),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            help="photos; dials; ps-sc, infogan or gan (by default on quick-gan); "
            "a VAE: beta-vae, …; or your own, as package.module:spec."
        ),
    ] = None,
    resolution: ResolutionOption = None,
    crop: Annotated[str | None, CROP_OPTION] = None,
    fit: Annotated[
        str | None, typer.Option(help="crop, pad or stretch pictures of another shape.")
    ] = None,
    kimg: Annotated[float | None, typer.Option(help="Thousands of real images, in all.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Minutes of training, in all.")] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes every random choice.")] = None,
    device: DeviceOption = "auto",
    devices: Annotated[int, typer.Option(help="GPUs, or CPU processes, on this machine.")] = 1,
    set: SetOption = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
    init_from: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Fine-tune this model.")
    ] = None,
    holdout: Annotated[
        float | None, typer.Option(metavar="FRACTION", help="Keep this share out of training.")
    ] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Train a model on pictures, and write its report."""
    model = wherewhat.train(**forwarded(locals(), set=_settings(set)))
    _print_run(model, as_json)


def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="The run folder [default: runs/demo].")
    ] = None,
    minutes: Annotated[float, typer.Option(help="Minutes of training.")] = 2.5,
    device: DeviceOption = "auto",
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Train on built-in sprites for about three minutes."""
    _print_run(wherewhat.demo(**forwarded(locals())), as_json)


def presets(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Or a TOML file.")] = None,
    resolution: ResolutionOption = None,
    set: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the presets, or show one's layers."""
    found = wherewhat.presets(name, resolution=resolution, set=_settings(set))
    if as_json:
        print_json(found)
    elif name is None:
        columns = ("name", "resolution", "latent_dim", "description")
        rows = ([preset[column] for column in columns] for preset in found["presets"])
        print_table(("preset", "px", "codes", "what it is"), rows)
    else:
        size = "×".join(map(str, (found["channels"], *height_width(found["resolution"]))))
        print(f"{name}: {found['latent_dim']} codes, images of {size}. {found['description']}")
        for role, layers in found["networks"].items():
            table = [
                (layer["layer"], "×".join(map(str, layer["shape"])), f"{layer['parameters']:,}")
                for layer in layers
            ]
            total = sum(layer["parameters"] for layer in layers)
            print()
            print_table((role, "output", "parameters"), [*table, ("total", "", f"{total:,}")])


def _settings(assignments: list[str] | None) -> dict[str, Any]:
    from wherewhat.config.toml import parse_assignments

    return parse_assignments(assignments or [])


def _print_run(model: "Model", as_json: bool) -> None:
    if not (run := model.run_folder):
        return  # Of several processes, only the one that wrote the files speaks.
    report = run / "report.html" if model.provenance.config["output"]["report"] else None
    kimg = model.provenance.kimg
    if as_json:
        print_json({"run": run, "model": model.path, "report": report, "kimg": kimg})
    else:
        print(f"Trained on {kimg:g} kimg.\nModel:  {model.path}")
        if report:
            print(f"Report: {report}")
