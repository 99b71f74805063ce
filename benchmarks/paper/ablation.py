"""Do the PS loss and the SC layers beat InfoGAN? Writes the answer into docs/paper.md.

    python benchmarks/paper/ablation.py studies/ablation-cpu.toml --data dsprites_46k.npz

The study's file searches λ equally for the four variants. Each is then trained with its best λ on
new seeds, which alone enter the result. All the runs also serve to compare TPL with the supervised
scores. Repeat the command to go on after a stop.
"""

import tomllib
from collections import defaultdict
from pathlib import Path

import numpy as np
import tomli_w
import torch
from criteria import markdown
from scipy import stats
from study import conditions, parser, run_sweep, tpl_against_scores, write_block

import wherewhat
from wherewhat.files import write_atomic
from wherewhat.methods.gan.objective import perceptual_simplicity_loss

SCORES = {"mig": "MIG", "factor_vae": "FactorVAE score"}
WEIGHT = "loss.code_weight"
CONTRASTS = {
    "PS-SC less InfoGAN": {"PS-SC": 1, "InfoGAN": -1},
    "the effect of PS": {"PS": 0.5, "PS-SC": 0.5, "InfoGAN": -0.5, "SC+InfoGAN": -0.5},
    "the effect of SC": {"SC+InfoGAN": 0.5, "PS-SC": 0.5, "InfoGAN": -0.5, "PS": -0.5},
}


def best_weights(runs: list[dict]) -> dict[str, float]:
    """Each variant's λ with the highest sum of both scores. A run that diverged scores 0."""
    totals = defaultdict(lambda: defaultdict(float))
    for run in runs:
        total = sum(run["scores"].get(name, 0) for name in SCORES)
        totals[run["variant"]][run["settings"][WEIGHT]] += total
    return {variant: max(found, key=found.get) for variant, found in totals.items()}


def write_test_sweep(search: Path, weights: dict[str, float], seeds: int, path: Path) -> None:
    sweep = tomllib.loads(search.read_text(encoding="utf-8"))
    del sweep["grid"]
    first = max(sweep["seeds"]) + 1
    sweep["seeds"] = list(range(first, first + seeds))
    for variant in sweep["variants"]:
        variant.setdefault("set", {})["loss"] = {"code_weight": weights[variant["name"]]}
    write_atomic(path, tomli_w.dumps(sweep))


def interval(groups: dict[str, list[float]], weights: dict[str, float]) -> tuple[float, ...]:
    """A weighted sum of the groups' means, and the ends of its 95% Welch interval."""
    samples = [np.multiply(groups[name], weight) for name, weight in weights.items()]
    mean = sum(sample.mean() for sample in samples)
    counts = np.array([len(sample) for sample in samples])
    variances = np.array([sample.var(ddof=1) for sample in samples]) / counts
    if not variances.any():
        return mean, mean, mean
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    return mean, *stats.t.interval(0.95, freedom, mean, variances.sum() ** 0.5)


def interval_text(numbers: tuple[float, ...]) -> str:
    return "{:.3f} [{:.3f}, {:.3f}]".format(*numbers).replace("-", "−")


def results(runs: list[dict], weights: dict[str, float]) -> str:
    """A run that diverged scores 0 here too: leaving it out would flatter its variant."""
    scores = {name: defaultdict(list) for name in SCORES}
    for run in runs:
        for name, groups in scores.items():
            groups[run["variant"]].append(run["scores"].get(name, 0))
    rows = {f"{name}, λ = {weight:g}": {name: 1} for name, weight in weights.items()} | CONTRASTS
    table = [
        [label, *(interval_text(interval(groups, terms)) for groups in scores.values())]
        for label, terms in rows.items()
    ]
    return markdown(["mean, with its 95% interval", *SCORES.values()], table)


def omitted_share(run: dict, count: int = 512) -> float:
    """How much less the PS loss is than InfoGAN's on the same pairs, as a share of InfoGAN's."""
    model, generator = wherewhat.load(run["model"]), torch.Generator().manual_seed(0)
    codes = torch.randn(count, model.latent_dim, generator=generator)
    k = torch.randint(model.latent_dim, (count,), generator=generator)
    perturbed = codes.clone()
    perturbed[torch.arange(count), k] += torch.randn(count, generator=generator)
    read = [model.encode(model.generate(each)).cpu() for each in (codes, perturbed)]
    infogan = (torch.cat(read) - torch.cat([codes, perturbed])).square().sum(1).mean()
    return float(1 - perceptual_simplicity_loss(codes, perturbed, k, *read).mean() / infogan)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=12, help="new seeds for each variant")
    options = arguments.parse_args()
    if options.seeds < 2:
        arguments.error("an interval needs at least 2 seeds")
    out = options.out or Path("runs", options.file.stem)
    search = run_sweep(options.file, out / "search", options.data, options.workers)
    weights = best_weights(search["runs"])
    write_test_sweep(options.file, weights, options.seeds, out / "test.toml")
    test = run_sweep(out / "test.toml", out / "test", search["data"], options.workers)
    both, name = test | {"runs": search["runs"] + test["runs"]}, options.file.stem
    done = [run for run in both["runs"] if run["status"] == "done"]
    shares = [omitted_share(run) for run in done]
    omitted = (
        f"In these models the PS loss is a median of {np.median(shares):.1%} below InfoGAN's loss "
        f"on the same pairs, and at most {max(shares):.1%}."
    )
    paragraphs = conditions(both, options.hardware), results(test["runs"], weights), omitted
    write_block(options.page, name, both, *paragraphs)
    tpl = tpl_against_scores(f"{name}-tpl", done, options.page)
    write_block(options.page, f"{name}-tpl", both, tpl)


if __name__ == "__main__":
    main()
