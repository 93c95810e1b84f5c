"""Addresses and queries, in which a value is always a literal, and reading all that a query gives."""

from __future__ import annotations

import base64
import datetime as dt
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from cartage_core.contracts.calls import CallFailed
from cartage_core.odata.metadata import Property, StructuredType, Version
from cartage_core.odata.replies import Entity
from cartage_core.odata.session import Session
from cartage_core.odata.values import as_text, from_json, to_json

_SUFFIXES = {"Decimal": "M", "Int64": "L", "Double": "d", "Single": "f"}


def literal(prop: Property, value: Any, version: Version) -> str:
    text = as_text(value)
    if prop.type == "String":
        return "'" + text.replace("'", "''") + "'"
    if isinstance(value, bytes):
        return f"binary'{text if version == 2 else base64.urlsafe_b64encode(value).decode()}'"
    if version == 4:
        return text
    if prop.type == "DateTime":
        return f"datetime'{text.removesuffix('Z') if isinstance(value, dt.datetime) else f'{text}T00:00:00'}'"
    if prop.type == "Time":
        return f"time'{to_json(prop, value, version)}'"
    if prop.type in ("DateTimeOffset", "Guid"):
        return f"{prop.type.lower()}'{text}'"
    return text + _SUFFIXES.get(prop.type, "")


def key_of(kind: StructuredType, entity: Entity) -> dict[str, str]:
    """An entity's key, as the ledger keeps it."""
    return {name: as_text(from_json(kind.properties[name], entity.get(name))) for name in kind.keys}


def key_predicate(kind: StructuredType, entity: Entity, version: Version) -> str:
    """What follows an entity set to address one entity, percent-encoded."""
    keys = [kind.properties[name] for name in kind.keys]
    literals = {key.name: quote(literal(key, from_json(key, entity.get(key.name)), version), "'") for key in keys}
    named = ",".join(f"{name}={text}" for name, text in literals.items())
    return f"({literals[keys[0].name] if len(keys) == 1 else named})"


def any_of(wanted: Mapping[Property, Iterable[Any]], version: Version) -> str:
    """A `$filter` for entities that have one of the values in each property.

    With several properties it also finds other combinations. But it is the one form that Gateway can hand to
    every service, as select options.
    """
    terms = (
        dict.fromkeys(f"{prop.name} eq {literal(prop, value, version)}" for value in values)
        for prop, values in wanted.items()
    )
    return " and ".join(f"({' or '.join(some)})" for some in terms)


def query(entity_set: str, **options: str | int | None) -> str:
    """Spaces become %20, since not every server takes a plus for one."""
    given = (f"${name}={quote(str(value), ',/()')}" for name, value in options.items() if value)
    return f"{quote(entity_set)}?{'&'.join(given)}"


def read_entities(session: Session, path: str) -> Iterator[Entity]:
    """All that a query gives, on however many pages the server cuts it."""
    seen: set[str] = set()
    following: str | None = path
    while following is not None:
        if following in seen:
            raise CallFailed(f"{session.url} gives the same page again and again")
        seen.add(following)
        reply = session.get(following)
        content, name = reply.content, path.partition("?")[0]
        if not reply.ok:
            raise CallFailed(f"cannot read {name}: {reply.summary}", how="refused")
        entities = content.get("results", content.get("value")) if isinstance(content, dict) else content
        if not isinstance(entities, list) or not all(isinstance(one, dict) for one in entities):
            problem = f"cannot read {name}: the answer is not a list of entities"
            raise CallFailed(problem, "It may be a logon page. Check the connection's logon.")
        yield from entities
        link = content.get("__next") or _annotation(content, "", "nextLink") if isinstance(content, dict) else None
        following = _on_our_host(session, link) if link else None


def related(session: Session, entity: Entity, name: str) -> list[Entity]:
    """The entities that were expanded under a name, or the value of a complex property. They may have pages too."""
    value, link = entity.get(name), _annotation(entity, name, "nextLink")
    if isinstance(value, dict) and "__deferred" in value:
        raise CallFailed(f"{session.url} does not expand {name}, so it cannot be compared")
    if isinstance(value, dict) and isinstance(value.get("results"), list):
        value, link = value["results"], value.get("__next")
    entities = value if isinstance(value, list) else [value] if value else []
    return [*entities, *read_entities(session, _on_our_host(session, link))] if link else entities


def etag_of(entity: Entity) -> str | None:
    return entity.get("__metadata", {}).get("etag") or _annotation(entity, "", "etag")


def _annotation(entity: Entity, name: str, term: str) -> str | None:
    """V4.01 leaves out the prefix."""
    return entity.get(f"{name}@odata.{term}") or entity.get(f"{name}@{term}")


def _on_our_host(session: Session, link: str) -> str:
    """A server behind a proxy names its own host, and the logon must go to no other than ours."""
    parts = urlsplit(urljoin(session.url, link))
    return f"/{parts.path.lstrip('/')}?{parts.query}"
