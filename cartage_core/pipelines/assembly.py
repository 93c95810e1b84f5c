"""From a pipeline's model to the objects that run it. Nothing here moves data or opens a connection."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from cartage_core import registry
from cartage_core.config.project.pipeline import LedgerOptions, Pipeline, Route
from cartage_core.config.yaml.blocks import Block, plain
from cartage_core.config.yaml.model import parse
from cartage_core.contracts.adapters import Described, DltNative, ExpectsFields, MatchesHeaders, RecordSink, Source
from cartage_core.contracts.context import Bindable, RunContext
from cartage_core.contracts.engines import FlowEngine
from cartage_core.contracts.posting import PostingSink
from cartage_core.contracts.steps import StepContext
from cartage_core.engines.python import PythonEngine
from cartage_core.errors import CartageError, Collector, Location, located
from cartage_core.pipelines.connections import adapter_class
from cartage_core.pipelines.environment import Environment
from cartage_core.pipelines.keys import created_keys
from cartage_core.pipelines.plugin_sink import WritesAsPosts
from cartage_core.results import RunResult
from cartage_core.transforms.chain import Chain
from cartage_core.transforms.rows import ROW_STEPS

_NOTES_KEPT = 200


@dataclass(frozen=True)
class Parts:
    context: RunContext
    source: Source
    chain: Chain
    destination: Any
    engine: Any
    poster: PostingSink | None  # the destination, where it posts documents
    ledger: LedgerOptions


def new_run_id() -> str:
    return dt.datetime.now(dt.UTC).strftime("%Y%m%dT%H%M%S%fZ")


def run_context(
    environment: Environment, pipeline: Pipeline, route: Route, result: RunResult, *, retry: bool = False
) -> RunContext:
    """Its notes and cautions land in `result`."""

    def add(lines: list[str], text: str) -> None:
        text = environment.references.mask(text) if len(lines) < _NOTES_KEPT else "(and more)"
        if text not in lines:
            lines.append(text)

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
        batch_size=size,
        incremental=_is_on(incremental),
        as_dicts=any(step.kind in ROW_STEPS for step in pipeline.transforms),
        retry=retry,
    )


def _is_on(value: Any) -> bool:
    """A reference gives text, which the source's model reads as pydantic does."""
    return bool(value) and str(value).lower() not in ("0", "off", "f", "false", "n", "no")


def engine_name(environment: Environment, pipeline: Pipeline, asked: str | None) -> str:
    return asked or pipeline.engine or environment.project.settings.defaults.engine


def build_chain(environment: Environment, pipeline: Pipeline, context: RunContext) -> Chain:
    steps = StepContext(environment.project.root, context.batch_size, partial(created_keys, environment))
    return Chain(pipeline.transforms, steps, environment.references)


def build_source(environment: Environment, pipeline: Pipeline, context: RunContext) -> Source:
    spec = pipeline.source
    source: Source = _adapter(environment, "source", spec.connection, spec.type, spec.options, spec.at, context)
    return source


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
    with found.attempt():
        chain = chain or build_chain(environment, pipeline, context)
    with found.attempt():
        source = build_source(environment, pipeline, context)
    with found.attempt():
        destination = _adapter(environment, "destination", spec.connection, None, spec.options, spec.at, context)
        poster, ledger = _posting(environment, destination, route, context)
    where = (
        None if engine else pipeline.at("engine") if pipeline.engine else environment.project.settings.at("defaults")
    )
    with found.attempt(), located(where):
        runner = registry.load("engine", engine_name(environment, pipeline, engine))()
    found.raise_any()
    assert chain is not None
    with located(pipeline.at("engine") if pipeline.engine else spec.at("connection")):
        (runner if isinstance(runner, FlowEngine) else PythonEngine()).check(source, destination)
    # Python steps may rely on the file's own spelling; after them the destination's mapping is taken literally.
    if isinstance(source, MatchesHeaders) and not chain.has("map", "filter", "batch", "frame"):
        mapped = destination.expected_fields() if isinstance(destination, ExpectsFields) else ()
        made = {name for step in pipeline.transforms for name in (step.rename or {}).values()}
        source.expect({*mapped, *ledger.key, *ledger.group_by} - made)
    return Parts(context, source, chain, destination, runner, poster, ledger)


def _adapter(
    environment: Environment,
    kind: registry.Kind,
    connection: str | None,
    type_name: str | None,
    options: Block,
    at: Callable[[str], Location | None],
    context: RunContext,
) -> Any:
    found, config = Collector(), Block()
    with located(at("connection" if connection else "type")):
        cls = _class_of(environment, kind, connection) if connection else registry.load(kind, type_name or "")
        with found.attempt():
            config = environment.connection(connection) if connection else config
        with found.attempt():
            options = environment.references.resolve(options)
            environment.references.hide_literals(options.get("with"))
        if found.errors and isinstance(cls, Described):
            found.errors += unknown_keys(cls.options_model, options, f"this {kind}")
        found.raise_any()
        arguments = (config, options) if isinstance(cls, Described) else (plain(config), plain(options))
        adapter = cls(*arguments, environment.project.root)
        if hasattr(adapter, "run_name"):  # how plugins written for Cartage 0.5 ask for the pipeline's name
            adapter.run_name = context.pipeline
        if isinstance(adapter, Bindable):
            adapter.bind(context)
    return adapter


def _class_of(environment: Environment, kind: registry.Kind, connection: str) -> Any:
    try:
        return registry.load(kind, environment.project.connection(connection).type)
    except CartageError:
        adapter_class(environment.project, connection)  # a type that is no adapter at all is the connection's mistake
        raise


def unknown_keys(model: Any, block: Block, what: str) -> list[CartageError]:
    """Misspelt keys show even in a block whose references cannot be resolved."""
    found = Collector()
    with found.attempt():
        parse(model, block, what)
    return [error for error in found.errors if error.code == "unknown_option"]


def _posting(
    environment: Environment, destination: Any, route: Route, context: RunContext
) -> tuple[PostingSink | None, LedgerOptions]:
    spec = route.destination
    posts = isinstance(destination, PostingSink)
    if not posts and not isinstance(destination, RecordSink | DltNative):
        problem = (
            f"the destination of type '{environment.project.connection(spec.connection).type}' cannot take records"
        )
        raise CartageError(problem, "It needs the methods preview and write.", location=spec.at("connection"))
    if not posts and (spec.options.get("ledger") is not True or isinstance(destination, DltNative)):
        return None, LedgerOptions.model_validate({"ledger": False})
    own = spec.options.holding({key: spec.options[key] for key in LedgerOptions.model_fields if key in spec.options})
    options = parse(LedgerOptions, environment.references.resolve(own), "the ledger")
    scope = {"type": environment.project.connection(spec.connection).type, "connection": spec.connection}
    return (destination if posts else WritesAsPosts(destination, scope)), options
