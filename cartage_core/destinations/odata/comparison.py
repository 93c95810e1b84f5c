"""A document as it would be sent, set against the entity that the system has."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from cartage_core.contracts.finding import Difference
from cartage_core.destinations.odata.mapping import CompiledMapping, Shape, Template
from cartage_core.destinations.odata.payload import Row, Scope
from cartage_core.odata.replies import Entity
from cartage_core.odata.values import are_equal, as_text, from_json, identity
from cartage_core.records import Record

Pairs = list[tuple[Row, Entity | None]]
_MOST_PAIRS = 10_000


class EntityComparison:
    """The comparison of documents with their entities. It leaves out what was not sent, as the system fills much."""

    def __init__(self, mapping: CompiledMapping) -> None:
        self._mapping = mapping

    def differences(self, row: Row, entity: Entity, place: str = "") -> Iterator[Difference]:
        shape = row.template.shape
        for name, sent in row.values.items():
            found = from_json(prop := shape.properties[name], entity.get(name))
            if not are_equal(prop, sent, found):
                yield Difference(place + name, as_text(sent), as_text(found), row.source(name))
        for name, inner in shape.inner.items():
            pairs, others = self._pairs(inner, row.inner.get(name, []), entity[name])
            many = shape.type.links[name].many
            for at, (one, counterpart) in enumerate(pairs):
                here = f"{place}{name}[{at}]" if many else place + name
                if counterpart is None:
                    yield Difference(here, _listed(one.values), None, one.source())
                else:
                    yield from self.differences(one, counterpart, f"{here}.")
            for other in others:
                names = dict.fromkeys([*inner.own_keys, *inner.properties])
                values = {name: from_json(inner.type.properties[name], other.get(name)) for name in names}
                yield Difference(f"{place}{name}[]", None, _listed(values), row.source())

    def write_back(self, row: Row, entity: Entity, records: list[Record]) -> None:
        """Make `records`, which the document was built from, say what the system has."""
        template = row.template
        for cell in (cell for cell in template.cells if cell.prop.name in row.origins):
            found = from_json(cell.prop, entity.get(cell.prop.name))
            if not are_equal(cell.prop, row.values[cell.prop.name], found):
                for record in row.scope.get(cell.table) or [row.origins[cell.prop.name]]:
                    record[cell.name] = found
        for name, inner in template.shape.inner.items():
            pairs, others = self._pairs(inner, row.inner.get(name, []), entity[name])
            for one, counterpart in pairs:
                if counterpart is None:
                    self._remove(one, template)
                else:
                    self.write_back(one, counterpart, records)
            for other in others if inner.repeats else ():
                self._add(inner, other, template, row.scope, records)

    def _pairs(self, shape: Shape, rows: list[Row], entities: list[Entity]) -> tuple[Pairs, list[Entity]]:
        """Each row with its entity, and the entities that should not be there. A system keeps no order of rows.

        A row goes by its key, if that was sent. Others go to an entity that agrees, or else to the most alike.
        """
        left, taken = dict(enumerate(entities)), dict[Row, Entity | None]()
        keys = [shape.type.properties[name] for name in shape.own_keys] if shape.link and shape.link.many else []
        by_key = {
            tuple(identity(key, from_json(key, one.get(key.name))) for key in keys): at for at, one in left.items()
        }
        for row in rows:
            if keys and all(key.name in row.values for key in keys):
                taken[row] = left.pop(by_key.get(tuple(identity(key, row.values[key.name]) for key in keys), -1), None)
        if len(rows) == len(left) == 1 and not taken:
            taken[rows[0]] = left.pop(0)
        # The fullest first, as a row with empty cells also agrees with the entity of a fuller one.
        for row in sorted((row for row in rows if row not in taken), key=lambda row: -len(row.values)):
            at = next((at for at, one in left.items() if not any(self.differences(row, one))), None)
            if at is not None:
                taken[row] = left.pop(at)
        for row, at in self._candidates([row for row in rows if row not in taken], left):
            if row not in taken and at in left:
                taken[row] = left.pop(at)
        others = [] if self._mapping.tolerates_more(shape) else list(left.values())
        return [(row, taken.get(row)) for row in rows], others

    def _candidates(self, rows: list[Row], entities: dict[int, Entity]) -> list[tuple[Row, int]]:
        """Pairs of rows that differ, the most alike first. Where there are very many, they go in their order."""
        if len(rows) * len(entities) > _MOST_PAIRS:
            return list(zip(rows, entities, strict=False))
        return sorted(product(rows, entities), key=lambda pair: len(list(self.differences(pair[0], entities[pair[1]]))))

    def _remove(self, row: Row, outer: Template) -> None:
        table = row.template.table
        if table is not None and table != outer.table:
            parent = row.scope[self._mapping.children.parents[table]][0]
            parent[table] = [record for record in parent[table] if record is not row.scope[table][0]]
            return
        for one in row.walk():  # its record also holds other parts of the document
            for cell in (cell for cell in one.template.cells if cell.prop.name in one.origins):
                one.origins[cell.prop.name][cell.name] = None

    def _add(self, shape: Shape, entity: Entity, outer: Template, scope: Scope, records: list[Record]) -> None:
        template, children = shape.repeats, self._mapping.children
        if template is None:
            return
        table = template.table
        record: Record = {child: [] for child in children.of(table)}
        if table == outer.table:  # it shares the header of its group, and nothing else
            repeated = {cell.name for cell, depth in self._mapping.root.all_cells() if depth and cell.table == table}
            record = {name: value for name, value in scope[table][0].items() if name not in repeated} | record
        for cell in (cell for cell in template.cells if cell.table == table):
            record[cell.name] = from_json(cell.prop, entity.get(cell.prop.name))
        if table is None:
            records.append(record)
        else:
            self._holder(children.parents[table], scope).setdefault(table, []).append(record)
        for name, inner in shape.inner.items():
            for one in entity[name]:
                self._add(inner, one, template, scope | {table: [record]}, records)

    def _holder(self, table: str | None, scope: Scope) -> Record:
        """The record of a table in `scope`, or a new one where the mapping passes over that table."""
        if table is None or table in scope:
            return scope[table][0]
        record: Record = {}
        self._holder(self._mapping.children.parents[table], scope).setdefault(table, []).append(record)
        return record


def _listed(values: dict[str, object]) -> str:
    return ", ".join(f"{name}={text}" for name, value in values.items() if (text := as_text(value))) or "a row"
