"""Does a place where we differ from the authors' code hide PS-SC's gain over InfoGAN?

    python benchmarks/paper/differences.py studies/ablation-cpu.toml

Run ablation.py first: this takes its networks and its best λ. Sixteen mixtures of the authors'
choices and ours are each trained for 30 kimg, as InfoGAN and as PS-SC. They form a fractional
factorial design, in which every choice is on in half of the runs, independently of the others.
"""

import json
import tomllib
from itertools import product
from pathlib import Path

import numpy as np
import tomli_w
from ablation import SCORES, WEIGHT, best_weights, interval_text
from authors import AuthorsInfoGan, AuthorsPsSc
from criteria import markdown
from scipy import stats
from study import conditions, parser, run_sweep, write_block

import wherewhat
from wherewhat.files import write_atomic

METHODS = {"InfoGAN": AuthorsInfoGan, "PS-SC": AuthorsPsSc}
FIRST_SEED, KIMG = 201, 30


def for_both(settings: dict) -> dict[str, dict]:
    return dict.fromkeys(METHODS, settings)


CHOICES = {
    "a modulated convolution in place of AdaIN": for_both({"authors.modulated": True}),
    "minibatch deviation in Q": for_both({"authors.deviation": True}),
    "no EMA of Q": for_both({"training.average_kimg": 0}),
    "new fakes for D's step": for_both({"runtime.reuse_fakes": False}),
    "a uniform prior": for_both({"generator.prior": "uniform"}),
    "InfoGAN's unsquared norm, and a deviation of 6 for δ": {
        "InfoGAN": {"authors.unsquared": True},
        "PS-SC": {"loss.p_var": 36.0},
    },
    "k in a cycle": {"InfoGAN": {}, "PS-SC": {"loss.choose_k": "cycle"}},
}


def design() -> np.ndarray:
    """16×7 of ±1, of resolution IV: no choice's effect mixes with the interplay of two others."""
    a, b, c, d = np.array(list(product((1, -1), repeat=4))).T
    return np.stack([a, b, c, d, a * b * c, b * c * d, a * c * d], axis=1)


def write_mixture(search: dict, weights: dict[str, float], row: int, path: Path) -> None:
    sweep = {key: value for key, value in search.items() if key != "grid"}
    sweep |= {"seeds": [FIRST_SEED + row], "variants": []}
    sweep["set"] = search["set"] | {"training": search["set"]["training"] | {"kimg": KIMG}}
    sweep["evaluate"] = {"metrics": list(SCORES), "distance": "pixel"}
    for variant in search["variants"]:
        if (name := variant["name"]) in METHODS:
            settings = variant.get("set", {}) | {WEIGHT: weights[name]}
            for choice, level in zip(CHOICES.values(), design()[row], strict=True):
                settings |= choice[name] if level > 0 else {}
            sweep["variants"].append({"name": name, "method": METHODS[name].name, "set": settings})
    write_atomic(path, tomli_w.dumps(sweep))


def effects(scores: np.ndarray) -> list[tuple[float, float, float]]:
    """The mean of 16 scores, then each choice's effect, with 95% intervals by least squares."""
    columns = np.c_[np.ones(len(scores)), design() / 2]
    fitted, (squares,), *_ = np.linalg.lstsq(columns, scores)
    freedom = len(scores) - columns.shape[1]
    errors = np.sqrt(squares / freedom / np.square(columns).sum(0))
    margins = stats.t.ppf(0.975, freedom) * errors
    return list(zip(fitted, fitted - margins, fitted + margins, strict=True))


def results(mixtures: list[list[dict]]) -> str:
    """A run that diverged scores 0."""
    header, columns = ["the authors' choice"], []
    for score, title in SCORES.items():
        found = [{run["variant"]: run["scores"].get(score, 0) for run in runs} for runs in mixtures]
        plain, full = (np.array([pair[name] for pair in found]) for name in METHODS)
        header += [f"{title} of PS-SC", "less InfoGAN's"]
        columns += [map(interval_text, effects(scores)) for scores in (full, full - plain)]
    return markdown(header, list(zip(["(the mean of all runs)", *CHOICES], *columns, strict=True)))


def main() -> None:
    options = parser(__doc__).parse_args()
    out = options.out or Path("runs", options.file.stem)
    search = json.loads((out / "search" / "results.json").read_bytes())
    file, weights = tomllib.loads(options.file.read_text("utf-8")), best_weights(search["runs"])
    for method in METHODS.values():
        wherewhat.register_method(method)
    mixtures = []
    for row in range(len(design())):
        write_mixture(file, weights, row, path := out / f"mixture-{row}.toml")
        table = run_sweep(path, path.with_suffix(""), search["data"], options.workers)
        mixtures.append(table["runs"])
    table["runs"] = [run for runs in mixtures for run in runs]
    paragraphs = conditions(table, options.hardware), results(mixtures)
    write_block(options.page, f"{options.file.stem}-differences", table, *paragraphs)


if __name__ == "__main__":
    main()
