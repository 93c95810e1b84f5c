"""Updating a loaded document: which properties have changed in the source, and the requests that send just those."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import orjson

from cartage_core.contracts.posting import Hashes
from cartage_core.destinations.odata.mapping import CompiledMapping, Shape
from cartage_core.destinations.odata.payload import Row
from cartage_core.destinations.posting.sessions import Unfit
from cartage_core.odata.batch import JSON, Write
from cartage_core.odata.metadata import Property, StructuredType
from cartage_core.odata.queries import etag_of, key_predicate
from cartage_core.odata.replies import Entity
from cartage_core.odata.values import as_text, from_json, identity, to_json
from cartage_core.state.hashing import digest

_HALF = 8
_BY_HAND = "change that in the system, or reverse the document and release it"


def hashes_of(row: Row) -> Hashes:
    """A hash for each value, and a list under each link. They are stored, so they must never change.

    The first half of one is of the value less its spelling, which tells a row again in the system.
    """
    properties = row.template.shape.properties
    hashes: Hashes = {name: _hash(properties[name], value) for name, value in row.values.items()}
    return hashes | {name: list(map(hashes_of, rows)) for name, rows in row.inner.items()}


def _hash(prop: Property, value: Any) -> str:
    text, plain = as_text(value), identity(prop, value)
    return digest(plain)[:_HALF] + digest(text)[_HALF : 2 * _HALF]


def _is_there(prop: Property, hashed: str | None, entity: Entity) -> bool:
    value = from_json(prop, entity.get(prop.name))
    return not value if hashed is None else digest(identity(prop, value))[:_HALF] == hashed[:_HALF]


@dataclass(frozen=True)
class _Change:
    """Properties of one entity or structure, or a new row. `way` leads to the row in the changed document."""

    shape: Shape
    entities: tuple[tuple[Shape, Entity], ...]  # from the document's own down to this one, or to a new row's parent
    way: tuple[tuple[str, int], ...]
    hashes: dict[str, str | None]
    place: str
    is_new: bool = False


def is_updated(mapping: CompiledMapping, before: Hashes, after: Hashes, entity: Entity) -> bool:
    """Whether the system has every value that an update meant to send."""
    try:
        changes = list(_changes(((mapping.shape, entity),), before, after, (), ""))
    except Unfit:
        return False
    return not any(change.is_new for change in changes) and all(
        _is_there(change.shape.properties[name], hashed, change.entities[-1][1])
        for change in changes
        for name, hashed in change.hashes.items()
    )


def writes_for(mapping: CompiledMapping, before: Hashes, document: Row, entity: Entity) -> list[Write]:
    """A PATCH for each entity that has changed, and a POST for each new row. Raises Unfit for what cannot be sent."""
    bodies: dict[str, tuple[Entity, dict[str, Any]]] = {}
    additions = []
    for change in _changes(((mapping.shape, entity),), before, hashes_of(document), (), ""):
        row = document
        for name, at in change.way:
            row = row.inner[name][at]
        _check_updatable(change)
        path, owner, body = "", entity, dict[str, Any]()
        for shape, one in change.entities:
            if shape.link and shape.link.is_complex:
                body = body.setdefault(shape.link.name, _as_it_is(shape.type, one))
            else:
                path, owner = _address(mapping, shape, one, path), one
                body = bodies.setdefault(path, (owner, {}))[1]
        if change.is_new:
            collection = f"{path}/{quote(change.way[-1][0])}"
            additions.append(Write("POST", collection, orjson.dumps(row.to_json(mapping.version))))
        properties = change.shape.properties
        body |= {name: to_json(properties[name], row.values.get(name), mapping.version) for name in change.hashes}
    updates = [
        Write("PATCH", path, orjson.dumps(body, default=_exact), JSON | {"If-Match": _etag(owner)})
        for path, (owner, body) in bodies.items()
        if body
    ]
    return updates + additions  # last, since they may change their parent's ETag


def _as_it_is(kind: StructuredType, structure: Entity) -> dict[str, Any]:
    """V2 replaces a structure whole, with those inside it, so all that the system has in it is sent again."""
    body = {name: structure.get(name) for name in kind.properties}
    for name, link in kind.links.items():
        if link.is_complex and not link.many and (inner := structure.get(name)):
            body[name] = _as_it_is(link.target, inner[0] if isinstance(inner, list) else inner)  # a list if mapped
    return body


def _exact(number: object) -> orjson.Fragment:
    return orjson.Fragment(as_text(number))


def _etag(entity: Entity) -> str:
    etag = etag_of(entity)
    return etag if etag and etag.isprintable() else "*"


def _address(mapping: CompiledMapping, shape: Shape, entity: Entity, parent: str) -> str:
    key = key_predicate(shape.type, entity, mapping.version)
    if shape.link is None:
        return quote(mapping.entity_set.name) + key
    if len(shape.type.sets) == 1:
        return quote(shape.type.sets[0].name) + key
    return f"{parent}/{quote(shape.link.name)}{key if shape.link.many else ''}"


def _check_updatable(change: _Change) -> None:
    kind = change.shape.type
    in_list = any(shape.link and shape.link.is_complex and shape.link.many for shape, _ in change.entities)
    for name in change.hashes:
        allowed = not kind.sets or any(one.updatable and name not in one.not_updatable for one in kind.sets)
        if in_list or not allowed or name in kind.keys or not kind.properties[name].updatable:
            raise _refusal(f"{change.place}{name} has changed, and the service cannot update it")


def _refusal(cause: str) -> Unfit:
    return Unfit(f"{cause}: {_BY_HAND}", cause)


def _changes(
    entities: tuple[tuple[Shape, Entity], ...],
    before: Hashes,
    after: Hashes,
    way: tuple[tuple[str, int], ...],
    place: str,
) -> Iterator[_Change]:
    """What is no longer mapped stays as it is."""
    shape, entity = entities[-1]
    if changed := {name: after.get(name) for name in shape.properties if before.get(name) != after.get(name)}:
        yield _Change(shape, entities, way, changed, place)
    for name, inner in shape.inner.items():
        link, old, new = shape.type.links[name], before.get(name, []), after.get(name, [])
        here = f"{place}{name}[]" if link.many else place + name
        if link.is_complex and not link.many and new:  # a structure is always there
            old = old or [{}]
        for was, at in _changed_rows(inner, old, new, here):
            if was is None:
                was = {key: new[at][key] for key in inner.own_keys}
                if not _alike(inner, was, entity[name]):  # if somebody has added it already, it gets our values
                    yield _Change(inner, entities, (*way, (name, at)), {}, here, is_new=True)
                    continue
            counterpart = _counterpart(inner, was, new[at], entity[name], here)
            yield from _changes((*entities, (inner, counterpart)), was, new[at], (*way, (name, at)), f"{here}.")


def _changed_rows(
    shape: Shape, old: list[Hashes], new: list[Hashes], place: str
) -> Iterator[tuple[Hashes | None, int]]:
    """Each row that has changed: what it was, if anything, and where it is now. Rows may have moved.

    Only a row with its whole key can be added, as only that can be told from a second copy if the reply is lost.
    """
    left, changed = [_mapped(shape, row) for row in old], []
    for at, row in enumerate(new):
        if (mapped := _mapped(shape, row)) in left:
            left.remove(mapped)
        else:
            changed.append(at)
    for at in changed:
        alike = [was for was in left if _key(shape, was) == _key(shape, new[at])]
        if alike:
            left.remove(was := max(alike, key=lambda was: sum(new[at].get(name) == was[name] for name in was)))
            yield was, at
        elif not _is_keyed(shape, new[at]):
            raise _refusal(f"{place} has a new row, and an update adds only rows whose key is mapped")
        elif [_key(shape, row) for row in new].count(_key(shape, new[at])) > 1:
            raise _refusal(f"{place} has a new row with the key of another")
        else:
            yield None, at
    if left:
        raise _refusal(f"{place} has lost a row, and an update cannot remove one")


def _mapped(shape: Shape, row: Hashes) -> Hashes:
    """Less what is no longer mapped, and with its own rows in one order."""
    inner = {name: sorted((_mapped(one, r) for r in row.get(name, ())), key=repr) for name, one in shape.inner.items()}
    return {name: row[name] for name in shape.properties if name in row} | inner


def _key(shape: Shape, row: Hashes) -> list[str]:
    """The parts of its key that were sent."""
    return [row[name][:_HALF] for name in shape.own_keys if name in row]


def _is_keyed(shape: Shape, row: Hashes) -> bool:
    """Whether it is a row of a collection, and was sent with its whole key."""
    return bool(shape.link and shape.link.many and shape.own_keys) and all(name in row for name in shape.own_keys)


def _alike(shape: Shape, row: Hashes, entities: list[Entity]) -> list[Entity]:
    sent = [prop for name, prop in shape.properties.items() if name in row]
    return [one for one in entities if all(_is_there(prop, row[prop.name], one) for prop in sent)]


def _counterpart(shape: Shape, was: Hashes, now: Hashes, entities: list[Entity], place: str) -> Entity:
    """A row whose key was not sent is known by the values that it had, or by those that it is to get."""
    if shape.link and not shape.link.many and entities:
        return entities[0]
    is_keyed = _is_keyed(shape, was)
    for row in [{name: was[name] for name in shape.own_keys}] if is_keyed else [was, now]:
        alike = _alike(shape, row, entities)
        if len(alike) == 1:
            return alike[0]
        if alike:
            raise _refusal(f"a row of {place} has changed, and the system has several like it")
    if len(entities) == 1 and not is_keyed:
        return entities[0]
    raise _refusal(f"a row of {place} has changed, and the system has none like it")
