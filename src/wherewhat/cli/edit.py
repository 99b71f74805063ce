"""The commands that use a model: name, project, edit and align."""

import logging
from pathlib import Path
from typing import Annotated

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
)
from wherewhat.errors import SettingsError

logger = logging.getLogger(__name__)

ImagesArgument = Annotated[
    list[str], typer.Argument(metavar="IMAGE...", help="Files, folders, or seeds such as seed:7.")
]
StepsOption = Annotated[
    int, typer.Option(help="Of the search for codes; 0 asks the encoder alone.")
]
PullOption = Annotated[float, typer.Option(help="Draws the codes towards the prior's middle.")]


def register(app: typer.Typer) -> None:
    for command in (name, project, edit, align):
        app.command()(command)


def name(
    model: ModelArgument,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME=CODES]...", help="As in smile=3 background=1,7."),
    ] = None,
    remove: Annotated[list[str] | None, typer.Option(help="Names to drop.")] = None,
    suggest: Annotated[
        bool, typer.Option("--suggest", help="Suggest names from the data's labels.")
    ] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Store the suggested names.")] = False,
    data: Annotated[
        str | None, typer.Option(help="Labelled data to suggest from. Default: the training data.")
    ] = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Name codes or groups of codes in the model file, and list the names."""
    result = wherewhat.name(
        **forwarded(locals(), names=_assignments(names, "smile=3"), remove=remove or ())
    )
    if as_json:
        print_json({"names": result.names, "suggestions": [vars(s) for s in result.suggestions]})
        return
    if result.names:
        print_table(("name", "codes"), [(text, _joined(c)) for text, c in result.names.items()])
    elif not result.suggestions:
        print("No code has a name.")
    if result.suggestions and not accept:
        rows = [(found.name, _joined(found.codes), found.match) for found in result.suggestions]
        print_table(("suggested", "codes", "match"), rows)
        logger.info("Add --accept to store the suggested names.")


def project(
    model: ModelArgument,
    images: ImagesArgument,
    out: Annotated[
        Path | None, typer.Option(help="A .npy of the codes, or a .png of the pictures in pairs.")
    ] = None,
    steps: StepsOption = 100,
    pull: PullOption = 0.01,
    distance: PreferredDistanceOption = None,
    device: DeviceOption = "auto",
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find the codes of real pictures, and print the error that remains."""
    found = wherewhat.project(**forwarded(locals()))
    codes, errors = found.codes.tolist(), found.error.tolist()
    if as_json:
        print_json({"names": found.names, "codes": codes, "error": errors, "path": out})
        return
    texts = [" ".join(f"{value:.2f}" for value in row) for row in codes]
    print_table(("picture", "error", "codes"), zip(found.names, errors, texts, strict=True))


def edit(
    model: ModelArgument,
    images: ImagesArgument,
    set: Annotated[
        list[str] | None, typer.Option("--set", metavar="CODE=VALUE", help="As in smile=1.5.")
    ] = None,
    shift: Annotated[
        list[str] | None, typer.Option("--shift", metavar="CODE=AMOUNT", help="As in 4=-1.")
    ] = None,
    from_: Annotated[
        list[str] | None, typer.Option("--from", metavar="IMAGE", help="A picture to take from.")
    ] = None,
    take: Annotated[
        list[str] | None,
        typer.Option(metavar="CODES", help="As in smile,4. Once for every --from, or for each."),
    ] = None,
    grid: Annotated[
        bool, typer.Option("--grid", help="One sheet, with a column for each --from.")
    ] = False,
    keep_detail: Annotated[
        bool, typer.Option("--keep-detail", help="Apply the change to the original, at its size.")
    ] = False,
    out: Annotated[Path, typer.Option(help="A folder, or a .png or .jpg file.")] = Path("edited"),
    steps: StepsOption = 100,
    pull: PullOption = 0.01,
    distance: PreferredDistanceOption = None,
    device: DeviceOption = "auto",
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Set or shift codes of pictures, or take attributes from other pictures."""
    arguments = forwarded(locals(), from_=from_ or (), take=take or ())
    arguments["set"] = _numbers(set, "--set smile=1.5")
    arguments["shift"] = _numbers(shift, "--shift 4=-1")
    result = wherewhat.edit(**arguments)
    if as_json:
        numbers = {"codes": result.codes.tolist(), "error": result.error.tolist()}
        print_json({"names": result.names, **numbers, "paths": result.paths})
    else:
        print(*result.paths, sep="\n")


def align(
    model: ModelArgument,
    out: Annotated[
        Path, typer.Option(help="A .safetensors file; for a wrapped model's rotation, a .npy.")
    ],
    distance: DistanceOption = "resnet18",
    draws: Annotated[int, typer.Option(help="Random codes to measure the changes at.")] = 192,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Rotate the codes towards perceptually simple axes, with no labels and no training."""
    from wherewhat.model.loading import as_model

    loaded = as_model(model, device)
    aligned = wherewhat.align(loaded, distance, out=out, draws=draws, seed=seed, force=force)
    before, after = (wherewhat.tpl(each, distance, seed=seed) for each in (loaded, aligned))
    if after.total - before.total > 2 * (before.standard_error or 0):
        logger.warning("TPL rose. Look at both models' traversals before you keep the new one.")
    scores = {
        when: {"tpl": length.total, "active_codes": int(length.active.sum())}
        for when, length in (("before", before), ("after", after))
    }
    if as_json:
        print_json({**scores, "rotation": aligned.rotation.tolist(), "path": out})
        return
    print_table(("", "TPL", "active codes"), [(when, *s.values()) for when, s in scores.items()])
    print(out)


def _assignments(texts: list[str] | None, example: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts or []:
        key, sign, value = text.partition("=")
        if not (key and sign and value):
            raise SettingsError(f"Cannot read {text!r}. Write it as in {example}.")
        if key in pairs:
            raise SettingsError(f"{key!r} is given twice. Give it once.")
        pairs[key] = value
    return pairs


def _numbers(texts: list[str] | None, example: str) -> dict[str, float]:
    numbers = {}
    for key, value in _assignments(texts, example).items():
        try:
            numbers[key] = float(value)
        except ValueError:
            raise SettingsError(
                f"{value!r} is not a number. Give each code on its own, as in {example}."
            ) from None
    return numbers


def _joined(codes: list[int]) -> str:
    return ",".join(map(str, codes))
