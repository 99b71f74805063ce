"""The commands that use a model: name, teach, project, edit and align."""

import logging
import shlex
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
from wherewhat.cli.data import UseChannelsOption
from wherewhat.errors import SettingsError

logger = logging.getLogger(__name__)

ImagesArgument = Annotated[
    list[str], typer.Argument(metavar="IMAGE...", help="Files, folders, or seeds such as seed:7.")
]
StepsOption = Annotated[
    int, typer.Option(help="Of the search for codes; 0 asks the encoder alone.")
]
PullOption = Annotated[float, typer.Option(help="The weight of the penalty on large codes.")]


def register(app: typer.Typer) -> None:
    for command in (name, teach, project, edit, align):
        app.command()(command)


@with_data_options
def name(
    model: ModelArgument,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME=CODES]...", help="As in smile=3 background=1,7."),
    ] = None,
    remove: Annotated[list[str] | None, typer.Option(help="Names to drop.")] = None,
    suggest: Annotated[
        bool, typer.Option("--suggest", help="Suggest names from the data's labels, or by words.")
    ] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Store the suggested names.")] = False,
    data: Annotated[
        str | None, typer.Option(help="Data to suggest from. Default: the training data.")
    ] = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Name codes or groups of codes in the model file, and list the names."""
    result = wherewhat.name(
        **forwarded(locals(), names=_assignments(names, "smile=3"), remove=remove or ())
    )
    from wherewhat.model.view import ends_text, name_rows

    if as_json:
        suggestions = [vars(s) | {"model_labelled": s.model_labelled} for s in result.suggestions]
        controls = {text: control.model_dump() for text, control in result.controls.items()}
        print_json(vars(result) | {"suggestions": suggestions, "controls": controls})
        return
    if named := name_rows(result.names, result.ends, result.controls):
        print_table(("name", "codes", ""), named)
    elif not result.suggestions:
        print("No code has a name.")
    if result.suggestions and not accept:
        rows = [(s.name, _joined(s.codes), s.match, ends_text(s.ends)) for s in result.suggestions]
        print_table(("suggested", "codes", "match", ""), rows)
        logger.info("Add --accept to store the suggested names.")


@with_data_options
def teach(
    model: ModelArgument,
    name: Annotated[str, typer.Argument(metavar="NAME", help="For the control, such as smile.")],
    with_: Annotated[
        list[str] | None, typer.Option("--with", metavar="DATA", help="Pictures that have it.")
    ] = None,
    without: Annotated[
        list[str] | None, typer.Option(metavar="DATA", help="Pictures that lack it.")
    ] = None,
    data: Annotated[
        str | None, typer.Option(help="For --label or --words. Default: the training data.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Or COLUMN=VALUE, against the others.")
    ] = None,
    words: Annotated[str | None, typer.Option(help='A phrase, such as "a smiling face".')] = None,
    against: Annotated[str | None, typer.Option(help="The opposite phrase.")] = None,
    codes: Annotated[
        int | None, typer.Option(help="How many it moves. Default: the clear ones, up to 12.")
    ] = None,
    hold: Annotated[
        list[str] | None,
        typer.Option(metavar="CODES", help="Codes or names that it must not move."),
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Compare within groups, such as slides.")
    ] = None,
    device: DeviceOption = "auto",
    force: ForceOption = False,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Make a named control from examples, from a label, or from two phrases."""
    taught = wherewhat.teach(**forwarded(locals(), hold=hold or ()))
    if as_json:
        print_json(vars(taught))
        return
    print_table(("class", "examples"), taught.counts.items())
    print(
        f"{taught.name}{' (model-labelled)' * taught.model_labelled}: codes {_joined(taught.codes)}"
    )
    if any(taught.descriptions):
        print_table(("code", "changes"), zip(taught.codes, taught.descriptions, strict=True))
    within = f" within each {group}" if group else ""
    print(f"Separation of unseen pictures{within}: {taught.separation:.2f} (AUROC; 0.5 is chance)")
    if taught.obedience is not None:
        print(f"Obedience: {taught.obedience:.2f} (the share of the edit that is read back)")
    flag, value = ("--set", taught.values[-1]) if taught.values else ("--shift", "1")
    words_to_try = ["wherewhat", "edit", model, "IMAGE", flag, f"{taught.name}={value}"]
    logger.info("Try it: %s", shlex.join(words_to_try))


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
    codes, errors, fits = found.codes.tolist(), found.error.tolist(), found.fit.tolist()
    if as_json:
        print_json(
            {"names": found.names, "codes": codes, "error": errors, "fit": fits, "path": out}
        )
        return
    print_table(("picture", "error", "fit"), zip(found.names, errors, fits, strict=True))
    if out is None:
        logger.info("For the codes, add --out codes.npy or --json.")


def edit(
    model: ModelArgument,
    images: ImagesArgument,
    set: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="CODE=VALUE", help="As in smile=1.5, or colour=Red,Blue."),
    ] = None,
    shift: Annotated[
        list[str] | None,
        typer.Option("--shift", metavar="CODE=AMOUNT", help="As in 4=-1, or smile=-1,1,2."),
    ] = None,
    from_: Annotated[
        list[str] | None, typer.Option("--from", metavar="IMAGE", help="A picture to take from.")
    ] = None,
    take: Annotated[
        list[str] | None,
        typer.Option(metavar="CODES", help="As in smile,4. Once for every --from, or for each."),
    ] = None,
    box: Annotated[
        str | None,
        typer.Option(
            metavar="L,T,R,B[,TILT]", help="The subject's edges, or whole. Default: look for it."
        ),
    ] = None,
    mask: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Change only where this picture is white.")
    ] = None,
    grid: Annotated[
        bool, typer.Option("--grid", help="One sheet, with a column for each --from and value.")
    ] = False,
    keep_detail: Annotated[
        bool,
        typer.Option("--keep-detail", help="Edit the original, as a photos model always does."),
    ] = False,
    keep_paths: Annotated[
        bool, typer.Option("--keep-paths", help="Keep subfolders, names and formats.")
    ] = False,
    keep_location: Annotated[
        bool, typer.Option("--keep-location", help="Keep GPS positions and serial numbers.")
    ] = False,
    use_channels: UseChannelsOption = None,
    out: Annotated[Path, typer.Option(help="A folder, or a picture file.")] = Path("edited"),
    steps: Annotated[
        int | None,
        typer.Option(help="Of the search for codes. Default: 100, or 0 for a photos model."),
    ] = None,
    pull: PullOption = 0.01,
    distance: PreferredDistanceOption = None,
    device: DeviceOption = "auto",
    strict: Annotated[bool, typer.Option("--strict", help="Stop at an unreadable file.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the same edit.")] = False,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Set or shift codes of pictures, or take attributes from other pictures."""
    arguments = forwarded(locals(), from_=from_ or (), take=take or ())
    arguments["set"] = _assignments(set, "--set smile=1.5")
    arguments["shift"] = _assignments(shift, "--shift 4=-1")
    result = wherewhat.edit(**arguments)
    if as_json:
        numbers = {key: getattr(result, key).tolist() for key in ("codes", "error", "fit")}
        print_json({key: value for key, value in vars(result).items() if key != "images"} | numbers)
        return
    for path in result.paths:
        print(path)
    if result.skipped:
        logger.warning("Pictures skipped: %d. --strict stops at the first.", len(result.skipped))
    if result.sheet:
        logger.info("The worst fits, before and after: %s", result.sheet)


def align(
    model: ModelArgument,
    out: Annotated[
        Path, typer.Option(help="A .safetensors file; for a wrapped model's rotation, a .npy.")
    ],
    codes: Annotated[
        int | None, typer.Option(help="Keep this many local controls of a large latent space.")
    ] = None,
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
    aligned = wherewhat.align(
        loaded, distance, out=out, codes=codes, draws=draws, seed=seed, force=force
    )
    if out.suffix.lower() == ".npy":
        factory = f"wherewhat:align({model!r}, rotation={str(out)!r})"
        logger.info("See it with: wherewhat explore %s", shlex.quote(factory.replace("'", '"')))
    if codes is not None:  # TPL does not compare models with different numbers of codes.
        if as_json:
            print_json({"codes": codes, "rotation": aligned.rotation.tolist(), "path": out})
        else:
            print(out)
        return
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


def _joined(codes: list[int]) -> str:
    return ",".join(map(str, codes))
