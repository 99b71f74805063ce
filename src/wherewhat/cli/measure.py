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
    RowOptions,
    SeedOption,
    forwarded,
    print_json,
    print_table,
    with_data_options,
    with_options,
)
from wherewhat.keywords import spelling_out
from wherewhat.progress import console

if TYPE_CHECKING:
    from wherewhat.evaluation.results import Evaluation

_SUPERVISED = "mig, factor_vae, beta_vae, dci, dci_fast, sap, modularity"
_ON_REQUEST = "tad, infom, infoc, infoe"
_MOST_CODES, _LEADING_CODES = 32, 12

BatchSizeOption = Annotated[
    int | None, typer.Option(help="Pictures at once. Default: by their size.")
]


class ScoreOptions:
    distance: Annotated[
        str, typer.Option(help="For tpl and ppl: resnet18, pixel or lpips-vgg.")
    ] = "resnet18"
    embedding: Annotated[
        str, typer.Option(help="For fd, kd and feature_gap: dinov2-fast, dinov2 or resnet18.")
    ] = "dinov2-fast"
    protocol: Annotated[
        str,
        typer.Option(help="Sample counts: quick, training, paper, paper-dsprites or paper-celeba."),
    ] = "quick"
    points: Annotated[int | None, typer.Option(help="Points on each TPL traversal.")]
    draws: Annotated[int | None, typer.Option(help="TPL traversals of each code.")]
    threshold: Annotated[
        float | None, typer.Option(help="A code is active above this TPL. Default: relative.")
    ]
    samples: Annotated[
        int | None, typer.Option(help="Generated pictures for ppl and image quality.")
    ]
    seed: SeedOption = 0


def register(app: typer.Typer) -> None:
    for command in (evaluate, encode, score):
        app.command()(command)


@with_options(ScoreOptions)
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
            f"obedience (a default for photos), fid, kid, is, feature_gap, {_ON_REQUEST}, "
            "or your own as package.module:spec.",
        ),
    ] = None,
    batch_size: BatchSizeOption = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Measure disentanglement and image quality, and store the result in the run folder."""
    _show(wherewhat.evaluate(**forwarded(locals())), as_json)


@with_data_options
def encode(
    model: ModelArgument,
    data: DataArgument,
    out: Annotated[
        Path,
        typer.Option(
            metavar="CODES", help="A .npy of the codes, or a .csv with controls and labels."
        ),
    ],
    factors_out: Annotated[
        Path | None, typer.Option(metavar="FACTORS", help="Write the labels here instead.")
    ] = None,
    fast: Annotated[
        bool, typer.Option("--fast", help="A photos model on a CPU: use int8, which is less exact.")
    ] = False,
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


@spelling_out(RowOptions)
def score(
    codes: Annotated[Path, typer.Argument(metavar="CODES", help="N×D codes: a table, npy or npz.")],
    factors: Annotated[
        Path | None,
        typer.Argument(metavar="[FACTORS]", help="Their labels, with a key or in the same order."),
    ] = None,
    metrics: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help=f"From {_SUPERVISED} (the default), {_ON_REQUEST}, or package.module:spec.",
        ),
    ] = None,
    split: Annotated[
        str, typer.Option(help="The two thirds that dci and sap train on: shuffled or ordered.")
    ] = "shuffled",
    seed: SeedOption = 0,
    columns: Annotated[
        str | None,
        typer.Option("--factors", "--columns", metavar="A,B", help="Keep only these labels."),
    ] = None,
    as_json: JsonOption = False,
    **options: Any,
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
        console.print(f"Skipped {', '.join(names)}: {'each ' if len(names) > 1 else ''}{reason}")
    if result.path:
        console.print(f"Stored in {result.path}")


def _print_tables(result: "Evaluation") -> None:
    from wherewhat.evaluation.tables import label_legend, label_table, length_table, score_table

    print_table(*score_table(result))
    if "tpl" in result.metrics:
        header, codes = length_table(result.metrics["tpl"].details)
        print()
        print_table(header, codes if len(codes) <= _MOST_CODES else codes[:_LEADING_CODES])
        if len(codes) > _MOST_CODES:
            print(f"and {len(codes) - _LEADING_CODES} more (--json lists them all)")
    if result.labels:
        header, labels = label_table(result)
        print()
        print_table(header, labels)
        print("\n".join(label_legend(result)))
