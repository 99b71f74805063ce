"""The commands that use a model: name, teach, project, edit and align."""

import logging
import shlex
from pathlib import Path
from typing import Any

import wherewhat
from wherewhat.cli import shared
from wherewhat.cli.options import REQUIRED, argument, flag, option, takes
from wherewhat.cli.printing import print_json, print_table
from wherewhat.errors import SettingsError

logger = logging.getLogger(__name__)

IMAGES = argument("images", "IMAGE...", list[str], "Files, folders, or seeds such as seed:7.")
PULL = option("--pull", float, "The weight of the penalty on large codes.", 0.01)


@takes(
    shared.MODEL,
    argument("names", "[NAME=CODES]...", list[str], "As in smile=3 background=1,7.", None),
    option("--remove", list[str], "Names to drop.", ()),
    flag("--suggest", "Suggest names from the data's labels, or by words."),
    flag("--accept", "Store the suggested names."),
    option("--data", str, "Data to suggest from. Default: the training data."),
    shared.DEVICE,
    *shared.DATA_OPTIONS,
)
def name(names: list[str] | None, accept: bool, as_json: bool, **arguments: Any) -> None:
    """Name codes or groups of codes in the model file, and list the names."""
    result = wherewhat.name(names=_assignments(names, "smile=3"), accept=accept, **arguments)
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


@takes(
    shared.MODEL,
    argument("name", "NAME", str, "For the control, such as smile."),
    option("--with DATA", list[str], "Pictures that have it."),
    option("--without DATA", list[str], "Pictures that lack it."),
    option("--data", str, "For --label or --words. Default: the training data."),
    option("--label COLUMN", str, "Or COLUMN=VALUE, against the others."),
    option("--words", str, 'A phrase, such as "a smiling face".'),
    option("--against", str, "The opposite phrase."),
    option("--codes", int, "How many it moves. Default: the clear ones, up to 12."),
    option("--hold CODES", list[str], "Codes or names that it must not move.", ()),
    option("--group COLUMN", str, "Compare within groups, such as slides."),
    shared.DEVICE,
    shared.FORCE,
    *shared.DATA_OPTIONS,
)
def teach(model: str, group: str | None, as_json: bool, **arguments: Any) -> None:
    """Make a named control from examples, from a label, or from two phrases."""
    taught = wherewhat.teach(model, group=group, **arguments)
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
    change, value = ("--set", taught.values[-1]) if taught.values else ("--shift", "1")
    words_to_try = ["wherewhat", "edit", model, "IMAGE", change, f"{taught.name}={value}"]
    logger.info("Try it: %s", shlex.join(words_to_try))


@takes(
    shared.MODEL,
    IMAGES,
    option("--out", Path, "A .npy of the codes, or a .png of the pictures in pairs."),
    option("--steps", int, "Of the search for codes; 0 asks the encoder alone.", 100),
    PULL,
    shared.PREFERRED_DISTANCE,
    shared.DEVICE,
    shared.FORCE,
)
def project(out: Path | None, as_json: bool, **arguments: Any) -> None:
    """Find the codes of real pictures, and print the error that remains."""
    found = wherewhat.project(out=out, **arguments)
    codes, errors, fits = found.codes.tolist(), found.error.tolist(), found.fit.tolist()
    if as_json:
        print_json(
            {"names": found.names, "codes": codes, "error": errors, "fit": fits, "path": out}
        )
        return
    print_table(("picture", "error", "fit"), zip(found.names, errors, fits, strict=True))
    if out is None:
        logger.info("For the codes, add --out codes.npy or --json.")


@takes(
    shared.MODEL,
    IMAGES,
    option("--set CODE=VALUE", list[str], "As in smile=1.5, or colour=Red,Blue."),
    option("--shift CODE=AMOUNT", list[str], "As in 4=-1, or smile=-1,1,2."),
    option("--from IMAGE", list[str], "A picture to take from.", ()),
    option("--take CODES", list[str], "As in smile,4. Once for every --from, or for each.", ()),
    option("--box L,T,R,B[,TILT]", str, "The subject's edges, or whole. Default: look for it."),
    option("--mask FILE", Path, "Change only where this picture is white."),
    flag("--grid", "One sheet, with a column for each --from and value."),
    flag("--keep-detail", "Edit the original, as a photos model always does."),
    flag("--keep-paths", "Keep subfolders, names and formats."),
    flag("--keep-location", "Keep GPS positions and serial numbers."),
    shared.USE_CHANNELS,
    option("--out", Path, "A folder, or a picture file.", "edited"),
    option("--steps", int, "Of the search for codes. Default: 100, or 0 for a photos model."),
    PULL,
    shared.PREFERRED_DISTANCE,
    shared.DEVICE,
    flag("--strict", "Stop at an unreadable file."),
    flag("--resume", "Continue the same edit."),
    shared.FORCE,
)
def edit(set: list[str] | None, shift: list[str] | None, as_json: bool, **arguments: Any) -> None:
    """Set or shift codes of pictures, or take attributes from other pictures."""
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


@takes(
    shared.MODEL,
    option("--out", Path, "A .safetensors file; for a wrapped model's rotation, a .npy.", REQUIRED),
    option("--codes", int, "Keep this many local controls of a large latent space."),
    shared.DISTANCE,
    option("--draws", int, "Random codes to measure the changes at.", 192),
    shared.SEED,
    shared.DEVICE,
    shared.FORCE,
)
def align(model: str, out: Path, device: str, as_json: bool, **arguments: Any) -> None:
    """Rotate the codes towards perceptually simple axes, with no labels and no training."""
    from wherewhat.model.loading import as_model

    loaded = as_model(model, device)
    aligned = wherewhat.align(loaded, out=out, **arguments)
    if out.suffix.lower() == ".npy":
        factory = f"wherewhat:align({model!r}, rotation={str(out)!r})"
        logger.info("See it with: wherewhat explore %s", shlex.quote(factory.replace("'", '"')))
    if codes := arguments["codes"]:  # TPL does not compare models with different numbers of codes.
        if as_json:
            print_json({"codes": codes, "rotation": aligned.rotation.tolist(), "path": out})
        else:
            print(out)
        return
    distance, seed = arguments["distance"], arguments["seed"]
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


COMMANDS = (name, teach, project, edit, align)
