"""The commands train, demo and presets."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import wherewhat
from wherewhat.cli import shared
from wherewhat.cli.options import REQUIRED, argument, flag, option, takes
from wherewhat.cli.printing import print_json, print_table
from wherewhat.sizes import height_width

if TYPE_CHECKING:
    from wherewhat.model.trained import Model

RESOLUTION = option("--resolution PX|WxH", str, "The pictures' side, or a size such as 128x96.")
SET = option("--set KEY=VALUE", list[str], "Change a setting, as in dials.kl_weight=0.02.")


@takes(
    shared.DATA,
    option("--out RUN", Path, "The run folder to fill.", REQUIRED),
    option("--preset NAME|FILE", str, "A preset or TOML file. Default: by the pictures."),
    option(
        "--method",
        str,
        "photos; dials; ps-sc, infogan or gan (by default on quick-gan); "
        "a VAE: beta-vae, …; or your own, as package.module:spec.",
    ),
    RESOLUTION,
    shared.CROP,
    option("--fit", str, "crop, pad or stretch pictures of another shape."),
    option("--kimg", float, "Thousands of real images, in all."),
    option("--minutes", float, "Minutes of training, in all."),
    option("--seed", int, "Fixes every random choice."),
    shared.DEVICE,
    option("--devices", int, "GPUs, or CPU processes, on this machine.", 1),
    SET,
    flag("--resume", "Go on with the run in --out."),
    option("--init-from MODEL", Path, "Fine-tune this model."),
    option("--holdout FRACTION", float, "Keep this share out of training."),
    shared.FORCE,
    *shared.READ_OPTIONS,
)
def train(set: list[str] | None, as_json: bool, **arguments: Any) -> None:
    """Train a model on pictures, and write its report."""
    model = wherewhat.train(set=_settings(set), **arguments)
    _print_run(model, as_json)


@takes(
    option("--out RUN", Path, "The run folder [default: runs/demo]."),
    option("--minutes", float, "Minutes of training.", 2.5),
    shared.DEVICE,
    shared.FORCE,
)
def demo(as_json: bool, **arguments: Any) -> None:
    """Train on built-in sprites for about three minutes."""
    _print_run(wherewhat.demo(**arguments), as_json)


@takes(argument("name", "[NAME]", str, "Or a TOML file.", None), RESOLUTION, SET)
def presets(name: str | None, resolution: str | None, set: list[str] | None, as_json: bool) -> None:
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


COMMANDS = (demo, train, presets)
