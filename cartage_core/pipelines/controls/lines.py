"""A row together with the rows that it hangs from, so that a field can be taken from any of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cartage_core.contracts.children import Children
from cartage_core.records import Record
from cartage_core.tables.detect.title_rows import folded

if TYPE_CHECKING:
    from cartage_core.ledger.spool import Staged

ABSENT: Any = object()


@dataclass(slots=True)
class Line:
    """A record, or a rejected row as far as the steps had got."""

    record: Record
    table: str | None = None
    parent: Line | None = None
    is_rejected: bool = False
    source: str | None = None

    def upwards(self) -> Iterator[Line]:
        line: Line | None = self
        while line:
            yield line
            line = line.parent

    def get(self, name: str) -> Any:
        """`ABSENT` if the row has no such field. As in the steps, case and surrounding spaces do not count."""
        if name in self.record:
            return self.record[name]
        wanted = folded(name)
        return next((value for field, value in self.record.items() if folded(str(field)) == wanted), ABSENT)


def lines_of_rows(rows: Sequence[Staged]) -> list[Line]:
    """Of one staged document."""
    lines, nodes = [], dict[int, Line]()
    for row in rows:
        record = row.record or (row.reject and row.reject.record) or {}
        parent = nodes.get(row.place.parent) if row.place else None
        lines.append(line := Line(record, row.trace.table, parent, row.reject is not None, row.trace.source))
        if row.place and row.place.node:
            nodes[row.place.node] = line
    return lines


def lines_of_records(
    records: Sequence[Record], children: Children, table: str | None = None, parent: Line | None = None
) -> Iterator[Line]:
    """Of a document in the shape that a destination is given."""
    for record in records:
        yield (line := Line(record, table, parent))
        for child in children.of(table):
            yield from lines_of_records(record.get(child, ()), children, child, line)
