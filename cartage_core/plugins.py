"""Adapters and engines by name, and the bridge for plugins.

A plugin is a plain class with the methods that `docs/reference/plugins.md` lists. The bridge looks once at which of
them it has, and presents it as an adapter that declares what it can do.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from cartage_core import registry
from cartage_core.contracts.adapters import Adapter
from cartage_core.contracts.context import RunContext, Services
from cartage_core.contracts.destinations import DestinationCapabilities, DirectDestination, DltLoadedDestination
from cartage_core.contracts.engines import Engine, Flow
from cartage_core.contracts.posting import Document, Journal, Mode, Outcome, PostingDestination, PostingTerms
from cartage_core.contracts.sources import Source, SourceCapabilities
from cartage_core.contracts.steps import StepResult
from cartage_core.contracts.storage import Store
from cartage_core.errors import CartageError
from cartage_core.records import SOURCE, Batch, Record, to_rows, without_source
from cartage_core.results import BatchResult, Reject
from cartage_core.storage.plugin import PluginStore


def load_adapter(kind: Literal["source", "destination"], name: str) -> type[Adapter]:
    """The class of a source or destination type."""
    found = registry.load(kind, name)
    if isinstance(found, type) and issubclass(found, Adapter):
        return found
    bridge = _PluginSource if kind == "source" else _PluginDestination
    attributes = {"plugin_class": staticmethod(found), "type_name": name, "capabilities": bridge.declared(found)}
    return type(bridge.__name__, (bridge,), attributes)


def load_engine(name: str) -> Engine:
    engine = registry.load("engine", name)()
    return engine if isinstance(engine, Engine) else _PluginEngine(engine)


class _PluginAdapter(Adapter):
    plugin_class: Any
    type_name: str

    def __init__(self, config: Mapping[str, Any], options: Mapping[str, Any], root: Path) -> None:
        self.plugin = self.plugin_class(config, options, root)

    def bind(self, context: RunContext) -> None:
        if hasattr(self.plugin, "run_name"):
            self.plugin.run_name = context.pipeline

    @classmethod
    def check_connection(cls, config: Mapping[str, Any], root: Path) -> str:
        return str(getattr(cls.plugin_class, "check_connection", super().check_connection)(config, root))

    @classmethod
    def state_store(cls, config: Mapping[str, Any], prefix: str, root: Path, services: Services) -> Store:
        return PluginStore(cls.plugin_class.state_backend(config, prefix, root), cls.type_name)


class _PluginSource(_PluginAdapter, Source):
    @staticmethod
    def declared(plugin: Any) -> SourceCapabilities:
        return SourceCapabilities(
            holds_state="shared" if hasattr(plugin, "state_backend") else None,
            lists_files=hasattr(plugin, "plan_files"),
            dlt_resources=hasattr(plugin, "dlt_resources"),
        )

    def bind(self, context: RunContext) -> None:
        super().bind(context)
        self.capabilities = self.declared(self.plugin)

    def read(self, state: dict[str, Any]) -> Iterator[Batch]:
        yield from map(Batch.of, self.plugin.read(state))

    def plan_files(self, state: dict[str, Any]) -> list[tuple[str, bool]]:
        files = self.plugin.plan_files(state) if self.capabilities.lists_files else ()
        return [(str(name), is_read) for name, is_read in files]

    def dlt_resources(self) -> Any:
        return self.plugin.dlt_resources()


class _PluginDestination(_PluginAdapter, DirectDestination, DltLoadedDestination):
    @staticmethod
    def declared(plugin: Any) -> DestinationCapabilities:
        by_dlt = hasattr(plugin, "dlt_destination")
        return DestinationCapabilities(
            holds_state="shared" if hasattr(plugin, "state_backend") else None,
            delivery="dlt_load" if by_dlt else "direct",
            optional_ledger=not by_dlt,
        )

    def bind(self, context: RunContext) -> None:
        super().bind(context)
        self.capabilities = self.declared(self.plugin)
        if self.capabilities.delivery == "direct" and not all(hasattr(self.plugin, m) for m in ("preview", "write")):
            problem = f"the destination of type '{self.type_name}' cannot take records"
            raise CartageError(problem, "It needs the methods preview and write.")
        for name in ("preview_label", "preview_syntax", "hints", "dataset_name", "loader_file_format", "dlt_env"):
            setattr(self, name, getattr(self.plugin, name, None) or getattr(self, name))
        for name in ("finish", "dlt_destination", "after_load"):
            setattr(self, name, getattr(self.plugin, name, getattr(self, name)))

    def preview(self, records: list[Record]) -> list[Any]:
        return list(self.plugin.preview(records)) if self.capabilities.delivery == "direct" else []

    def write_batch(self, batch: Batch) -> BatchResult:
        answer = self.plugin.write(batch.rows)
        return BatchResult(answer.ok, answer.warnings, [_placed(batch, reject) for reject in answer.errors])


def _placed(batch: Batch, reject: Reject) -> Reject:
    """A plugin's reject names its record, or at least the record's `_source`; find its place in the batch."""
    for row, position in zip(batch.rows, batch.positions, strict=True):
        if row is reject.record or (row.get(SOURCE) == reject.source if reject.source else row == reject.record):
            return replace(reject, position=position)
    return reject


class WritesAsPosts(PostingDestination):
    """A direct destination under the ledger. Each write is taken to create a document, and to commit by itself."""

    def __init__(self, destination: DirectDestination, terms: PostingTerms) -> None:
        self._destination, self._terms = destination, terms
        self.preview_label, self.preview_syntax = destination.preview_label, destination.preview_syntax

    def preview(self, records: list[Record]) -> list[Any]:
        return self._destination.preview(records)

    def finish(self, ok: bool) -> None:
        self._destination.finish(ok)

    def terms(self) -> PostingTerms:
        return self._terms

    def content(self, records: list[Record]) -> Any:
        return [without_source(record) for record in records]

    def post(self, documents: Iterable[Document], journal: Journal, mode: Mode) -> None:
        if mode == "simulate":
            raise CartageError("this destination has no test run", "Use --dry-run.")
        for document in documents:
            if mode == "dry_run":
                journal.settle([Outcome(document, "rehearsed")])
                continue
            journal.intend([document])
            answer = self._destination.write_batch(Batch.of(document.records))
            if answer.ok == len(document.records) and not answer.errors:
                journal.settle([Outcome(document, "loaded", warned=answer.warnings > 0)])
            elif answer.errors and not answer.ok:
                first = answer.errors[0]
                journal.settle([Outcome(document, "rejected", first.message, first.cause, first.details)])
            # Any other answer leaves the document in doubt: part of it went through, or the plugin did not say.


class _PluginEngine(Engine):
    """A plugin's engine. Whatever it does, the counts, the rejects and the ledger are as with a built-in one."""

    previews = False

    def __init__(self, plugin: Any) -> None:
        self._plugin = plugin

    def drive(self, flow: Flow) -> None:
        proxy = _FlowProxy(flow)
        self._plugin.run(flow.context.run_name, proxy, proxy, proxy, flow.state, lambda *_: None)


class _Rows(list[Record]):
    """The list of dicts that a plugin's engine expects, which remembers the batch that it shows."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch.rows)
        self.batch = batch


class _FlowProxy:
    """Source, steps and destination in one, since what is written has to be traced to what was read."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._in_flight: dict[int, tuple[Record, Batch, int]] = {}

    def read(self, state: dict[str, Any]) -> Iterator[list[Record]]:
        for batch in self._flow.source.read(state):
            if batch.faults:
                self._flow.feed(Batch([], batch.origin, [], batch.faults))
            for part in batch.slices(self._flow.context.batch_size):
                yield _Rows(part)

    def apply(self, records: Any) -> StepResult:
        batch = records.batch if isinstance(records, _Rows) else Batch.of(records)
        passed = self._flow.apply(batch)
        self._flow.deliver(batch, StepResult(passed.records.take([]), errors=passed.errors))
        self._in_flight |= {id(row): (row, passed.records, at) for at, row in enumerate(passed.records.rows)}
        return passed

    def preview(self, records: list[Record]) -> Any:
        return self._flow.destination.preview(records)

    def write(self, records: Any) -> BatchResult:
        rows, indexes = to_rows(records), dict[Batch, list[int]]()
        for row in rows:
            if id(row) not in self._in_flight:  # made by the engine itself
                self._in_flight[id(row)] = row, Batch.of([row]), 0
            _, batch, index = self._in_flight.pop(id(row))
            indexes.setdefault(batch, []).append(index)
        for batch, wanted in indexes.items():
            self._flow.deliver(part := batch.with_data(batch.rows).take(wanted), StepResult(part))
        return BatchResult(ok=len(rows))
