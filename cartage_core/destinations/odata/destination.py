"""The `odata` destination as the core sees it: its checks, its previews, its sessions and its reading back."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import orjson

from cartage_core.config.yaml.blocks import plain
from cartage_core.config.yaml.model import parse, parse_both
from cartage_core.contracts.children import Children
from cartage_core.contracts.context import RunContext
from cartage_core.contracts.destinations import DestinationCapabilities
from cartage_core.contracts.finding import Difference, Finding, Mark, Sought
from cartage_core.contracts.posting import (
    Document,
    Hashes,
    Journal,
    LoadedDocument,
    Mode,
    PostingDestination,
    PostingTerms,
)
from cartage_core.contracts.targets import Target
from cartage_core.contracts.values import is_filled
from cartage_core.destinations.odata.changes import hashes_of, is_updated
from cartage_core.destinations.odata.comparison import EntityComparison
from cartage_core.destinations.odata.drafting import target_of
from cartage_core.destinations.odata.mapping import CompiledMapping, MappedField
from cartage_core.destinations.odata.options import ODataOptions
from cartage_core.destinations.odata.payload import build, identifying_values
from cartage_core.destinations.odata.poster import Doubts, ODataPoster, PostingSetup
from cartage_core.destinations.odata.search import AT_ONCE, Search
from cartage_core.destinations.posting.mapped import check_mapped, grouped
from cartage_core.destinations.posting.sessions import Sessions, Unfit, bundles, rehearse
from cartage_core.errors import CartageError
from cartage_core.odata.queries import key_of
from cartage_core.odata.replies import Entity
from cartage_core.odata.service import Service, check_connection
from cartage_core.odata.session import Session
from cartage_core.odata.settings import ODataSettings
from cartage_core.odata.values import as_text, identity, misfit
from cartage_core.records import Record, in_chunks
from cartage_core.state.hashing import digest, key_text


class ODataDestination(PostingDestination):
    """A destination that posts each document as one entity, with all that hangs from it."""

    capabilities = DestinationCapabilities(
        delivery="posting", nests=True, reads_back=True, target_options=("service", "entity")
    )
    settings_model = ODataSettings
    options_model = ODataOptions
    preview_label = "entity"

    def __init__(self, config: Mapping[str, Any], options: Mapping[str, Any], root: Path) -> None:
        self._settings, self._options = parse_both(
            ODataSettings, config, ODataOptions, options, "an odata", "destination"
        )
        self._service = Service(self._settings, self._options.service, root)
        self._compiled: CompiledMapping | None = None
        self._is_live = False
        self._reading: Session | None = None
        self._doubts = Doubts(self.caution, settle_themselves=bool(self._options.find_by))

    @classmethod
    def check_connection(cls, config: Mapping[str, Any], root: Path) -> str:
        return check_connection(parse(ODataSettings, config, "an odata connection"), root)

    @classmethod
    def target(cls, config: Mapping[str, Any], options: Mapping[str, str], root: Path) -> Target:
        settings = parse(ODataSettings, config, "an odata connection")
        named = parse(ODataOptions, {**options, "mapping": {"": ""}}, "an odata destination")
        return target_of(Service(settings, named.service, root).metadata(live=False), named.entity)

    def bind(self, context: RunContext) -> None:
        super().bind(context)
        self._service.bind(context)

    def prepare(self, *, live: bool) -> None:
        options = self._options
        if options.on_change == "update" and not (options.key or options.group_by or self._children):
            hint, where = "Name the fields that identify a document for good.", options.at("on_change")
            raise CartageError("'on_change: update' needs a 'key'", hint, location=where, code="invalid_option")
        self._mapping(live=live)

    def expected_fields(self) -> Collection[str]:
        return list(self._options.mapping)

    def check_fields(self, fields: Collection[str]) -> None:
        check_mapped(self._options.mapping, fields, self._children, self._options)

    def misfits(self, field: str, value: Any) -> Iterator[tuple[str, str]]:
        version = self._mapping().version
        return ((cell.target, limit) for cell in self._cells[field] if (limit := misfit(cell.prop, version, value)))

    @cached_property
    def _cells(self) -> dict[str, list[MappedField]]:
        cells = [cell for cell, _ in self._mapping().root.all_cells()]
        return {column: [cell for cell in cells if cell.column == column] for column in self._options.mapping}

    def terms(self) -> PostingTerms:
        settings, options = self._settings, self._options
        address = f"{settings.url}/{options.service}"
        return PostingTerms(
            {"system": address, "client": settings.client or "", "entity": options.entity},
            numbers=tuple(self._compiled.entity_set.type.keys) if self._compiled else (),
            find_by=options.find_by,
            find_after=options.find_after,
            sends_changes=options.on_change == "update",
        )

    def content(self, records: list[Record]) -> Any:
        constants = {str(target): key_text(plain(value)) for target, value in self._options.constants.items()}
        return _in_one_order([self._content(record, None) | constants for record in records])

    def preview(self, records: list[Record]) -> list[Any]:
        return [self._shown(group) for group in grouped(records, self._options.group_by)]

    def post(self, documents: Iterable[Document], journal: Journal, mode: Mode) -> None:
        if mode == "simulate":
            hint, where = "Rehearse with --dry-run, or load into a test system.", self._options.at("service")
            raise CartageError("an OData service has no test run", hint, location=where, code="invalid_option")
        mapping = self._mapping(live=mode == "post")
        built = bundles(documents, self._options.per_request, partial(build, mapping))
        if mode == "dry_run":
            rehearse(built, journal)
            return
        setup = PostingSetup(self._service, mapping, self._options, journal, self._doubts)
        Sessions(self._options.sessions, partial(ODataPoster, setup), journal).post(built)

    def finish(self, ok: bool) -> None:
        if self._reading:
            self._reading.close()

    def mark(self, records: list[Record]) -> Mark | None:
        mapping = self._mapping()
        try:
            values = identifying_values(mapping, records)
        except Unfit:
            return None
        texts = {name: as_text(value) for name, value in values.items()}
        plain_values = {prop.name: identity(prop, texts[prop.name]) for prop in mapping.find_by}
        return Mark(texts, digest(orjson.dumps(plain_values, option=orjson.OPT_SORT_KEYS).decode()))

    def hashes(self, records: list[Record]) -> Hashes | None:
        return hashes_of(build(self._mapping(), records))

    def find(self, marks: Sequence[Mapping[str, str]]) -> list[list[dict[str, str]]]:
        search, kind = self._search(), self._mapping().shape.type
        return [[key_of(kind, entity) for entity in entities] for entities in search.find(marks)]

    def is_updated(self, before: LoadedDocument, after: Hashes) -> bool:
        search = self._search()
        [entities] = search.find([search.key(before.created)])
        return any(is_updated(self._mapping(), before.hashes, after, entity) for entity in entities)

    def read_back(self, sought: Iterable[Sought]) -> Iterator[Finding]:
        search = self._search()
        for some in in_chunks(sought, AT_ONCE):
            found = search.find([self._sought_values(one) for one in some])
            # `find_by` nearly always finds the created document too, which saves the second request.
            keys = [
                {} if any(search.has_key(entity, one.created) for entity in entities) else search.key(one.created)
                for one, entities in zip(some, found, strict=True)
            ]
            for one, marked, keyed in zip(some, found, search.find(keys), strict=True):
                entities = [entity for entity in keyed + marked if not _is_ignored(entity, one, search)]
                yield self._finding(one, entities, search)

    @property
    def _children(self) -> Children:
        return self.context.children if self.context else Children()

    def _mapping(self, *, live: bool = False) -> CompiledMapping:
        if self._compiled is None or (live and not self._is_live):
            self._compiled = CompiledMapping(self._options, self._service.metadata(live=live), self._children)
            self._is_live = live
        return self._compiled

    def _search(self) -> Search:
        """All searches share a session, and so one logon."""
        self._reading = self._reading or self._service.session()
        return Search(self._mapping(live=True), self._reading)

    def _content(self, record: Record, table: str | None) -> dict[str, Any]:
        """Targets with their raw values. Rows are sorted, since a file in another order holds the same document."""
        content: dict[str, Any] = {}
        for column, targets in self._options.mapping.items():
            of_table, name = self._children.split(column)
            if of_table == table and is_filled(value := record.get(name)):
                content |= dict.fromkeys(targets, value if isinstance(value, str) else key_text(value))
        for child in self._children.of(table):
            content[f"{child}[]"] = _in_one_order([self._content(row, child) for row in record.get(child, ())])
        return content

    def _shown(self, records: list[Record]) -> Any:
        mapping = self._mapping()
        try:
            return orjson.loads(orjson.dumps(build(mapping, records).to_json(mapping.version)))
        except Unfit as problem:
            return {"rejected": str(problem)}

    def _sought_values(self, sought: Sought) -> Mapping[str, str]:
        mark = sought.mark or self.mark(sought.records)
        return mark.values if mark and all(mark.values.values()) else {}

    def _finding(self, sought: Sought, entities: list[Entity], search: Search) -> Finding:
        mapping = self._mapping()
        matches = [key_of(mapping.shape.type, entity) for entity in entities]
        if len(entities) != 1:
            return Finding(sought, matches)
        records, comparison = sought.records, EntityComparison(mapping)
        try:
            differences = list(comparison.differences(build(mapping, records), entities[0]))
        except Unfit as problem:
            return Finding(sought, matches, [Difference(mapping.entity_set.name, str(problem), "another value")])
        if differences:
            records = copy.deepcopy(records)
            comparison.write_back(build(mapping, records), entities[0], records)
        if (key := search.key(sought.created)) and not search.has_key(entities[0], key):
            differences += [Difference(name, key[name], has) for name, has in matches[0].items() if has != key[name]]
        return Finding(sought, matches, differences, records)


def _in_one_order(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(rows, key=digest) if len(rows) > 1 else rows


def _is_ignored(entity: Entity, sought: Sought, search: Search) -> bool:
    """Where the sender gives the key, a document that is loaded again has that of its released self."""
    return not search.has_key(entity, sought.created) and any(search.has_key(entity, old) for old in sought.ignored)
