"""Separated attribute predictability (Kumar et al. 2018), by disentanglement_lib's protocol."""

import numpy as np

from wherewhat.metrics.base import Job, Measurement, Metric
from wherewhat.metrics.classifiers import Split, split_settings, stopping_early_is_fine
from wherewhat.progress import progress_bar


def _measure(job: Job) -> Measurement:
    """mean_k (best − second best test accuracy of a linear SVM that sees a single code).

    For a continuous factor, the R² of a line takes the place of the accuracy.
    """
    from sklearn.linear_model import LinearRegression
    from sklearn.svm import LinearSVC

    labelled, rows = job.labelled, job.sizes.classifier_rows
    accuracies, gaps = [], []
    with stopping_early_is_fine(), progress_bar("sap", len(labelled.names)) as bar:
        for factor in range(len(labelled.names)):
            split = Split.of(labelled, factor, rows)
            svm = LinearSVC(C=0.01, class_weight="balanced", dual=False)
            estimator = LinearRegression() if split.continuous else svm
            by_code = [
                split.score(estimator, [code]) if split.learnable else split.guessing
                for code in range(split.train_codes.shape[1])
            ]
            best, *others = sorted(by_code, reverse=True)
            # A lone code's runner-up is a guess.
            gaps.append(max(best - (others[0] if others else split.guessing), 0.0))
            accuracies.append(by_code)
            bar.advance()
    details = {"per_factor": gaps, "accuracy": np.transpose(accuracies).tolist()}
    return Measurement({"sap": float(np.mean(gaps))}, split_settings(labelled, rows), details)


SAP = Metric("sap", ("encoder", "labels"), _measure)
