"""Train and score `standard`, its rivals, and `standard` less one addition, for docs/results.md.

python benchmarks/drawings/standard_variants.py builtin:rooms standard ps-sc --minutes 8 --seeds 4
python benchmarks/drawings/standard_variants.py builtin:rooms standard no-paint --kimg 60 --short

Finished runs are kept, and a longer command continues them.
"""

import argparse
import json
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

from standard_quality import measure

import wherewhat

# The networks and rates of studies/selection-cpu.toml, which were tuned for minutes on a CPU.
_SMALL_VAE = {
    "vae.widths": [16, 32, 32],
    "vae.hidden": 128,
    "vae.pixel_weight": 2,
    "vae.learning_rate": 0.002,
}
SETTINGS = {
    "standard": {},
    "ps-sc": {"method": "ps-sc", "generator.place": False},
    "infogan": {"method": "infogan", "generator.place": False, "generator.code_layer": "adain"},
    "beta-vae": {"method": "beta-vae", "vae.strength": 16} | _SMALL_VAE,
    "beta-tcvae": {"method": "beta-tcvae", "vae.strength": 6} | _SMALL_VAE,
    "one-start": {"dials.starts": 1},
    "no-paint": {"generator.paint": False},
    "no-turn": {"generator.turn": False},
    "no-place": {"generator.place": False},
    "all-open": {"dials.opening_kimg": 0},
    "no-sharpening": {"dials.sharpening": 0},
    "no-augmentation": {"loss.augment_below": 0},
}
# These have no setting, so a function of the method is replaced.
REPLACED = {
    "no-muon": ("is_matrix", lambda weight: False),
    "plain-error": ("visible_error", lambda drawn, real: (drawn - real).square().mean()),
}
FULL = {"dials.starts": 6}
SHORT = {"dials.starts": 1, "dials.sharpening_wait_kimg": 12}


def train(variant, data, run, options, seed):
    settings = (SHORT if options.short else FULL) | SETTINGS.get(variant, {})
    change = nullcontext()
    if variant in REPLACED:
        name, function = REPLACED[variant]
        change = mock.patch(f"wherewhat.methods.dials.objective.{name}", function)
    with change:
        wherewhat.train(
            data,
            run,
            "standard",
            minutes=options.minutes,
            kimg=options.kimg,
            seed=seed,
            holdout=options.holdout,
            set=settings | {"output.report": False},
            resume=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("variants", nargs="+", choices=[*SETTINGS, *REPLACED])
    parser.add_argument("--out", type=Path, default=Path("runs/variants"))
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--kimg", type=float)
    parser.add_argument("--seeds", type=int, nargs="+", default=[4, 5, 6])
    parser.add_argument("--holdout", type=float, help="the share kept out of training")
    parser.add_argument("--short", action="store_true", help="one start, and D from 60 kimg")
    options = parser.parse_args()
    data = wherewhat.open_dataset(options.data, 32)
    for seed in options.seeds:
        for variant in options.variants:
            run = options.out / f"{variant}-{seed}"
            train(variant, data, run, options, seed)
            print(json.dumps(measure(str(run), data)), flush=True)


if __name__ == "__main__":
    main()
