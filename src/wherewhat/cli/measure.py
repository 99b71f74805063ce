"""The commands that measure: evaluate, encode and score."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import wherewhat
from wherewhat.cli import shared
from wherewhat.cli.options import REQUIRED, argument, flag, option, takes
from wherewhat.cli.printing import print_json, print_table
from wherewhat.progress import console

if TYPE_CHECKING:
    from wherewhat.evaluation.results import Evaluation

_SUPERVISED = "mig, factor_vae, beta_vae, dci, dci_fast, sap, modularity"
_ON_REQUEST = "tad, infom, infoc, infoe"
_MOST_CODES, _LEADING_CODES = 32, 12

BATCH_SIZE = option("--batch-size", int, "Pictures at once. Default: by their size.")


@takes(
    shared.MODEL,
    option(
        "--data",
        str,
        "Real pictures, perhaps labelled. Default: the training data, or its holdout.",
    ),
    option(
        "--metrics A,B",
        str,
        f"From tpl, locality, ppl, fd, kd, {_SUPERVISED} (default: all that apply), "
        f"obedience (a default for photos), fid, kid, is, feature_gap, {_ON_REQUEST}, "
        "or your own as package.module:spec.",
    ),
    BATCH_SIZE,
    shared.DEVICE,
    *shared.SCORE_OPTIONS,
)
def evaluate(as_json: bool, **arguments: Any) -> None:
    """Measure disentanglement and image quality, and store the result in the run folder."""
    _show(wherewhat.evaluate(**arguments), as_json)


@takes(
    shared.MODEL,
    shared.DATA,
    option(
        "--out CODES", Path, "A .npy of the codes, or a .csv with controls and labels.", REQUIRED
    ),
    option("--factors-out FACTORS", Path, "Write the labels here instead."),
    flag("--fast", "A photos model on a CPU: use int8, which is less exact."),
    BATCH_SIZE,
    shared.DEVICE,
    shared.FORCE,
    *shared.DATA_OPTIONS,
)
def encode(out: Path, factors_out: Path | None, as_json: bool, **arguments: Any) -> None:
    """Write the codes of every picture, a row each, in the data's order."""
    codes = wherewhat.encode(out=out, factors_out=factors_out, **arguments)
    count, latent_dim = codes.shape
    if as_json:
        print_json(
            {"out": out, "factors_out": factors_out, "count": count, "latent_dim": latent_dim}
        )
    else:
        print(f"Wrote {latent_dim} codes for each of {count:,} pictures to {out}")


@takes(
    argument("codes", "CODES", Path, "N×D codes: a table, npy or npz."),
    argument("factors", "[FACTORS]", Path, "Their labels, with a key or in the same order.", None),
    option(
        "--metrics A,B",
        str,
        f"From {_SUPERVISED} (the default), {_ON_REQUEST}, or package.module:spec.",
    ),
    option(
        "--split", str, "The two thirds that dci and sap train on: shuffled or ordered.", "shuffled"
    ),
    shared.SEED,
    option("--factors --columns A,B", str, "Keep only these labels."),
    *shared.ROW_OPTIONS,
)
def score(as_json: bool, **arguments: Any) -> None:
    """Score saved codes against their true factors."""
    _show(wherewhat.score(**arguments), as_json)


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
    from wherewhat.evaluation.results import label_legend, label_table, score_table
    from wherewhat.metrics.tpl import length_table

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


COMMANDS = (evaluate, encode, score)
