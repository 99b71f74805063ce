"""The commands that measure: evaluate, encode and score."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import wherewhat
from wherewhat.cli.common import (
    DataArgument,
    DeviceOption,
    ForceOption,
    JsonOption,
    ModelArgument,
    SeedOption,
    forwarded,
    print_json,
    print_table,
    with_data_options,
)
from wherewhat.progress import console

if TYPE_CHECKING:
    from wherewhat.evaluation.results import Evaluation

_SUPERVISED = "mig, factor_vae, beta_vae, dci, dci_fast, sap, modularity"

BatchSizeOption = Annotated[
    int | None, typer.Option(help="Pictures at once. Default: by their size.")
]


def register(app: typer.Typer) -> None:
    for command in (evaluate, encode, score):
        app.command()(command)


@with_data_options
def evaluate(
    model: ModelArgument,
    data: Annotated[
        str | None,
        typer.Option(
            help="Real pictures, perhaps labelled. Default: the training data, or its holdout."
        ),
    ] = None,
    metrics: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help=f"From tpl, locality, ppl, fd, kd, {_SUPERVISED} (default: all that apply), "
            "and fid, kid, is, tad, or your own as package.module:spec.",
        ),
    ] = None,
    distance: Annotated[
        str, typer.Option(help="For tpl and ppl: resnet18, pixel or lpips-vgg.")
    ] = "resnet18",
    embedding: Annotated[str, typer.Option(help="For fd and kd: resnet18 or dinov2.")] = "resnet18",
    protocol: Annotated[
        str,
        typer.Option(help="Sample counts: quick, training, paper, paper-dsprites or paper-celeba."),
    ] = "quick",
    points: Annotated[int | None, typer.Option(help="Points on each TPL traversal.")] = None,
    draws: Annotated[int | None, typer.Option(help="TPL traversals of each code.")] = None,
    threshold: Annotated[
        float | None, typer.Option(help="A code is active above this TPL. Default: relative.")
    ] = None,
    samples: Annotated[
        int | None, typer.Option(help="Generated pictures for ppl and image quality.")
    ] = None,
    batch_size: BatchSizeOption = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Measure disentanglement and image quality, and store the result in the run folder."""
    result = wherewhat.evaluate(**forwarded(locals()))
    _show(result, as_json)


@with_data_options
def encode(
    model: ModelArgument,
    data: DataArgument,
    out: Annotated[Path, typer.Option(metavar="CODES", help="A .npy or .csv file to write.")],
    factors_out: Annotated[
        Path | None, typer.Option(metavar="FACTORS", help="Also write the data's labels here.")
    ] = None,
    batch_size: BatchSizeOption = None,
    device: DeviceOption = "auto",
    force: ForceOption = False,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Write the codes of every picture, a row each, in the data's order."""
    codes = wherewhat.encode(**forwarded(locals()))
    count, latent_dim = codes.shape
    if as_json:
        print_json(
            {"out": out, "factors_out": factors_out, "count": count, "latent_dim": latent_dim}
        )
    else:
        print(f"Wrote {latent_dim} codes for each of {count:,} pictures to {out}")


def score(
    codes: Annotated[Path, typer.Argument(metavar="CODES", help="N×D codes: npy, npz or CSV.")],
    factors: Annotated[
        Path, typer.Argument(metavar="FACTORS", help="N×K labels, in the same order.")
    ],
    metrics: Annotated[
        str | None,
        typer.Option(
            metavar="A,B", help=f"From {_SUPERVISED} (the default), tad, or package.module:spec."
        ),
    ] = None,
    split: Annotated[
        str, typer.Option(help="The two thirds that dci and sap train on: shuffled or ordered.")
    ] = "shuffled",
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Score saved codes against their true factors."""
    _show(wherewhat.score(**forwarded(locals())), as_json)


def _show(result: "Evaluation", as_json: bool) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        _print_tables(result)
    for reason in dict.fromkeys(result.skipped.values()):
        names = [name for name, why in result.skipped.items() if why == reason]
        console.print(f"Skipped {', '.join(names)}: {'each ' * (len(names) > 1)}{reason}")
    if result.path:
        console.print(f"Stored in {result.path}")


def _print_tables(result: "Evaluation") -> None:
    rows = []
    for metric in result.metrics.values():
        network = metric.settings.get("distance") or metric.settings.get("embedding") or ""
        notes = (network, f"{metric.seconds:.1f}")
        for name, value in metric.scores.items():
            rows.append((name, value, *notes))
            notes = ("", "")
    print_table(("score", "value", "network", "seconds"), rows)
    if "tpl" in result.metrics:
        tpl = result.metrics["tpl"].details
        activity = ["yes" if active else "no" for active in tpl["active"]]
        codes = zip(range(len(activity)), tpl["per_code"], tpl["spread"], activity, strict=True)
        print()
        print_table(("code", "tpl", "spread", "active"), sorted(codes, key=lambda row: -row[1]))
    if "tad" in result.metrics:
        attributes = result.metrics["tad"].details["attributes"]
        keys = ("name", "code", "auroc", "runner_up", "runner_up_auroc")
        print()
        print_table(
            ("attribute", "code", "auroc", "runner-up", "its auroc", "kept"),
            [
                (*(entry[key] for key in keys), "yes" if entry["kept"] else "no")
                for entry in sorted(attributes, key=lambda entry: -entry["auroc"])
            ],
        )
