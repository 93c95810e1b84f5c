"""The checks of a pipeline that need resolved values. `validate` makes them, and so does the start of every run.

Those that need only the YAML are the project's own (`Project.members`, `DependencyGraph.mistakes`), so that Dagster
makes them as it loads.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.config.project.project import Project
from cartage_core.contracts.destinations import DestinationCapabilities
from cartage_core.errors import CartageError, Collector, ResendUnconfirmed, located
from cartage_core.ledger.ledger import open_ledger
from cartage_core.pipelines.assembly import Parts, assemble, build_destination, ledger_options, run_context
from cartage_core.pipelines.environment import Environment, open_environment
from cartage_core.pipelines.inputs import others_inputs, own_input
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.pipelines.run.partitioned import check_partitioned
from cartage_core.plugins import load_adapter
from cartage_core.results import RunResult
from cartage_core.state.checkpoint import STATE
from cartage_core.state.folder import VERSION, json_line
from cartage_core.state.hashing import digest
from cartage_core.state.history import HISTORY
from cartage_core.transforms.chain import Chain

OUTPUT = "output.json"


def check_route(environment: Environment, pipeline: Pipeline, parts: Parts) -> None:
    """What a run starts with. It runs one pipeline whatever comes before it, so an unknown `depends_on` only warns."""
    if pipeline.depends_on:
        for mistake in environment.project.graph.unknown_names(pipeline):
            parts.context.caution(str(mistake))
    check_lookups(environment, parts.chain)
    check_partitioned(environment, pipeline, parts)
    if parts.destination.capabilities.replaces_file:
        check_inputs_stay(environment, pipeline, parts)
        if len(pipeline.routes) > 1:
            check_outputs(environment, pipeline, {})


def check_replace(parts: Parts, options: RunOptions) -> None:
    can = parts.destination.capabilities
    if options.replace and parts.context.partition:
        raise CartageError("every run replaces its partition", "Leave --replace out.", code="invalid_option")
    if options.replace and can.delivery != "dlt_load":
        problem = f"--replace is for dlt's tables, and {parts.context.run_name} loads none"
        raise CartageError(problem, "Use --full-refresh, or name one of several destinations.", code="invalid_option")


def check_confirmed(environment: Environment, options: RunOptions) -> None:
    """In a protected environment, what cannot be undone needs its name."""
    for is_asked, what in [(options.resend, "sending documents again"), (options.replace, "replacing tables")]:
        if is_asked and options.mode == "post":
            environment.project.check_confirmed(environment.name, options.confirm, what)


def check_options(parts: Parts, options: RunOptions) -> None:
    """Some flags fit only some destinations."""
    check_replace(parts, options)
    if options.simulate and parts.terms is None:
        raise CartageError("--simulate needs a destination with a test run, such as SAP", "Use --dry-run.")
    if options.limit is not None and parts.terms is None:
        raise CartageError("--limit needs a destination that posts documents, such as SAP", "Leave it out.")


def check_lookups(environment: Environment, chain: Chain) -> None:
    """Without a ledger that knows keys, a lookup would reject every record, or give each its default."""
    found = Collector()
    for lookup in (spec.lookup for spec, _ in chain.steps):
        if lookup and lookup.pipeline:
            with found.attempt(), located(lookup.at("pipeline")):
                _check_ledgers(environment, lookup.pipeline)
    found.raise_any()


def _check_ledgers(environment: Environment, name: str) -> None:
    _, routes = environment.project.graph.looked_up(name)
    ledgers = [ledger_options(environment, _capabilities(environment, route), route) for route in routes]
    if not any(one.ledger and (one.key or one.group_by) for one in ledgers):
        lacking = "no 'key'" if any(one.ledger for one in ledgers) else "no ledger"
        hint = f"The destination at {routes[0].destination.at()} must post documents, with a ledger and a 'key'."
        raise CartageError(f"'{name}' has {lacking}, so this lookup can find nothing", hint, code="bad_dependency")


def check_inputs_stay(environment: Environment, pipeline: Pipeline, parts: Parts, *, connect: bool = True) -> None:
    """A destination's file is none of its own pipeline's inputs, or of the project's files.

    It may be written for another pipeline to read. But a file that this one did not write last time is not its
    output, unless the reader's `depends_on` says so. Without `connect`, a remote state store is not asked about that.
    """
    path, run_name = parts.destination.output_path(), parts.context.run_name
    name = environment.project.relative(path)
    place = next(route.destination.at() for route in pipeline.routes if route.run_name == run_name)
    if own := own_input(environment, pipeline, path):
        raise own.refusal(name, "Set another 'file', or another 'path' on the connection.", place)
    may_ask = connect or environment.store.capabilities.local
    if not path.exists() or not may_ask or _has_written(environment, run_name, path):
        return
    for other in others_inputs(environment, path):
        if other.reader is None or {pipeline.name, pipeline.label, pipeline.path.stem}.isdisjoint(
            other.reader.depends_on
        ):
            hint = f"Set another 'file'. If {pipeline.name} is to write it from now on, remove the file first"
            hint += f", or add 'depends_on: [{pipeline.name}]' to {other.reader.name}." if other.reader else "."
            raise other.refusal(name, hint, place)


def note_output(environment: Environment, parts: Parts) -> None:
    """Before a run writes its file: so that later runs know it for their own."""
    if parts.destination.capabilities.replaces_file and not parts.context.retry:
        folder = environment.state_folder(parts.context.run_name)
        noted = _noted(environment, parts.destination.output_path())
        if folder.store.get(folder.key(OUTPUT)) != noted:
            folder.store.put(folder.key(OUTPUT), noted)


def _noted(environment: Environment, path: Path) -> bytes:
    return json_line({"version": VERSION, "file": digest(environment.project.relative(path))})


def _has_written(environment: Environment, run_name: str, path: Path) -> bool:
    """In any environment with the same store, since they often share an output folder too.

    Earlier releases did not note their file, so any run of theirs counts.
    """
    own = environment.state_folder(run_name)
    for folder in (replace(own, env=env) for env in environment.project.settings.environments):
        noted = own.store.get(folder.key(OUTPUT))
        if noted == _noted(environment, path):
            return True
        if noted is None and any(own.store.get(folder.key(name)) is not None for name in (STATE, HISTORY)):
            return True
    return False


def check_outputs(environment: Environment, pipeline: Pipeline, writers: dict[Path, Route]) -> None:
    """No two destinations may write one file. `writers` has the files of other pipelines, and gains this one's."""
    for route in pipeline.routes:
        path = _output_file(environment, pipeline, route)
        if path and (first := writers.setdefault(path, route)).run_name != route.run_name:
            file, place = environment.project.relative(path), route.destination.at()
            problem = f"{file} is also written by the destination at {first.destination.at()}"
            raise CartageError(problem, "Give each its own 'file'.", location=place, code="output_clash")


def _output_file(environment: Environment, pipeline: Pipeline, route: Route) -> Path | None:
    with suppress(CartageError):  # a destination that cannot be built writes nothing, and its own run says why
        if _capabilities(environment, route).replaces_file:
            context = run_context(environment, pipeline, route, RunResult())
            return build_destination(environment, route, context).output_path().resolve()
    return None


def _capabilities(environment: Environment, route: Route) -> DestinationCapabilities:
    adapter = load_adapter("destination", environment.project.connection(route.destination.connection).type)
    return cast(DestinationCapabilities, adapter.capabilities)


def check_before_running(project: Project, pipeline: Pipeline, routes: list[Route], options: RunOptions) -> None:
    """With several destinations, a mistake in the last must not show only after the first has loaded."""
    found, meanings = Collector(), list[str | None]()
    with open_environment(project, options.env) as environment:
        for route in routes:
            with found.attempt():
                context = run_context(environment, pipeline, route, RunResult())
                parts = assemble(environment, pipeline, route, context, options.engine)
                check_route(environment.with_values(route.values), pipeline.of(route), parts)
                check_replace(parts, options)
                if options.full_refresh and options.mode == "post" and not options.resend:
                    meanings.append(_documents_at_stake(environment, parts))
        found.raise_any()
    if any(meanings):
        raise ResendUnconfirmed("; ".join(filter(None, meanings)))


def _documents_at_stake(environment: Environment, parts: Parts) -> str | None:
    terms = parts.terms
    if terms is None or terms.updates or not terms.commits or not parts.ledger.ledger:
        return None
    with open_ledger(environment.state_folder(parts.context.run_name)) as ledger:
        ledger.describe({"creates": True})
        return ledger.resend_warning()
