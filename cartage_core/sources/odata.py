"""The `odata` source: the entities of one entity set."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from cartage_core.config.yaml.model import Model, Names, Text, parse, parse_both
from cartage_core.contracts.calls import CallFailed
from cartage_core.contracts.context import RunContext
from cartage_core.contracts.sources import Source
from cartage_core.errors import CartageError, Collector, located, suggest
from cartage_core.odata.metadata import StructuredType
from cartage_core.odata.queries import key_of, query, read_entities
from cartage_core.odata.replies import Entity
from cartage_core.odata.service import Service, check_connection
from cartage_core.odata.session import Session
from cartage_core.odata.settings import ODataSettings, ServiceName
from cartage_core.odata.values import from_json, is_supported
from cartage_core.records import Batch, Record, in_chunks
from cartage_core.sources.not_incremental import not_incremental


class ODataSourceOptions(Model):
    """The keys of a pipeline's `source` block, for a connection of type `odata`."""

    service: ServiceName = Field(description="The rest of the service's path, after the connection's url.")
    entity: Text = Field(description="The entity set to read.")
    select: Names = Field((), description="The properties to read. Default: all.")
    filter: Text | None = Field(None, description="A $filter, as the service's version writes it.")
    page_size: int = Field(1000, ge=2, description="How many entities to ask for at a time.")
    incremental: Annotated[bool, not_incremental("an odata source", "filter")] = Field(
        False, description="Must be false."
    )
    batch_size: int = Field(100, gt=0, description="How many records a batch step or a record sink gets at a time.")


class ODataSource(Source):
    """An entity set, as records with the declared types. A structure's properties are named `Address.City`."""

    sql_options = ("filter",)  # which quotes as SQL does
    settings_model = ODataSettings
    options_model = ODataSourceOptions

    def __init__(self, config: Mapping[str, Any], options: Mapping[str, Any], root: Path) -> None:
        settings, self._options = parse_both(ODataSettings, config, ODataSourceOptions, options, "an odata", "source")
        self._service = Service(settings, self._options.service, root)

    @classmethod
    def check_connection(cls, config: Mapping[str, Any], root: Path) -> str:
        return check_connection(parse(ODataSettings, config, "an odata connection"), root)

    def bind(self, context: RunContext) -> None:
        super().bind(context)
        self._service.bind(context)

    def prepare(self, *, live: bool) -> None:
        self._type(live=live)

    def read(self, state: dict[str, Any]) -> Iterator[Batch]:
        kind, options = self._type(live=True), self._options
        names = list(options.select) or _readable(kind)
        with closing(self._service.session()) as session:
            for entities in in_chunks(self._entities(session, kind), options.batch_size):
                yield Batch.of([_record(kind, names, entity) for entity in entities], resource=options.entity)

    def _type(self, *, live: bool) -> StructuredType:
        metadata, found = self._service.metadata(live=live), Collector()
        with located(self._options.at("entity")):
            kind = metadata.entity_set(self._options.entity).type
        readable = _readable(kind)
        for name in self._options.select:
            if name not in readable:
                problem, hint = f"{kind.name} has no property '{name}' to read", suggest(name, readable)
                found.add(CartageError(problem, hint, location=self._options.at("select"), code="unknown_name"))
        found.raise_any()
        return kind

    def _entities(self, session: Session, kind: StructuredType) -> Iterator[Entity]:
        """In the order of their keys. Each page starts with the last entity of the one before.

        That shows if entities have come or gone meanwhile, and if a short page was the end or the server's limit.
        """
        options, count, last = self._options, 0, None
        select = ",".join(dict.fromkeys([*kind.keys, *options.select])) if options.select else None
        order = ",".join(name for name in kind.keys if kind.properties[name].sortable)
        while True:
            skip = max(count - 1, 0)
            path = query(
                options.entity, filter=options.filter, select=select, orderby=order, skip=skip, top=options.page_size
            )
            entities, before = read_entities(session, path), count
            if last is not None and key_of(kind, next(entities, {})) != key_of(kind, last):
                problem = f"{options.entity} changed while it was read, or the service keeps no order"
                raise CallFailed(problem, "Run again, at a time when nobody changes it.")
            for last in entities:
                count += 1
                yield last
            if count == before:
                return


def _readable(kind: StructuredType) -> list[str]:
    structures = [name for name, link in kind.links.items() if link.is_complex and not link.many]
    return [*(name for name, prop in kind.properties.items() if is_supported(prop)), *structures]


def _record(kind: StructuredType, names: list[str], entity: Entity, prefix: str = "") -> Record:
    record: Record = {}
    for name in names:
        if name in kind.properties:
            record[prefix + name] = from_json(kind.properties[name], entity.get(name))
        else:
            inner = kind.links[name].target
            record |= _record(inner, _readable(inner), entity.get(name) or {}, f"{prefix}{name}.")
    return record
