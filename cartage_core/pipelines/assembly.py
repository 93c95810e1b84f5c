"""From a pipeline's model to the objects that run it. Nothing here moves data or opens a connection."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, cast

from cartage_core.config.project.pipeline import LedgerOptions, Pipeline, Route
from cartage_core.config.project.source import SourceSpec, is_on
from cartage_core.config.project.tables import with_table_name
from cartage_core.config.secrets.masking import MASK
from cartage_core.config.yaml.blocks import Block, plain
from cartage_core.config.yaml.model import parse
from cartage_core.contracts.adapters import Adapter
from cartage_core.contracts.children import Children
from cartage_core.contracts.context import RunContext
from cartage_core.contracts.destinations import Destination, DestinationCapabilities
from cartage_core.contracts.engines import Engine
from cartage_core.contracts.posting import PostingDestination, PostingTerms
from cartage_core.contracts.sources import Source
from cartage_core.contracts.steps import StepContext
from cartage_core.engines.python import PythonEngine
from cartage_core.errors import CartageError, Collector, Location, located
from cartage_core.pipelines.connections import adapter_as, shown
from cartage_core.pipelines.corrections import read_corrections
from cartage_core.pipelines.environment import Environment
from cartage_core.pipelines.looked_up import LookedUp
from cartage_core.pipelines.sheets import Fix
from cartage_core.plugins import WritesAsPosts, load_adapter, load_engine
from cartage_core.results import FileRole, RunResult
from cartage_core.sources.children import SourceWithChildren, children_of
from cartage_core.state.checkpoint import HASH_PREFIX
from cartage_core.state.hashing import digest
from cartage_core.transforms.chain import Chain
from cartage_core.transforms.rows import ROW_STEPS
from cartage_core.transforms.table_chains import TableChains

if TYPE_CHECKING:
    from cartage_core.pipelines.controls.control import Control

_NOTES_KEPT = 200
_SERVES_ALL = "dlt"  # the engine of a pipeline that names none, where the default cannot run it


@dataclass(frozen=True)
class Parts:
    """The objects that run one route."""

    context: RunContext
    source: Source
    chain: Chain
    destination: Destination
    engine: Engine
    engine_name: str
    ledger: LedgerOptions
    source_spec: SourceSpec
    corrections: Mapping[str, Fix]  # by reject id
    controls: list[Control]

    @property
    def key(self) -> tuple[str, ...]:
        """The fields that identify a document for good."""
        return self.ledger.key or self.ledger.group_by

    @property
    def knows_loaded_rows(self) -> bool:
        """Whether a ledger keeps a file that is read again from being loaded again."""
        return self.ledger.ledger or self.destination.capabilities.delivery == "dlt_load"

    @property
    def previewing_engine(self) -> Engine:
        """The one that reads the source for a command that only looks."""
        return self.engine if self.engine.previews else PythonEngine()

    def stored_key(self, key: Iterable[str]) -> list[str]:
        """A key is data, and is stored whole. Only a secret that a step was given to put into it is left out."""
        return [MASK if any(secret and secret in part for secret in self.chain.secrets) else part for part in key]

    @property
    def terms(self) -> PostingTerms | None:
        """Of a destination that posts documents."""
        return _terms(self.destination)


def new_run_id() -> str:
    return run_id_at(dt.datetime.now(dt.UTC))


def run_id_at(time: dt.datetime) -> str:
    """Run ids sort by time."""
    digits = time.astimezone(dt.UTC).isoformat(timespec="microseconds")[:26]  # `strftime` takes thrice as long
    return digits.replace("-", "").replace(":", "").replace(".", "") + "Z"


def result_of(pipeline: Pipeline, route: Route) -> RunResult:
    """With the route's names, and no counts yet."""
    partition = route.place.get("partition")
    return RunResult(pipeline=pipeline.name, destination=route.destination.key, table=route.table, partition=partition)


def run_context(
    environment: Environment, pipeline: Pipeline, route: Route, result: RunResult, *, retry: bool = False
) -> RunContext:
    """Its notes and cautions land in `result`."""

    def add(lines: list[str], text: str) -> None:
        text = environment.references.mask(text) if len(lines) < _NOTES_KEPT else "(and more)"
        if text not in lines:
            lines.append(text)

    def has_read(role: FileRole, name: str, content: str) -> None:
        if result.provenance and (role, name, content) not in files:
            files.add((role, name, content))
            masked, sha256 = environment.references.mask(name), content.removeprefix(HASH_PREFIX)
            result.provenance["files"].append({"role": role, "name": masked, "sha256": sha256})

    pipeline, environment = pipeline.of(route), environment.with_values(route.values)
    files: set[tuple[str, str, str]] = set()
    size, incremental = 100, pipeline.source.options["incremental"]
    with suppress(CartageError, ValueError, TypeError):  # the source reports a bad value, with its line
        size = max(int(environment.references.resolve(pipeline.source.options.get("batch_size", size))), 1)
        incremental = environment.references.resolve(incremental)
    return RunContext(
        pipeline.name,
        route.run_name,
        environment.name,
        result.run_id or new_run_id(),
        environment.services,
        note=partial(add, result.notes),
        caution=partial(add, result.cautions),
        root=environment.project.root,
        has_read=has_read,
        batch_size=size,
        incremental=is_on(incremental) and route.partition is None,
        as_dicts=any(step.kind in ROW_STEPS for step in pipeline.steps),
        retry=retry,
        children=children_of(pipeline.source),
        table=route.table,
        partition=route.place.get("partition"),
    )


def build_chain(environment: Environment, pipeline: Pipeline, context: RunContext) -> Chain:
    def show_withheld(text: str) -> None:
        if show := environment.services.show_withheld:
            show(environment.references.mask(text))

    def source_of(other: Pipeline, route: Route) -> Source:
        return build_source(environment, other.of(route), run_context(environment, other, route, RunResult()))

    environment = environment.with_values(pipeline.routes[0].values)
    looked_up = LookedUp(environment, pipeline.name, source_of)
    steps = StepContext(
        environment.project.root,
        context.batch_size,
        looked_up.created_keys,
        environment.variable,
        is_pending=looked_up.is_pending,
        show_withheld=show_withheld,
        caution=context.caution,
        has_read=context.has_read,
        build_source=partial(build_side_source, environment, context),
    )
    if not (children := pipeline.source.children):
        return Chain(pipeline.transforms, steps, environment.references)
    return TableChains(pipeline.transforms, children, steps, environment.references)


def build_source(environment: Environment, pipeline: Pipeline, context: RunContext) -> Source:
    found, sources = Collector(), dict[str | None, Source]()
    environment = environment.with_values(pipeline.routes[0].values)
    for table, spec in pipeline.source.tables.items():
        own = (
            replace(context, incremental=False, table=None if table else context.table) if context.children else context
        )
        with found.attempt():
            sources[table] = _adapter(environment, "source", spec.connection, spec.type, spec.options, spec.at, own)
    found.raise_any()
    return SourceWithChildren(pipeline.source, sources, context.incremental) if context.children else sources[None]


def build_side_source(
    environment: Environment, context: RunContext, block: Mapping[str, Any], role: FileRole = "lookup"
) -> Source:
    """A source that a run consults, such as a lookup's. It is read whole each time, and keeps no state."""
    spec = parse(SourceSpec, block, "a source")
    if spec.incremental:
        problem, hint = "this source is read whole by every run", "Remove 'incremental'."
        raise CartageError(problem, hint, location=spec.at("incremental"), code="invalid_option")
    if spec.children:
        problem, hint = "this source is one table", "Remove 'children'."
        raise CartageError(problem, hint, location=spec.at("children"), code="invalid_option")

    def has_read(_: FileRole, name: str, content: str) -> None:
        context.has_read(role, name, content)

    whole = replace(
        context, incremental=False, as_dicts=False, retry=False, has_read=has_read, table=None, children=Children()
    )
    source: Source = _adapter(environment, "source", spec.connection, spec.type, spec.options, spec.at, whole)
    return source


def build_destination(environment: Environment, route: Route, context: RunContext) -> Destination:
    spec, environment = route.destination, environment.with_values(route.values)
    built: Destination = _adapter(environment, "destination", spec.connection, None, spec.options, spec.at, context)
    return built


def assemble(
    environment: Environment,
    pipeline: Pipeline,
    route: Route,
    context: RunContext,
    engine: str | None,
    chain: Chain | None = None,
) -> Parts:
    """Reports the mistakes of all parts together."""
    found, spec = Collector(), route.destination
    pipeline, environment = pipeline.of(route), environment.with_values(route.values)
    with found.attempt():
        chain = chain or build_chain(environment, pipeline, context)
        controls = _controls(environment, pipeline, context, chain)
    with found.attempt():
        source = build_source(environment, pipeline, context)
    with found.attempt():
        destination = build_destination(environment, route, context)
        _check_nesting(pipeline, route, destination)
        destination, ledger = _under_the_ledger(environment, destination, route)
    with found.attempt():
        corrections = read_corrections(environment, pipeline, route, context)
    in_the_project = pipeline.at("engine") if pipeline.engine else environment.project.settings.at("defaults")
    with found.attempt(), located(None if engine else in_the_project):
        engine_name = engine or pipeline.engine or environment.project.settings.defaults.engine
        runner = load_engine(engine_name)
    found.raise_any()
    assert chain is not None
    try:
        with located(pipeline.at("engine") if pipeline.engine else spec.at("connection")):
            runner.check(source, destination)
    except CartageError:
        if engine or pipeline.engine:
            raise
        engine_name, runner = _SERVES_ALL, load_engine(_SERVES_ALL)
    chain.source_column.is_left_out = destination.capabilities.replaces_file
    # Python steps may rely on the file's own spelling; after them the destination's mapping is taken literally.
    if not chain.has("map", "filter", "batch", "frame"):
        made = {name for step in pipeline.transforms for name in (step.rename or {}).values()}
        for table, child in pipeline.source.children.items():
            made |= {f"{table}.{name}" for step in child.transforms for name in (step.rename or {}).values()}
        source.expect({*destination.expected_fields(), *ledger.key, *ledger.group_by} - made)
    takes_dicts = _which_take_dicts(chain, destination)
    if takes_dicts[0]:
        source.prefer_dicts(to_the_end=all(takes_dicts))
    return Parts(
        context, source, chain, destination, runner, engine_name, ledger, pipeline.source, corrections, controls
    )


def _which_take_dicts(chain: Chain, destination: Destination) -> list[bool]:
    """For each step, and then the destination.

    A file that can nest holds each record on its own, and is written from dicts as quickly as from a short frame.
    """
    can = destination.capabilities
    return [*(spec.kind in ROW_STEPS for spec, _ in chain.steps), can.replaces_file and can.nests]


def _controls(environment: Environment, pipeline: Pipeline, context: RunContext, chain: Chain) -> list[Control]:
    if not pipeline.controls:
        return []
    from cartage_core.pipelines.controls.control import build_controls

    return build_controls(environment, pipeline, context, chain)


def _check_nesting(pipeline: Pipeline, route: Route, destination: Destination) -> None:
    spec = route.destination
    if pipeline.source.children and not destination.capabilities.nests:
        problem = f"this destination cannot take the 'children' at {pipeline.source.at('children')}"
        hint = "They go to SAP, to OData, or to a file in json, jsonl or xml. Load flat tables by a pipeline each."
        raise CartageError(problem, hint, location=spec.at("connection"), code="invalid_option")
    if pipeline.source.children and "group_by" in spec.options:
        problem, hint = "with 'children', each row of the source is one document", "Write 'key' in place of 'group_by'."
        raise CartageError(problem, hint, location=spec.at("group_by"), code="invalid_option")


def _adapter(
    environment: Environment,
    kind: Literal["source", "destination"],
    connection: str | None,
    type_name: str | None,
    options: Block,
    at: Callable[[str], Location | None],
    context: RunContext,
) -> Any:
    found, config = Collector(), Block()
    with located(at("connection" if connection else "type")):
        cls = adapter_as(environment.project, connection, kind) if connection else load_adapter(kind, type_name or "")
        with found.attempt():
            config = environment.connection(connection) if connection else config
        with found.attempt():
            options = _resolved(environment, options, cls)
            environment.references.hide_literals(options.get("with"))
        options = with_table_name(options, context.table, cls.capabilities.table_options)
        if found.errors and cls.options_model:
            found.errors += unknown_keys(cls.options_model, options, f"this {kind}")
        found.raise_any()
        if not cls.options_model:  # a plugin, which knows nothing of lines
            config, options = plain(config), plain(options)
        adapter = cls(config, options, environment.project.root)
        adapter.bind(context)
    return adapter


def _resolved(environment: Environment, options: Block, cls: type[Adapter]) -> Block:
    references = environment.references
    resolved: Block = references.resolve(options)
    for key in (key for key in cls.sql_options if key in options):
        resolved[key] = references.resolve_in_sql(options[key], backslash_may_escape=cls.backslash_may_escape)
    return resolved


def unknown_keys(model: Any, block: Block, what: str) -> list[CartageError]:
    """Misspelt keys show even in a block whose references cannot be resolved."""
    found = Collector()
    with found.attempt():
        parse(model, block, what)
    return [error for error in found.errors if error.code == "unknown_option"]


def _under_the_ledger(environment: Environment, destination: Any, route: Route) -> tuple[Destination, LedgerOptions]:
    """The destination as the run sees it, and what the pipeline says about its ledger."""
    options, name = ledger_options(environment, destination.capabilities, route), route.destination.connection
    if destination.capabilities.delivery == "posting" or not options.ledger:
        return destination, options
    scope = {"type": environment.project.connection(name).type, "connection": name}
    settings = environment.with_values(route.values).connection(name)
    address = digest(shown(settings))  # the name is the same in every environment
    return WritesAsPosts(destination, PostingTerms(scope, address=address)), options


def posting_terms(environment: Environment, route: Route, context: RunContext) -> PostingTerms | None:
    """As `Parts.terms`, without the source and the steps."""
    return _terms(_under_the_ledger(environment, build_destination(environment, route, context), route)[0])


def _terms(destination: Destination) -> PostingTerms | None:
    return cast(PostingDestination, destination).terms() if destination.capabilities.delivery == "posting" else None


def may_post(can: DestinationCapabilities, route: Route) -> bool:
    """Whether its destination posts documents, by nature or because the pipeline asks for a ledger."""
    # A plugin may have an option of its own by that name, so only `true` or a reference is taken to be ours.
    ledger = route.destination.options.get("ledger")
    return can.delivery == "posting" or (can.optional_ledger and (ledger is True or "${" in str(ledger)))


def ledger_options(environment: Environment, can: DestinationCapabilities, route: Route) -> LedgerOptions:
    given = route.destination.options
    if not may_post(can, route):
        return LedgerOptions.model_validate({"ledger": False})
    own = given.holding({key: given[key] for key in LedgerOptions.model_fields if key in given})
    options = parse(LedgerOptions, environment.with_values(route.values).references.resolve(own), "the ledger")
    return options if options.key else options.model_copy(update={"key": route.default_key})
