"""Which pictures of a source are taken: --include, --exclude and --where."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import compress
from unicodedata import normalize

import numpy as np

from wherewhat.data.findings import Matching, first_few
from wherewhat.data.labelling.paths import glob_test
from wherewhat.data.labelling.sources import Labelling
from wherewhat.data.labels import Labels, as_numbers, find_label
from wherewhat.data.options import Options
from wherewhat.data.readers.base import Sidecars
from wherewhat.data.readers.listing import Listing
from wherewhat.data.tables.table import Table
from wherewhat.errors import DataError, SettingsError, printable

_CONDITION = re.compile(r"(.+?)(==|!=|<=|>=|=|<|>)(.+)", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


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
    sidecars: Sidecars | None = None,
    table: Table | None = None,
    subject: str = "picture",
    ordered: bool = False,
) -> Choice:
    """Apply the globs, attach the labels to what is left, and then apply --where and --factors.

    `own` labels come with the source. A `listing` has the label files that lie among the pictures,
    and `sidecars` those next to their file. `table` is given for rows of codes, and holds their
    factors. The pictures are `ordered` if a table without a key may list them in their order, as
    with the pages of a stack.
    """
    findings = Matching()
    rows = _by_globs(source, names, count, options, findings, subject)
    taken = None if names is None else [names[row] for row in rows]
    listing = listing and listing.only(rows)
    labelling = Labelling(source, taken, len(rows), options, findings, listing, ordered)
    labels = labelling.attach(own and own.take(rows), sidecars, table)
    taken = labelling.names

    kept = np.ones(len(rows), bool)
    for condition, meets in _conditions(options.where, labels):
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
    taken = taken and list(compress(taken, kept))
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
            f"No {subject} of {source} is left: {printable(names[0])!r}, for one, {reasons[0]}. "
            "A glob is matched against the path inside DATA; put it in quotes."
        )
    return np.flatnonzero(reasons == "")


def _conditions(
    conditions: Sequence[str], labels: Labels | None
) -> Iterator[tuple[str, np.ndarray]]:
    """Each condition, and the rows that meet it. Several = on one label are alternatives."""
    groups: dict[int | str, dict[str, np.ndarray]] = defaultdict(dict)
    for condition in conditions:
        if not (parts := _CONDITION.fullmatch(condition)):
            raise SettingsError(
                f"--where takes COLUMN=VALUE, as in kind=Boot or age>=30, not {condition!r}."
            )
        name, sign, value = map(str.strip, parts.groups())
        column = find_label(labels, name)
        assert labels is not None
        fitting = _matching_classes(labels.values[column], sign, value, condition)
        group = groups[column if sign in ("=", "==") else condition]
        group[condition] = np.isin(labels.classes[:, column], np.flatnonzero(fitting))
    for group in groups.values():
        yield " or ".join(group), reduce(operator.or_, group.values())


def _matching_classes(values: list[str], sign: str, value: str, condition: str) -> np.ndarray:
    numbers = as_numbers(values)
    if sign in _ORDERS:
        if numbers is None or (bound := as_numbers([value])) is None:
            raise SettingsError(f"--where {condition} compares text by size. Use = or !=.")
        return _ORDERS[sign](numbers, bound)

    def equal(text: str) -> np.ndarray:
        if numbers is not None and (number := as_numbers([text])) is not None:
            return numbers == number
        text = normalize("NFKC", text.strip().strip("'\"")).casefold()
        return np.array([normalize("NFKC", known).casefold() == text for known in values], bool)

    wanted = [value] if equal(value).any() else value.split(",")
    for text in wanted:
        if not equal(text).any():
            raise DataError(
                f"--where {condition}: no picture has the value {text!r}. "
                f"That label's values are {first_few(values, 12) or 'all missing'}."
            )
    return np.any([equal(text) for text in wanted], axis=0) ^ (sign == "!=")
