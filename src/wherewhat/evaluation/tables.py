"""An evaluation as tables, for the terminal and for notebooks."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from wherewhat.metrics.best_codes import MEASURES

if TYPE_CHECKING:
    from wherewhat.evaluation.results import Evaluation

Table = tuple[Sequence[str], Sequence[Sequence[object]]]  # the header, and the rows


def score_table(result: "Evaluation") -> Table:
    rows = []
    for metric in result.metrics.values():
        network = metric.settings.get("distance") or metric.settings.get("embedding") or ""
        guessing = metric.details.get("guessing")
        seconds = f"{metric.seconds:.1f}"
        for name, value in metric.scores.items():
            guess = guessing.get(name, "") if isinstance(guessing, dict) else ""
            rows.append((name, value, guess, network, seconds))
            network = seconds = ""
    return _without_empty_columns(("score", "value", "by guessing", "network", "seconds"), rows)


def label_table(result: "Evaluation") -> Table:
    """The labels that one code follows most closely come first."""
    tad = result.metrics["tad"].details["attributes"] if "tad" in result.metrics else []
    kept = {entry["name"]: "yes" if entry["kept"] else "no" for entry in tad}
    rows = [
        (
            best.label,
            f"{best.code} {best.code_name or ''}".strip(),
            best.low,
            best.high,
            f"{best.measure} {best.strength:.2f}",
            "" if best.runner_up is None else f"{best.runner_up}: {best.runner_up_strength:.2f}",
            "" if best.accuracy is None else f"{best.accuracy:.0%}",
            "" if best.guessing is None else f"{best.guessing:.0%}",
            kept.get(best.label, ""),
        )
        # An AUROC starts at a half, and the other measures at 0.
        for best in sorted(
            result.labels, key=lambda b: 1 - 2 * b.strength if b.measure == "AUROC" else -b.strength
        )
    ]
    header = ("label", "code", "low end", "high end", "strength", "runner-up")
    return _without_empty_columns((*header, "right", "guess", "tad"), rows)


def label_legend(result: "Evaluation") -> list[str]:
    """What the words in `label_table` mean."""
    used = {best.measure for best in result.labels}
    lines = ["low end, high end: the label's common values at the two ends of its best code."]
    lines += [f"{name}: {meaning}." for name, meaning in MEASURES.items() if name in used]
    if any(best.runner_up is not None for best in result.labels):
        lines.append("runner-up: the code that follows the label second best, and its strength.")
    if any(best.accuracy is not None for best in result.labels):
        lines.append("right: the accuracy of that code alone. guess: that of the commonest value.")
    return lines


def length_table(tpl: Mapping[str, Any]) -> Table:
    """From the details of `tpl`: its codes, the longest first."""
    activity = ["yes" if active else "no" for active in tpl["active"]]
    codes = zip(range(len(activity)), tpl["per_code"], tpl["spread"], activity, strict=True)
    return ("code", "tpl", "spread", "active"), sorted(codes, key=lambda row: -row[1])


def _without_empty_columns(header: Sequence[str], rows: Sequence[Sequence[object]]) -> Table:
    filled = [k for k in range(len(header)) if any(row[k] != "" for row in rows)]
    return [header[k] for k in filled], [[row[k] for k in filled] for row in rows]
