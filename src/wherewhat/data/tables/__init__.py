"""Tables of labels or codes, in the formats that people keep them in."""

from wherewhat.data.tables.formats import parse_table, read_table
from wherewhat.data.tables.table import Table

__all__ = ["Table", "parse_table", "read_table"]
