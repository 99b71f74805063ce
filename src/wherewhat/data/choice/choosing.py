"""From a source's names and the DATA options to the pictures that are taken, with their labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wherewhat.data.choice.conditions import tests
from wherewhat.data.choice.labelling import Labelling
from wherewhat.data.choice.patterns import glob_test
from wherewhat.data.labels import Labels, find_label
from wherewhat.data.options import Options
from wherewhat.data.readers.base import some
from wherewhat.data.readers.listing import Listing
from wherewhat.data.store import Matching
from wherewhat.data.tables import Table
from wherewhat.errors import DataError


@dataclass
class Choice:
    """The `rows` that are taken. `names` and `labels` have an entry for each of those."""

    rows: np.ndarray
    names: list[str] | None
    labels: Labels | None
    findings: Matching


def choose(
    source: str,
    names: Sequence[str] | None,
    count: int,
    options: Options,
    *,
    own: Labels | None = None,
    listing: Listing | None = None,
    table: Table | None = None,
    subject: str = "picture",
) -> Choice:
    """Apply the globs, attach the labels to what is left, and then apply --where and --factors.

    `own` labels come with the source. A `listing` has the label files that lie among the pictures.
    `table` is given for rows of codes, and holds their factors.
    """
    findings = Matching()
    rows = _by_globs(source, names, count, options, findings, subject)
    taken = None if names is None else [names[row] for row in rows]
    labelling = Labelling(source, taken, len(rows), options, findings)
    labels = labelling.attach(own and own.take(rows), listing and listing.only(rows), table)
    taken = labelling.names

    kept = np.ones(len(rows), bool)
    for condition, meets in tests(options.where, labels):
        reason = f"not --where {condition}"
        if (failing := np.flatnonzero(kept & ~meets)).size:
            findings.left_out[reason] = [taken[at] if taken else f"row {at}" for at in failing]
        kept &= meets
    if not kept.any():
        raise DataError(f"No {subject} of {source} meets --where {' and '.join(options.where)}.")
    if options.factors:
        columns = dict.fromkeys(find_label(labels, name) for name in options.factors)
        labels = labels and labels.only(list(columns))
    if labels and len(chosen := np.flatnonzero(kept)) < count:
        labels = labels.take(chosen).in_use()
    taken = taken and [name for name, is_kept in zip(taken, kept, strict=True) if is_kept]
    return Choice(rows[kept], taken, labels, findings)


def _by_globs(
    source: str,
    names: Sequence[str] | None,
    count: int,
    options: Options,
    findings: Matching,
    subject: str,
) -> np.ndarray:
    if not (options.include or options.exclude):
        return np.arange(count)
    if names is None:
        raise DataError(
            f"The {subject}s of {source} have no file names for --include or --exclude to match. "
            "Choose them by label, with --where."
        )

    def fitting(flag: str, glob: str) -> np.ndarray:
        fits = np.fromiter(map(glob_test(glob), names), bool, count)
        if not fits.any():
            findings.cautions.append(f"--{flag} {glob!r} matches no file, such as {names[0]!r}.")
        return fits

    reasons = np.full(count, "", object)
    for glob in reversed(options.exclude):
        reasons[fitting("exclude", glob)] = f"matches --exclude {glob}"
    if options.include:
        included = np.any([fitting("include", glob) for glob in options.include], axis=0)
        reasons[~included] = f"matches no --include {' or '.join(options.include)}"
    for row in np.flatnonzero(reasons).tolist():
        findings.left_out.setdefault(reasons[row], []).append(names[row])
    if reasons.all():
        raise DataError(
            f"No {subject} of {source} is left: {some(names[:1])!r}, for one, {reasons[0]}. "
            "A glob is matched against the path inside DATA; put it in quotes."
        )
    return np.flatnonzero(reasons == "")
