"""What a sweep's runs show together: how they agree with the labels, and means over seeds.

A run is a row of the sweep's table, as in results.json.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from wherewhat.metrics.catalogue import own_metrics
from wherewhat.metrics.rank_correlation import rank_correlation
from wherewhat.selection.tables import mean_text

Row = Mapping[str, Any]

SUPERVISED = {
    "mig": "MIG",
    "dci_disentanglement": "DCI",
    "dci_fast_disentanglement": "DCI (fast)",
    "factor_vae": "FactorVAE score",
    "beta_vae": "BetaVAE score",
    "tad": "TAD",
}
TITLES = {
    "merit": "merit",
    "feature_gap": "feature gap",
    "obedience": "obedience",
    "tpl": "TPL",
    "active_codes": "active codes",
    "ppl": "PPL",
    "fd": "fd",
    "kd": "kd",
    "fid": "FID",
    "locality": "locality",
} | SUPERVISED

GROUPS: dict[str, Callable[[Row], bool]] = {
    "more than 0 active codes": lambda run: run["scores"]["active_codes"] > 0,
    "more than 3 active codes": lambda run: run["scores"]["active_codes"] > 3,
    "more than 4 active codes": lambda run: run["scores"]["active_codes"] > 4,
    "passed the guards": lambda run: run["reason"] is None,
}


@dataclass(frozen=True)
class OverSeeds:
    label: str
    seeds: int
    cells: dict[str, str]
    """Each score's mean, and its standard deviation where there are several seeds."""


def measured(runs: Sequence[Row], titles: Mapping[str, str] | None = None) -> dict[str, str]:
    """The titles of the scores that some run has, by default with the user's own metrics."""
    titles = titles or TITLES | {name: name for name in own_metrics()}
    return {name: titles[name] for name in titles if any(name in run["scores"] for run in runs)}


def among(runs: Sequence[Row], group: str, score: str, by: str) -> list[Row]:
    """The group's runs that have both scores, from the lowest TPL or the highest merit on."""
    members = [run for run in runs if {score, by} <= run["scores"].keys() and GROUPS[group](run)]
    return sorted(members, key=lambda run: run["scores"][by], reverse=by != "tpl")


def comparisons(runs: Sequence[Row], by: str = "tpl") -> list[dict[str, Any]]:
    """Spearman's ρ between `by` and each supervised score, in each group of finished runs."""
    found = []
    for score in measured(runs, SUPERVISED):
        for group in GROUPS:
            scores = [run["scores"] for run in among(runs, group, score, by)]
            rho = rank_correlation([s[by] for s in scores], [s[score] for s in scores])
            values = asdict(rho) if rho else dict.fromkeys(("spearman", "low", "high"))
            found.append({"score": score, "among": group, "models": len(scores), **values})
    return found


def over_seeds(runs: Sequence[Row]) -> list[OverSeeds]:
    """A row for each setting, by variant and then by value."""
    groups: dict[str, list[Row]] = {}
    for run in sorted(runs, key=_setting_order):
        values = (f"{name} = {setting_text(value)}" for name, value in run["settings"].items())
        groups.setdefault(", ".join([run["variant"], *values]), []).append(run)
    return [
        OverSeeds(label, len(group), {name: _mean_text(group, name) for name in measured(group)})
        for label, group in groups.items()
    ]


def setting_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _setting_order(run: Row) -> tuple[Any, ...]:
    values = run["settings"].values()
    return run["variant"], [(v, "") if isinstance(v, int | float) else (0, str(v)) for v in values]


def _mean_text(runs: Sequence[Row], name: str) -> str:
    return mean_text([run["scores"][name] for run in runs if name in run["scores"]])
