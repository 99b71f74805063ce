"""Gathering pictures' labels: from the source itself, from their paths, and from tables."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, filterfalse

import numpy as np

from wherewhat.data.findings import Join, Matching, first_few
from wherewhat.data.labelling.columns import (
    Kind,
    column_text,
    has_column,
    key_columns,
    table_labels,
)
from wherewhat.data.labelling.join import DISPUTED, NO_ROW, KeyIndex, NoMatchError, Pairing, join
from wherewhat.data.labelling.paths import path_fields
from wherewhat.data.labels import Labels, side_by_side, stacked
from wherewhat.data.options import Options
from wherewhat.data.readers.base import Sidecars
from wherewhat.data.readers.listing import OWN_TEXT_LABELS, Entry, Listing
from wherewhat.data.tables.formats import parse_table, read_table
from wherewhat.data.tables.records import NoTableError
from wherewhat.data.tables.table import Table
from wherewhat.errors import DataError, SettingsError

_ID = "id"


@dataclass
class Labelling:
    """Labels for `count` pictures. What did not match goes into `findings`.

    `names` change if a table shows that a zip spells them in another code page.
    """

    source: str
    names: list[str] | None
    count: int
    options: Options
    findings: Matching
    listing: Listing | None
    ordered: bool

    def __post_init__(self) -> None:
        self._ids: list[str] | None = None
        self._left_out = [name for names in self.findings.left_out.values() for name in names]
        self._has_row = np.zeros(self.count, bool)

    def attach(
        self, own: Labels | None, sidecars: Sidecars | None, of_codes: Table | None
    ) -> Labels | None:
        key, findings = self.options.key, self.findings
        known = side_by_side([own, self._from_paths()])
        if key and known and key in known.names:  # a table about persons, say
            self._ids = known.texts(known.names.index(key)).tolist()
        parts: Iterable[Labels | None] = []
        if of_codes:
            parts = [self._join(of_codes, key, of_codes=True)]
        elif self.options.labels:
            parts = self._from_given_files()
        elif self.listing and (files := self.listing.label_files()):
            parts = self._from_listed_files(files)
        elif sidecars and not own:
            parts = self._from_sidecars(sidecars)
        labels = side_by_side([known, *parts])
        if key and not findings.joins:
            raise SettingsError(
                "--key names a column of a table of labels. Give one with --labels."
            )
        if findings.joins and self.names:
            findings.pictures_without_row = list(compress(self.names, ~self._has_row))
        return labels

    def _from_given_files(self) -> Iterator[Labels | None]:
        """--key is for those of the tables that have such a column."""
        key, tables = self.options.key, list(map(read_table, self.options.labels))
        keyed = [key is not None and has_column(table, key) for table in tables]
        for table, has_key in zip(tables, keyed, strict=True):
            yield self._join(table, key if has_key or not any(keyed) else None)

    def _from_paths(self) -> Labels | None:
        if not (pattern := self.options.labels_from_path):
            return None
        if self.names is None:
            raise DataError(f"There are no file names in {self.source} for --labels-from-path.")
        table, unfit = path_fields(pattern, self.names)
        if unfit:
            self.findings.cautions.append(
                f"{len(unfit):,} path(s) do not fit {pattern!r}, and get no label from it: "
                f"{first_few(unfit)}. --exclude leaves files out."
            )
        titles = {table.title(k): k for k in range(table.width)}
        if _ID in titles:
            self._ids = table.column(titles[_ID])
        wanted = [title for title in titles if title != _ID or _ID in self.options.labels_named]
        for title in wanted:
            if stray := table.stray_text(titles[title]):
                self.findings.cautions.append(f"{{{title}}} is read as text: it holds {stray}.")
        return side_by_side(table.label(titles[title], title) for title in wanted)

    def _from_sidecars(self, sidecars: Sidecars) -> Iterator[Labels | None]:
        """They are outside the source, so one that does not fit is no reason to stop."""
        for entry in sidecars.tables:
            try:
                if sidecars.is_shared:
                    raise DataError(
                        "It could be about other pictures in its folder. "
                        "If it is about these, give it with --labels."
                    )
                yield self._join(read_table(entry.name), self.options.key)
            except DataError as error:
                self.findings.cautions.append(f"{entry.name} is left out. {error}")

    def _from_listed_files(self, files: list[Entry]) -> Iterator[Labels | None]:
        """A label file covers the folder that it lies in. Those of one name make up one table."""
        by_name: dict[str, list[Labels | None]] = {}
        for entry in files:
            folder = entry.name[: entry.name.rfind("/") + 1]
            if not self._inside(folder) and any(n.startswith(folder) for n in self._left_out):
                continue
            try:
                with entry.open() as file:
                    table = parse_table(file, f"{self.source}/{entry.name}", entry.size)
                labels = self._join(table, self.options.key, folder)
                by_name.setdefault(entry.base_name.partition(".")[0], []).append(labels)
            except DataError as error:
                if entry.base_name == "dataset.json":
                    if not isinstance(error, NoTableError | NoMatchError):
                        raise
                elif entry.base_name.startswith(OWN_TEXT_LABELS) or self.options.labels_named:
                    raise
                else:  # it may be some other program's
                    self.findings.cautions.append(f"{entry.name} is left out. {error}")
        return map(stacked, by_name.values())

    def _inside(self, folder: str) -> list[int]:
        return [at for at, name in enumerate(self.names or ()) if name.startswith(folder)]

    def _join(
        self, table: Table, key: str | None, folder: str = "", of_codes: bool = False
    ) -> Labels | None:
        """The table's labels. It covers the pictures in `folder`, or all if that holds none."""
        pictures = np.array(self._inside(folder) or range(self.count))
        others = self.listing.other_spellings() if self.listing else []
        ways = [way for way in (self._ids, self.names, *others) if way]
        spellings = [[way[at].removeprefix(folder) for at in pictures] for way in ways]
        subject = "rows of codes" if of_codes else "pictures"
        ordered = of_codes or self.ordered
        pairing = join(table, spellings, len(pictures), key=key, subject=subject, ordered=ordered)
        if ways and (used := ways[pairing.spelling]) in others:
            self.names = used
        self._note(table, pairing, pictures, subject)
        if ways and used is self._ids and key is None:
            self._note_shared_ids(spellings[0])
        rows = np.full(self.count, NO_ROW)
        rows[pictures] = pairing.rows
        warnings, asked = self.findings.cautions, self.options.labels_named
        labels = table_labels(table, rows, pairing.column, warnings, asked, of_codes)
        if labels is None:
            warnings.append(f"{table.name} has no column of labels beside its key.")
        return labels

    def _note(self, table: Table, pairing: Pairing, pictures: np.ndarray, subject: str) -> None:
        findings, column = self.findings, pairing.column
        self._has_row[pictures[pairing.rows != NO_ROW]] = True
        if table.ragged:
            findings.cautions.append(f"Some rows are left out. {table.ragged}")
        by = "their order" if column is None else column_text(table, column)
        findings.joins.append(
            Join(
                table=table.name, key=by, matched=pairing.paired, of=len(pictures), rows=len(table)
            )
        )
        if column is None:
            if self.names or max(key_columns(table).values(), default=0) >= Kind.IDS:
                findings.cautions.append(
                    f"Only one side has keys, so the {subject} and {table.name} are paired in "
                    "order. That is right only if both were written in the same order."
                )
            return
        if len(pairing.spare_rows):
            spare = table.columns[column].cast("string").take(pairing.spare_rows).to_pylist()
            if self._left_out:
                spare = filterfalse(KeyIndex(self._left_out).find, spare)
            findings.rows_without_picture += [cell or "(no name)" for cell in spare]
        if pairing.dispute and self.names:
            first, second = table.lines[pairing.dispute]
            disputed = first_few([self.names[at] for at in pictures[pairing.rows == DISPUTED]])
            findings.cautions.append(
                f"Rows of {table.name} disagree about {disputed} ({table.unit}s "
                f"{first} and {second}); these stay without labels."
            )

    def _note_shared_ids(self, ids: Sequence[str]) -> None:
        commonest, count = Counter(filter(None, ids)).most_common(1)[0]
        if count > 1:
            self.findings.notes.append(
                f"Pictures that share an {{id}} get the same row: {count} have {commonest!r}."
            )
