"""Fetching documents from the system in bulk, with all that is mapped of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cartage_core.contracts.values import Misfit
from cartage_core.destinations.odata.mapping import CompiledMapping, Shape
from cartage_core.odata.metadata import Property
from cartage_core.odata.queries import any_of, key_of, query, read_entities, related
from cartage_core.odata.replies import Entity
from cartage_core.odata.session import Session
from cartage_core.odata.values import checked, from_json, identity

Wanted = Mapping[str, Any]
"""Properties of the entity itself, each with the value that it must have."""

AT_ONCE = 50
"""Documents in one request. Servers limit how many terms a filter has."""
_AT_LEAST = 20
_LONGEST_QUERY = 7000  # proxies commonly stop at 8 KB


class Search:
    """A search for entities by the values of some properties. Under each mapped link, each has a plain list."""

    def __init__(self, mapping: CompiledMapping, session: Session) -> None:
        self._mapping, self._session, self._type = mapping, session, mapping.shape.type

    def find(self, wanted: Sequence[Wanted]) -> list[list[Entity]]:
        """The entities for each. One that wants nothing finds nothing."""
        found: list[list[Entity]] = [[] for _ in wanted]
        by_names: dict[tuple[str, ...], list[tuple[int, Wanted]]] = defaultdict(list)
        for at, values in enumerate(wanted):
            if values and (typed := self._typed(values)):
                by_names[tuple(typed)].append((at, typed))
        for names, alike in by_names.items():
            properties = [self._type.properties[name] for name in names]
            matches: dict[tuple[str, ...], dict[tuple[str, ...], Entity]] = defaultdict(dict)
            for path in self._queries(properties, [values for _, values in alike]):
                for entity in read_entities(self._session, path):
                    has = tuple(identity(prop, from_json(prop, entity.get(prop.name))) for prop in properties)
                    matches[has][tuple(key_of(self._type, entity).values())] = entity
            for at, values in alike if matches else ():
                entities = matches.get(tuple(identity(prop, values[prop.name]) for prop in properties), {})
                found[at] = [self._unfolded(self._mapping.shape, entity) for entity in entities.values()]
        return found

    def key(self, created: Mapping[str, str]) -> Wanted:
        """What finds a created document. Nothing, if the ledger does not have its whole key."""
        return {name: created[name] for name in self._type.keys} if created.keys() >= set(self._type.keys) else {}

    def has_key(self, entity: Entity, created: Mapping[str, str]) -> bool:
        key, has = self._typed(self.key(created)), key_of(self._type, entity)
        properties = [self._type.properties[name] for name in key]
        return bool(key) and all(
            identity(prop, key[prop.name]) == identity(prop, has[prop.name]) for prop in properties
        )

    def _typed(self, values: Wanted) -> Wanted:
        """A value that the property cannot hold finds nothing. A part of a key may be empty."""
        try:
            typed = {name: checked(self._type.properties[name], values[name], self._mapping.version) for name in values}
        except Misfit:
            return {}
        return {name: "" if value is None else value for name, value in typed.items()}

    def _queries(self, properties: list[Property], wanted: list[Wanted]) -> Iterator[str]:
        while wanted:
            count = AT_ONCE
            while len(path := self._query(properties, wanted[:count])) > _LONGEST_QUERY and count > _AT_LEAST:
                count -= 10
            yield path
            wanted = wanted[count:]

    def _query(self, properties: list[Property], wanted: list[Wanted]) -> str:
        mapping = self._mapping
        values = {
            prop: [one for values in wanted for one in _spellings(prop, values[prop.name])] for prop in properties
        }
        select = [*_selected(mapping.shape), *(prop.name for prop in properties)]
        if mapping.version == 2:
            navigations = [(path, shape) for path, shape in mapping.shape.walk() if _is_navigation(shape)]
            select += ["/".join([*path, name]) for path, shape in navigations for name in _selected(shape)]
            expand = ",".join("/".join(path) for path, _ in navigations)
        else:
            expand = _expanded(mapping.shape)
        chosen = ",".join(dict.fromkeys(select))
        return query(
            mapping.entity_set.name,
            filter=any_of(values, mapping.version),
            expand=expand,
            select=chosen if len(chosen) < _LONGEST_QUERY / 3 else None,
        )

    def _unfolded(self, shape: Shape, entity: Entity) -> Entity:
        return entity | {
            name: [self._unfolded(inner, one) for one in related(self._session, entity, name)]
            for name, inner in shape.inner.items()
        }


def _spellings(prop: Property, value: Any) -> list[Any]:
    """A system that stores capitals need not turn a filter's value into them."""
    return [value, value.upper()] if prop.format == "UpperCase" and isinstance(value, str) else [value]


def _is_navigation(shape: Shape) -> bool:
    return shape.link is not None and not shape.link.is_complex


def _selected(shape: Shape) -> list[str]:
    structures = [name for name, inner in shape.inner.items() if not _is_navigation(inner)]
    return list(dict.fromkeys([*shape.type.keys, *shape.properties, *structures]))


def _expanded(shape: Shape) -> str:
    """The `$expand` of V4, which nests."""
    parts = []
    for name, inner in shape.inner.items():
        if _is_navigation(inner):
            further = f";$expand={_expanded(inner)}" if _expanded(inner) else ""
            parts.append(f"{name}($select={','.join(_selected(inner))}{further})")
    return ",".join(parts)
