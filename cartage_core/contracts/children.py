"""The shape of a document that is made from several tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from cartage_core.records import Record


@dataclass(frozen=True)
class Children:
    """The child tables of a source, each with its parent. None stands for the root table.

    A destination that `nests` gets each document as one record. Under the name of each of its children a record has
    a list of records, which have their own `_source` and their own children:

        {"order": "1", "_source": "orders.csv:2", "items": [{"item": "10", "_source": "items.csv:7", "schedules": []}]}
    """

    parents: Mapping[str, str | None] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.parents)

    def of(self, table: str | None) -> list[str]:
        """The tables that hang directly from `table`."""
        return [child for child, parent in self.parents.items() if parent == table]

    def path(self, table: str | None) -> tuple[str, ...]:
        """The children on the way from the root down to `table`, which is the last."""
        return () if table is None else (*self.path(self.parents[table]), table)

    def split(self, name: str) -> tuple[str | None, str]:
        """`items.material` as its table and its field. Any other name, with a dot or without, is the root's."""
        table, dot, rest = name.partition(".")
        return (table, rest) if dot and table in self.parents else (None, name)

    def walk(self, record: Record, table: str | None = None) -> Iterator[tuple[str | None, Record]]:
        """The record and all that hang from it, each with its table, parents first."""
        yield table, record
        for child in self.of(table):
            for row in record.get(child, ()):
                yield from self.walk(row, child)
