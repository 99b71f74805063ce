"""Gathering pictures' labels: from the source itself, from their paths, and from tables."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from wherewhat.data.findings import Join, Matching, first_few
from wherewhat.data.labelling.columns import (
    Kind,
    column_text,
    has_column,
    key_columns,
    table_labels,
)
from wherewhat.data.labelling.join import KeyIndex, NoMatchError, Pairing, join
from wherewhat.data.labelling.paths import path_fields
from wherewhat.data.labels import Labels, side_by_side, stacked
from wherewhat.data.options import Options
from wherewhat.data.readers.base import Sidecars
from wherewhat.data.readers.listing import Entry, Listing
from wherewhat.data.tables import Table, parse_table, read_table
from wherewhat.data.tables.records import NoTableError
from wherewhat.errors import DataError, SettingsError

_ID = "id"


class Labelling:
    """Labels for `count` pictures. What did not match goes into `findings`."""

    def __init__(
        self,
        source: str,
        names: list[str] | None,
        count: int,
        options: Options,
        findings: Matching,
        ordered: bool = False,
    ) -> None:
        self.names, self._ordered = names, ordered
        self._source, self._count = source, count
        self._options, self._findings = options, findings
        self._asked = options.labels_named
        self._ids: list[str] | None = None
        self._left_out = [name for names in findings.left_out.values() for name in names]
        self._has_row = np.zeros(count, bool)

    def attach(
        self,
        own: Labels | None,
        listing: Listing | None,
        sidecars: Sidecars | None,
        of_codes: Table | None,
    ) -> Labels | None:
        options, everything = self._options, np.arange(self._count)
        known = side_by_side([own, self._from_paths()])
        if options.key and known and options.key in known.names:  # a table about persons, say
            column = known.names.index(options.key)
            self._ids = [[*known.values[column], ""][c] for c in known.classes[:, column]]
        given = [of_codes] if of_codes else list(map(read_table, options.labels))
        parts = [self._join(t, everything, listing, "", t is of_codes, given) for t in given]
        if not given and listing and listing.label_files():
            parts = list(self._from_listed_files(listing))
        elif not given and sidecars and not own:
            parts = list(self._from_sidecars(sidecars, listing))
        findings = self._findings
        if options.key and not findings.joins:
            raise SettingsError(
                "--key names a column of a table of labels. Give one with --labels."
            )
        if findings.joins and self.names:
            findings.pictures_without_row = [self.names[at] for at in everything[~self._has_row]]
        return side_by_side([known, *parts])

    def _from_paths(self) -> Labels | None:
        if not (pattern := self._options.labels_from_path):
            return None
        if self.names is None:
            raise DataError(f"There are no file names in {self._source} for --labels-from-path.")
        table, unfit = path_fields(pattern, self.names)
        if unfit:
            self._findings.cautions.append(
                f"{len(unfit):,} path(s) do not fit {pattern!r}, and get no label from it: "
                f"{first_few(unfit)}. --exclude leaves files out."
            )
        titles = {table.title(k): k for k in range(table.width)}
        if _ID in titles:
            self._ids = table.column(titles[_ID])
        wanted = [title for title in titles if title != _ID or _ID in self._asked]
        for title in wanted:
            if stray := table.stray_text(titles[title]):
                self._findings.cautions.append(f"{{{title}}} is read as text: it holds {stray}.")
        return side_by_side(table.label(titles[title], title) for title in wanted)

    def _from_sidecars(
        self, sidecars: Sidecars, listing: Listing | None
    ) -> Iterator[Labels | None]:
        """They are outside the source, so one that does not fit is no reason to stop."""
        for entry in sidecars.tables:
            if sidecars.is_shared:
                self._findings.cautions.append(
                    f"{entry.name} is left out, since it could be about other pictures in its "
                    "folder. If it is about these, give it with --labels."
                )
                continue
            try:
                table = read_table(entry.name)
                yield self._join(table, np.arange(self._count), listing, "", False, [table])
            except DataError as error:
                self._findings.cautions.append(f"{entry.name} is left out. {error}")

    def _from_listed_files(self, listing: Listing) -> Iterator[Labels | None]:
        """A label file covers the folder that it lies in. Those of one name make up one table."""
        names, by_name = self.names or [], dict[str, list[Labels | None]]()
        for entry in listing.label_files():
            folder = entry.name[: entry.name.rfind("/") + 1]
            covered = [at for at, name in enumerate(names) if name.startswith(folder)]
            if not covered and any(name.startswith(folder) for name in self._left_out):
                continue
            try:
                table = self._read(entry)
                pictures = np.array(covered or range(self._count))  # or it lies in a folder apart
                labels = self._join(table, pictures, listing, folder, False, [table])
                by_name.setdefault(entry.base_name.partition(".")[0], []).append(labels)
            except DataError as error:
                if entry.base_name == "dataset.json":
                    if not isinstance(error, NoTableError | NoMatchError):
                        raise
                elif entry.base_name.startswith(("labels.csv", "labels.tsv")) or self._asked:
                    raise
                else:  # it may be some other program's
                    self._findings.cautions.append(f"{entry.name} is left out. {error}")
        return map(stacked, by_name.values())

    def _read(self, entry: Entry) -> Table:
        with entry.open() as file:
            return parse_table(file, f"{self._source}/{entry.name}", entry.size)

    def _join(
        self,
        table: Table,
        pictures: np.ndarray,
        listing: Listing | None,
        folder: str,
        of_codes: bool,
        tables: Sequence[Table],
    ) -> Labels | None:
        """The table's labels for all pictures, of which it may cover only these."""
        others = listing.other_spellings() if listing else []
        ways = [way for way in (self._ids, self.names, *others) if way]
        spellings = [[way[at].removeprefix(folder) for at in pictures] for way in ways]
        key = self._options.key
        if key and not has_column(table, key) and any(has_column(t, key) for t in tables):
            key = None  # it is another table's
        subject = "rows of codes" if of_codes else "pictures"
        ordered = of_codes or self._ordered
        pairing = join(table, spellings, len(pictures), key=key, subject=subject, ordered=ordered)
        if ways and (used := ways[pairing.spelling]) in others:
            self.names = used
        self._note(table, pairing, pictures, subject)
        if ways and used is self._ids and key is None:
            self._note_shared_ids(spellings[0])
        rows = np.full(self._count, -1)
        rows[pictures] = pairing.rows
        warnings = self._findings.cautions
        labels = table_labels(table, rows, pairing.column, warnings, self._asked, of_codes)
        if labels is None:
            warnings.append(f"{table.name} has no column of labels beside its key.")
        return labels

    def _note(self, table: Table, pairing: Pairing, pictures: np.ndarray, subject: str) -> None:
        findings, column = self._findings, pairing.column
        self._has_row[pictures[pairing.rows >= 0]] = True
        self._has_row[pictures[list(pairing.disputed)]] = True
        if table.ragged:
            findings.cautions.append(f"Some rows are left out. {table.ragged}")
        by = "their order" if column is None else column_text(table, column)
        matched = int((pairing.rows >= 0).sum())
        findings.joins.append(
            Join(table=table.name, key=by, matched=matched, of=len(pictures), rows=len(table))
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
            left_out = KeyIndex(self._left_out)
            findings.rows_without_picture += [
                cell or "(no name)"
                for cell in spare
                if not (self._left_out and left_out.find(cell))
            ]
        if pairing.disputed and self.names:
            first, second = next(iter(pairing.disputed.values()))
            disputed = first_few([self.names[pictures[at]] for at in pairing.disputed])
            findings.cautions.append(
                f"Rows of {table.name} disagree about {disputed} ({table.unit}s "
                f"{table.lines[first]} and {table.lines[second]}); these stay without labels."
            )

    def _note_shared_ids(self, ids: Sequence[str]) -> None:
        commonest, count = Counter(filter(None, ids)).most_common(1)[0]
        if count > 1:
            self._findings.notes.append(
                f"Pictures that share an {{id}} get the same row: {count} have {commonest!r}."
            )
