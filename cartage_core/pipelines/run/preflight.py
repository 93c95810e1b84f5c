"""The checks of a pipeline that need resolved values. `validate` makes them, and so does the start of every run.

Those that need only the YAML are the project's own (`Project.members`, `DependencyGraph.mistakes`), so that Dagster
makes them as it loads.
"""

from __future__ import annotations

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.config.project.project import Project
from cartage_core.errors import CartageError, Collector, ResendUnconfirmed, located
from cartage_core.ledger.ledger import open_ledger
from cartage_core.pipelines.assembly import Parts, assemble, ledger_options, run_context
from cartage_core.pipelines.connections import destination_capabilities
from cartage_core.pipelines.environment import Environment, open_environment
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.pipelines.run.outputs import check_inputs_stay, check_outputs
from cartage_core.pipelines.run.partitioned import check_partitioned
from cartage_core.results import RunResult
from cartage_core.transforms.chain import Chain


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


def check_confirmed(environment: Environment, options: RunOptions) -> None:
    """In a protected environment, what cannot be undone needs its name."""
    for is_asked, what in [(options.resend, "sending documents again"), (options.replace, "replacing tables")]:
        if is_asked and options.mode == "post":
            environment.project.check_confirmed(environment.name, options.confirm, what)


def check_options(parts: Parts, options: RunOptions) -> None:
    """Some flags fit only some destinations."""
    if options.replace and parts.context.partition:
        raise CartageError("every run replaces its partition", "Leave --replace out.", code="invalid_option")
    if options.replace and parts.destination.capabilities.delivery != "dlt_load":
        problem = f"--replace is for dlt's tables, and {parts.context.run_name} loads none"
        raise CartageError(problem, "Use --full-refresh, or name one of several destinations.", code="invalid_option")
    if options.simulate and parts.terms is None:
        problem = f"--simulate needs a destination with a test run, such as SAP, and {parts.context.run_name} has none"
        raise CartageError(problem, "Use --dry-run, or name one of several destinations.")
    if options.limit is not None and parts.terms is None:
        problem = f"--limit needs a destination that posts documents, and {parts.context.run_name} posts none"
        raise CartageError(problem, "Leave it out, or name one of several destinations.")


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
    ledgers = [
        ledger_options(environment, destination_capabilities(environment.project, route), route) for route in routes
    ]
    if not any(one.ledger and (one.key or one.group_by) for one in ledgers):
        lacking = "no 'key'" if any(one.ledger for one in ledgers) else "no ledger"
        hint = f"The destination at {routes[0].destination.at()} must post documents, with a ledger and a 'key'."
        raise CartageError(f"'{name}' has {lacking}, so this lookup can find nothing", hint, code="bad_dependency")


def check_before_running(project: Project, pipeline: Pipeline, routes: list[Route], options: RunOptions) -> None:
    """With several destinations, a mistake in the last must not show only after the first has loaded."""
    found, meanings = Collector(), list[str | None]()
    with open_environment(project, options.env) as environment:
        for route in routes:
            with found.attempt():
                context = run_context(environment, pipeline, route, RunResult())
                parts = assemble(environment, pipeline, route, context, options.engine)
                check_route(environment.with_values(route.values), pipeline.of(route), parts)
                check_options(parts, options)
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
