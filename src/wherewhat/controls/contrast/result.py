"""What `contrast` returns: its one-sentence finding, and its lists in plain values."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wherewhat import display
from wherewhat.controls.contrast.analysis import Analysis
from wherewhat.controls.contrast.columns import Label
from wherewhat.controls.contrast.effects import ALPHA, Effect
from wherewhat.controls.contrast.resampling import MANY_GROUPS
from wherewhat.data.dataset import Dataset
from wherewhat.protocols import CodeModel
from wherewhat.visualization import tiles

FORMAT_VERSION = 1

_FEWEST_SUSPECTS, _SHARE_OF_SUSPECTS = 100, 0.05
_SHOWN_CONTROLS = 8

Entry = dict[str, Any]


@dataclass(frozen=True, repr=False)
class Contrast:
    finding: str
    """One sentence: what was found, or that nothing was."""
    found: bool
    """Whether any control or shortcut goes with the label beyond chance."""
    label: str
    values: dict[str, int] | None
    """The pictures of each value. None if the label is a number."""
    group: str | None
    compared: str
    """"pictures", "within groups" or "between groups"."""
    count: int
    controls: list[Entry]
    """Strongest first, each with its `code`, `auroc` and `interval`."""
    shortcuts: list[Entry]
    """For each `kind`: the `auroc` of that alone, and whether it is `found`."""
    suspects: list[Entry]
    """Most doubtful first, each with its `name`, its `label` and the `expected` one."""
    notes: list[str]
    path: Path | None = None
    """The page, if one was written."""

    def __repr__(self) -> str:
        return f"<Contrast: {self.finding}>"

    def _repr_html_(self) -> str:
        table = display.table(*self.table())
        return display.block(self.finding, table, *self.notes, self.path and str(self.path))

    def table(self) -> tuple[list[str], list[list[object]]]:
        """The header and the rows of the strongest controls."""
        within = self.compared == "within groups"
        header = ["control", "higher in", "AUROC", "interval"]
        if within:
            header += [f"within {self.group}", "interval"]
        rows: list[list[object]] = []
        for control in self.controls[:_SHOWN_CONTROLS]:
            title = control["name"] or control["description"] or ""
            row = [f"{control['code']} {title}".strip(), control["higher_in"]]
            row += _cells(control["auroc"], control["interval"])
            if within:
                row += _cells(control["auroc_within_groups"], control["interval_within_groups"])
            rows.append([*row, "yes" if control["found"] else "no"])
        return [*header, "found"], rows

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as --json prints it."""
        path = self.path and str(self.path)
        return {"format_version": FORMAT_VERSION, **asdict(self), "path": path}


def _cells(auroc: float | None, interval: list[float]) -> list[str]:
    if auroc is None:
        return ["", ""]
    return [f"{auroc:.2f}", f"{interval[0]:.2f} to {interval[1]:.2f}"]


def summarise(
    model: CodeModel, pictures: Dataset, rows: np.ndarray, analysis: Analysis, notes: list[str]
) -> Contrast:
    """`rows` are the pictures that the analysis took."""
    label, groups, values = analysis.label, analysis.groups, None
    if label.classes is not None:
        values = dict(zip(label.classes, np.bincount(label.values).tolist(), strict=True))
    shortcuts = []
    for shortcut in analysis.shortcuts:
        shortcuts.append({"kind": shortcut.kind, "auroc": shortcut.auroc, "found": shortcut.found})
        if label.classes is not None and len(label.classes) > 2:
            shortcuts[-1]["value"] = label.classes[shortcut.target]
    return Contrast(
        finding=_finding(model, analysis),
        found=analysis.found,
        label=label.name,
        values=values,
        group=None if groups is None else groups.name,
        compared=analysis.design,
        count=len(rows),
        controls=[_control(model, analysis, effect) for effect in analysis.effects],
        shortcuts=shortcuts,
        suspects=_suspects(pictures, rows, analysis),
        notes=notes + _design_notes(analysis),
    )


def ordered_sides(label: Label, effect: Effect) -> tuple[str, str]:
    """The side of the label on which the control is lower, and that on which it is higher."""
    low, high = label.sides(effect.target)
    return (low, high) if effect.rises else (high, low)


def _control(model: CodeModel, analysis: Analysis, effect: Effect) -> Entry:
    overall = effect.overall.folded()
    lower, higher = ordered_sides(analysis.label, effect)
    entry: Entry = {
        "code": effect.code,
        "name": tiles.code_title(model, effect.code) or None,
        "description": tiles.description_of(model, effect.code),
        "auroc": overall.auroc,
        "interval": [overall.low, overall.high],
        "higher_in": higher,
        "lower_in": lower,
        "p_value": effect.p_value,
        "found": effect.found,
    }
    if analysis.groups is not None:
        entry |= {"auroc_within_groups": None, "interval_within_groups": None, "reverses": False}
    if effect.within_groups is not None:
        within = effect.within_groups.folded()
        entry["auroc_within_groups"] = within.auroc
        entry["interval_within_groups"] = [within.low, within.high]
        is_opposite = (effect.overall.auroc - 0.5) * (effect.within_groups.auroc - 0.5) < 0
        entry["reverses"] = is_opposite and effect.found
    return entry


def _suspects(pictures: Dataset, rows: np.ndarray, analysis: Analysis) -> list[Entry]:
    if (predictions := analysis.predictions) is None:
        return []
    classes, names = analysis.label.classes, pictures.names

    def value(held: float) -> str | float:
        return float(held) if classes is None else classes[int(held)]

    count = max(_FEWEST_SUSPECTS, round(_SHARE_OF_SUSPECTS * len(rows)))
    return [
        {
            "name": names[rows[at]] if names else None,
            "index": int(rows[at]),
            "label": value(analysis.label.values[at]),
            "expected": value(predictions.expected[at]),
            "doubt": float(predictions.doubt[at]),
        }
        for at in np.argsort(-predictions.doubt, kind="stable")[:count]
    ]


def _finding(model: CodeModel, analysis: Analysis) -> str:
    label, where = analysis.label, ""
    if analysis.groups is not None:
        inside = analysis.design == "within groups"
        where = f" {'within each' if inside else 'from one'} {analysis.groups.name}"
        where += "" if inside else " to another"
    cheats = _cheats(analysis)
    found = [effect for effect in analysis.effects if effect.found]
    if not found:
        nothing = f"control differs with {label.name}{where} by more than chance"
        if any(effect.p_value <= ALPHA for effect in analysis.effects):
            nothing = f"control differs with {label.name} consistently{where}"
        return f"No {nothing}, but {cheats}." if cheats else f"Found nothing: no {nothing}."
    best, estimate = found[0], found[0].tested.folded()
    title = tiles.code_title(model, best.code) or tiles.description_of(model, best.code)
    low, high = label.sides(best.target)
    if label.classes is not None and len(label.classes) == 2:
        low, high = ordered_sides(label, best)
    sentence = (
        f"Control {best.code}{f' ({title})' if title else ''} tells {high} from {low}{where}, "
        f"at an AUROC of {estimate.auroc:.2f} ({estimate.low:.2f} to {estimate.high:.2f})"
    )
    if len(found) > 1:
        others = "control differs" if len(found) == 2 else "controls differ"
        second = found[1].tested.folded()
        sentence += f", and {len(found) - 1} more {others}, at up to {second.auroc:.2f}"
    return f"{sentence}; {cheats}." if cheats else f"{sentence}."


def _cheats(analysis: Analysis) -> str:
    names = {"colour": "colour", "framing": "framing"}
    if analysis.groups is not None:
        names["group"] = f"the {analysis.groups.name}"
    found = [f"{names[s.kind]} alone ({s.auroc:.2f})" for s in analysis.shortcuts if s.found]
    if not found:
        return ""
    return f"a classifier could take a shortcut through {' or '.join(found)}"


def _design_notes(analysis: Analysis) -> list[str]:
    if (groups := analysis.groups) is None:
        return []
    label, notes = analysis.label.name, []
    if analysis.design == "between groups":
        notes.append(
            f"The label {label} hardly varies within a {groups.name}, so the {len(groups):,} "
            f"groups are compared as wholes. A classifier can learn the {groups.name} in place of "
            "the label: test it on groups that it has not seen."
        )
        if len(groups) < MANY_GROUPS:
            notes.append(
                f"With under {MANY_GROUPS} groups, even a perfect separation can be chance. "
                "More groups would help, and more pictures of these would not."
            )
    elif len(groups) < MANY_GROUPS:
        notes.append(
            f"There are only {len(groups)} values of {groups.name}, so the intervals hold for "
            "these, and say nothing of others."
        )
    return notes
