"""`dci_fast` against `dci`, on the same codes of a trained model.

python benchmarks/scores/dci.py RUN DATA
"""

import argparse

import numpy as np
import sklearn.ensemble  # noqa: F401  (so that neither side is charged for the import)

import wherewhat


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("data")
    parser.add_argument("--rows", type=int, default=15_000)
    arguments = parser.parse_args()

    model = wherewhat.load(arguments.run)
    data = wherewhat.open_dataset(arguments.data, model.resolution)
    data = data.subset(np.random.default_rng(0).permutation(len(data))[: arguments.rows])
    result = wherewhat.score_codes(wherewhat.encode(model, data), data.factors, "dci_fast,dci")
    for name, metric in result.metrics.items():
        print(f"{name}: {metric.seconds:.1f} s,", *(f"{v:.3f}" for v in metric.scores.values()))
    fast, exact = result.metrics.values()
    print(f"{exact.seconds / fast.seconds:.1f}× (target 10×)")


if __name__ == "__main__":
    main()
