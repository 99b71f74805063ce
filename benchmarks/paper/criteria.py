"""How well `rank` and its possible criteria choose among a finished sweep's models.

python benchmarks/paper/criteria.py SWEEP_FOLDER
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import scipy.stats  # noqa: F401  (so that UDR is not charged for the import)

import wherewhat
from wherewhat.data.for_model import data_for
from wherewhat.evaluation.results import stored_evaluations
from wherewhat.metrics import udr
from wherewhat.metrics.rank_correlation import rank_correlation
from wherewhat.selection.criteria import order_without_labels
from wherewhat.sweeps.summary import SUPERVISED, measured

TARGETS = {"dci_disentanglement": -0.72, "factor_vae": -0.60}
FEWEST_LEFT = 30
REFERENCE_SCORES = ("dci_disentanglement", "tad")
HIGHER_IS_BETTER = ("udr", "feature_gap")


def markdown(header: list, rows: list[list]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def reference_score(runs: list[dict]) -> str:
    """The supervised score that says how good a pick is."""
    for name in REFERENCE_SCORES:
        if sum(name in run["scores"] for run in runs) > 1:
            return name
    raise SystemExit("This needs a sweep with the metric dci or tad, and two finished runs.")


def correlation(runs: list[dict], criterion: str, score: str):
    return rank_correlation(*([run["scores"][name] for run in runs] for name in (criterion, score)))


def place(pick: dict, runs: list[dict]) -> tuple[int, int]:
    """Its place among all the runs, and the quarter of that, both from 1. Ties count against it."""
    score = reference_score(runs)
    as_good = sum(run["scores"][score] >= pick["scores"][score] for run in runs)
    return as_good, 4 * (as_good - 1) // len(runs) + 1


def criterion_cells(chosen: list[dict], runs: list[dict], criterion: str) -> list:
    """A criterion's cells: how many models, each correlation, and where its pick stands."""
    cells = [correlation(chosen, criterion, name) or "–" for name in measured(runs, SUPERVISED)]
    if not chosen:
        return [0, *cells, "–"]
    best = max if criterion in HIGHER_IS_BETTER else min
    pick = best(chosen, key=lambda run: run["scores"][criterion])
    number, quarter = place(pick, runs)
    return [len(chosen), *cells, f"{number} of {len(runs)}, quarter {quarter}"]


def criterion_header(runs: list[dict]) -> list[str]:
    scores = measured(runs, SUPERVISED).values()
    return ["models", *scores, f"the pick, by {SUPERVISED[reference_score(runs)]}"]


def add_udr(runs: list[dict], source: str) -> None:
    """UDR over all the runs. As for the other criteria, reading the files is not timed."""
    codes, seconds, pictures = [], 0.0, None
    for run in runs:
        model = wherewhat.load(run["model"])
        pictures = pictures or data_for(model, source)
        tpl = [e.metrics["tpl"] for e in stored_evaluations(run["model"]) if "tpl" in e.metrics]
        started = time.perf_counter()
        codes.append(udr.active_codes(model, pictures, tpl[-1].details["active"]))
        seconds += time.perf_counter() - started
    started = time.perf_counter()
    scores = udr.udr(codes)
    seconds += time.perf_counter() - started
    for run, score in zip(runs, scores, strict=True):
        run["scores"]["udr"], run["seconds"]["udr"] = score, seconds / len(runs)


def add_places(runs: list[dict], by: str) -> list[dict]:
    """Each run's place in `rank --by`, as the score "place by …". Returns those that pass."""
    _, verdict = order_without_labels([run["scores"] for run in runs], by, None, None)
    for number, position in enumerate(verdict.order, 1):
        runs[position]["scores"][f"place by {by}"] = number
    return [runs[position] for position in verdict.order if not verdict.reasons[position]]


def criteria(table: dict) -> str:
    score = reference_score(table["runs"])
    runs = [run for run in table["runs"] if score in run["scores"]]
    passed = add_places(runs, "tpl")
    if "merit" in runs[0]["scores"]:
        add_places(runs, "merit")
    add_udr(runs, table["data"])
    rows = []
    for title, chosen, metrics in (
        ("the place by `--by tpl`", runs, ("place by tpl", "tpl", "fd")),
        ("the place by `--by merit`", runs, ("place by merit", "tpl", "fd", "feature_gap")),
        ("TPL, guarded", passed, ("tpl", "fd")),
        ("TPL, plain", runs, ("tpl",)),
        ("PPL", runs, ("ppl",)),
        ("fd", runs, ("fd",)),
        ("feature gap (higher is better)", runs, ("feature_gap",)),
        ("UDR (higher is better)", runs, ("udr",)),
    ):
        if metrics[0] in runs[0]["scores"]:
            seconds = statistics.fmean(sum(r["seconds"].get(m, 0) for m in metrics) for r in runs)
            rows.append([title, *criterion_cells(chosen, runs, metrics[0]), f"{seconds:.2g}"])
    header = ["criterion", *criterion_header(runs), "seconds a model"]
    verdicts = f"\n\n{targets(passed, runs)}" if score in TARGETS else ""
    return markdown(header, rows) + verdicts


def targets(passed: list[dict], runs: list[dict]) -> str:
    rows = [["models left by the guards", f"{FEWEST_LEFT} or more", len(passed)]]
    met = [len(passed) >= FEWEST_LEFT]
    for score, target in TARGETS.items():
        found = correlation(passed, "tpl", score) if score in runs[0]["scores"] else None
        paper = f"−{-target:.2f} or stronger, as in the paper"
        rows.append([f"Spearman with {SUPERVISED[score]}", paper, found or "–"])
        met.append(bool(found) and found.spearman <= target)
    quarter = place(passed[0], runs)[1] if passed else None
    rows.append(["the pick's quarter by DCI", "1", quarter or "–"])
    met.append(quarter == 1)
    verdicts = [[*row, "met" if ok else "**missed**"] for row, ok in zip(rows, met, strict=True)]
    return markdown(["after the guards", "target", "measured", "verdict"], verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    table = json.loads((arguments.folder / "results.json").read_bytes())
    for run in table["runs"]:  # The folder may have been moved since.
        run["model"] = arguments.folder / "runs" / run["name"]
    print(criteria(table))


if __name__ == "__main__":
    main()
