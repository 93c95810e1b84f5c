"""A document as a tree of rows with checked values, built from its records."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from cartage_core.contracts.values import Misfit, is_filled
from cartage_core.destinations.odata.mapping import CompiledMapping, MappedField, Template
from cartage_core.destinations.posting.sessions import Unfit
from cartage_core.odata.metadata import Version
from cartage_core.odata.values import checked, to_json
from cartage_core.records import SOURCE, Record

Scope = dict[str | None, list[Record]]
"""The records that a row is filled from, by their table. Only `group_by` gives a table several."""

_QUOTED = 200
_PROBLEMS_TOLD = 10


@dataclass(eq=False, slots=True)
class Row:
    """The entity that is posted, or an entity or a structure within it."""

    template: Template
    scope: Scope
    values: dict[str, Any] = field(default_factory=dict)  # by property; an empty one is not sent
    origins: dict[str, Record] = field(default_factory=dict)  # the record that gave each value that is no constant
    inner: dict[str, list[Row]] = field(default_factory=dict)

    def source(self, name: str = "") -> str | None:
        """The `_source` of a value, or else of the row."""
        record = self.origins.get(name) or self.scope[self.template.table][0]
        return record.get(SOURCE)

    def walk(self) -> Iterator[Row]:
        yield self
        for rows in self.inner.values():
            for row in rows:
                yield from row.walk()

    def to_json(self, version: Version) -> dict[str, Any]:
        shape = self.template.shape
        body = {name: to_json(shape.properties[name], value, version) for name, value in self.values.items()}
        for name, rows in self.inner.items():
            inner = [row.to_json(version) for row in rows]
            body[name] = inner if shape.type.links[name].many else inner[0]
        return body


def build(mapping: CompiledMapping, records: list[Record]) -> Row:
    """Raises Unfit, with every value that does not fit, so that one round of fixing is enough."""
    builder = _Builder(mapping, records)
    row = builder.row(mapping.root, {None: records})
    builder.raise_problems()
    return row


def identifying_values(mapping: CompiledMapping, records: list[Record]) -> dict[str, Any]:
    """Those of `find_by`, and None for an empty one. It reads no other field. Raises Unfit."""
    builder, row = _Builder(mapping, records), Row(mapping.root, {None: records})
    for cell in mapping.identifying:
        builder.fill(row, cell)
    builder.raise_problems()
    return {prop.name: row.values.get(prop.name, mapping.root.constants.get(prop.name)) for prop in mapping.find_by}


class _Builder:
    """The rows of one document while they are filled, and the problems found so far."""

    def __init__(self, mapping: CompiledMapping, records: list[Record]) -> None:
        self._children, self._version = mapping.children, mapping.version
        self._names_rows = len(records) > 1 or bool(mapping.children)
        self._problems: dict[str, tuple[str, Record]] = {}

    def raise_problems(self) -> None:
        if told := list(self._problems.items())[:_PROBLEMS_TOLD]:
            details = [{"message": message, SOURCE: record.get(SOURCE)} for message, (_, record) in told]
            raise Unfit("; ".join(message for message, _ in told), told[0][1][0], details if self._names_rows else [])

    def row(self, template: Template, scope: Scope) -> Row:
        row = Row(template, scope)
        for cell in template.cells:
            self.fill(row, cell)
        row.values |= {name: value for name, value in template.constants.items() if value is not None}
        for one in template.inner:
            if rows := self._rows(one, template, scope):
                row.inner.setdefault(one.name, []).extend(rows)
        return row

    def fill(self, row: Row, cell: MappedField) -> None:
        """An empty cell says nothing, so a header that is written on the first row only is no disagreement."""
        name, records = cell.prop.name, row.scope.get(cell.table) or self._only_row(cell, row.scope)
        for record in records:
            try:
                value = checked(cell.prop, record.get(cell.name), self._version)
            except Misfit as limit:
                problem = f"{limit} ({cell.target})"
                self._note(f"{cell.column} {self._shown(cell, record)} {problem}", f"{cell.column} {problem}", record)
                continue
            if value is None:
                continue
            first = row.origins.setdefault(name, record)
            if row.values.setdefault(name, value) != value:
                cause = f"the rows of one document disagree on {cell.column} ({cell.target})"
                self._note(f"{cause}: {self._shown(cell, first)} and {self._shown(cell, record)}", cause, record)

    def _rows(self, template: Template, outer: Template, scope: Scope) -> list[Row]:
        """A child's row is always sent. Otherwise, one that would hold nothing but constants is left out."""
        if template.table != outer.table:
            rows = [self.row(template, one) for one in self._descend(template.table, scope)]
        else:
            is_split = template.is_repeated and template.has_cells
            scopes = [scope | {template.table: some} for some in self._split(template, scope)] if is_split else [scope]
            rows = [self.row(template, one) for one in scopes]
            is_structure = template.shape.link is not None and template.shape.link.is_complex
            if template.has_cells:
                rows = [row for row in rows if _has_data(row) or (is_structure and row.values)]
        if template.distinct:
            rows = list({repr(_essence(row)): row for row in rows}.values())
        return rows

    def _split(self, template: Template, scope: Scope) -> list[list[Record]]:
        """A record for each row. Only where rows have rows of their own do the records of one key make one row."""
        records, keys = scope[template.table], template.shape.own_keys
        cells = [cell for cell in template.cells if template.distinct or cell.prop.name in keys]
        if len(records) == 1 or not template.has_repeats or not cells:
            return [[record] for record in records]
        groups: dict[object, list[Record]] = {}
        for at, record in enumerate(records):
            key = tuple(self._comparable(cell, record) for cell in cells)
            groups.setdefault(key if any(part is not None for part in key) else at, []).append(record)
        return list(groups.values())

    def _comparable(self, cell: MappedField, record: Record) -> Any:
        try:
            return checked(cell.prop, record.get(cell.name), self._version)
        except Misfit:  # filling the row reports it
            return None

    def _descend(self, table: str | None, scope: Scope) -> list[Scope]:
        """A scope for each row of a child that hangs from the records of `scope`."""
        if table is None or table in scope:
            return [scope]
        parent = self._children.parents[table]
        return [
            outer | {parent: [record], table: [row]}
            for outer in self._descend(parent, scope)
            for record in outer[parent]
            for row in record.get(table, ())
        ]

    def _only_row(self, cell: MappedField, scope: Scope) -> list[Record]:
        records = [one[cell.table][0] for one in self._descend(cell.table, scope)]
        if len(records) > 1:
            cause = f"'{cell.table}' has several rows where only one can be sent"
            self._note(f"{cause}{self._place(records[1])}", cause, records[1])
        return records[:1]

    def _note(self, message: str, cause: str, record: Record) -> None:
        self._problems.setdefault(message, (cause, record))

    def _shown(self, cell: MappedField, record: Record) -> str:
        text = str(record.get(cell.name))
        return (f"'{text}'" if len(text) <= _QUOTED else f"of {len(text):,} characters") + self._place(record)

    def _place(self, record: Record) -> str:
        return f" at {record[SOURCE]}" if self._names_rows and is_filled(record.get(SOURCE)) else ""


def _has_data(row: Row) -> bool:
    return any(one.origins or one.template.table != row.template.table for one in row.walk())


def _essence(row: Row) -> object:
    return row.values, {name: list(map(_essence, rows)) for name, rows in row.inner.items()}
