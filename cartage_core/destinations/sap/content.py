"""What a document says before any formatting. The ledger stores hashes of this, so its form never changes."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from cartage_core.contracts.values import is_filled
from cartage_core.destinations.sap.mapping import CompiledMapping
from cartage_core.destinations.sap.templates import Table
from cartage_core.records import Record

Node = tuple[list[str], list[list[Any]]]
"""A record's mapped values, and for each of its children the sorted nodes of that one's rows."""


class Content:
    """The mapped values of a document's records. Their order is no part of it, nor is what is empty or not mapped."""

    def __init__(self, mapping: CompiledMapping) -> None:
        children = mapping.children
        self._is_nested = bool(children)
        self._constants = {path.written: value for path, value in mapping.targets.written_constants.items()}
        self._columns: dict[Table, list[tuple[str, str]]] = {table: [] for table in (None, *children.parents)}
        for column, path in sorted(mapping.columns, key=lambda one: one[1].written):
            table, key = children.split(column)
            self._columns[table].append((path.written, key))
        used = {above for table, columns in self._columns.items() if columns for above in children.path(table)}
        self._below = {table: sorted(used.intersection(children.of(table))) for table in self._columns}

    def of(self, records: list[Record]) -> list[Any]:
        if self._is_nested:
            return [self._constants, *self._as_columns(None, sorted(self._node(one, None) for one in records))]
        columns = self._columns[None]
        rows = [
            {path: _raw(record[key]) for path, key in columns if is_filled(record.get(key))} | self._constants
            for record in records
        ]
        return sorted(rows, key=lambda row: sorted(row.items())) if len(rows) > 1 else rows

    def _node(self, record: Record, table: Table) -> Node:
        values = []
        for _, key in self._columns[table]:
            value = record.get(key)
            values.append(
                (value if value.strip() else "") if type(value) is str else "" if value is None else _raw(value)
            )
        below = []
        for child in self._below[table]:
            below.append(sorted([self._node(row, child) for row in record.get(child, ())]))
        return values, below

    def _as_columns(self, table: Table, nodes: list[Node]) -> list[list[str]]:
        """Each target with its values, and each child with how many rows each parent has. That is quick to hash."""
        cells = zip(*(values for values, _ in nodes), strict=True)
        columns = [
            [path, *values] for (path, _), values in zip(self._columns[table], cells, strict=True) if any(values)
        ]
        for at, child in enumerate(self._below[table]):
            if rows := [row for _, below in nodes for row in below[at]]:
                columns += [
                    [child, "x".join(str(len(below[at])) for _, below in nodes)],
                    *self._as_columns(child, rows),
                ]
        return columns


def _raw(value: Any) -> str:
    """A decimal's trailing zeros depend on the other values in its column, so they are no part of the record."""
    text = f"{value:f}" if isinstance(value, Decimal) else str(value)
    return text.rstrip("0").rstrip(".") if isinstance(value, Decimal) and "." in text else text
