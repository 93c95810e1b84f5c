"""Run a pipeline into one of its destinations."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.config.project.project import Project
from cartage_core.contracts.context import Services
from cartage_core.contracts.sources import Source
from cartage_core.ledger.keys import load_keys
from cartage_core.pipelines.assembly import assemble, new_run_id, result_of, run_context
from cartage_core.pipelines.corrections import mended, outdated_fixes
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.pipelines.delivery.direct import DirectDelivery
from cartage_core.pipelines.environment import open_environment
from cartage_core.pipelines.on_rejects import too_many_rejects
from cartage_core.pipelines.run.finish import documents_of, recorded, save_state
from cartage_core.pipelines.run.flow import RunFlow
from cartage_core.pipelines.run.gate import Gate
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.pipelines.run.preflight import check_confirmed, check_options, check_route
from cartage_core.pipelines.run.retry import Retry, RetrySource
from cartage_core.pipelines.run.start import Run, open_run
from cartage_core.progress import Phase
from cartage_core.results import RunResult
from cartage_core.state.provenance import new_provenance


def run_route(
    project: Project,
    pipeline: Pipeline,
    route: Route,
    options: RunOptions,
    services: Services | None = None,
    retry: Retry | None = None,
) -> RunResult:
    """Send what the source has, or with `retry` the open rejects.

    Rejects are part of the result. A FatalRunError carries the counts so far in its `result`.
    """
    pipeline, result = pipeline.of(route), replace(result_of(pipeline, route), run_id=new_run_id())
    with open_environment(project, options.env, services, route.values) as environment:
        check_confirmed(environment, options)
        environment.services.begin(Phase("starting"))
        result.provenance = new_provenance(project.root, environment.services)
        context = run_context(environment, pipeline, route, result, retry=retry is not None)
        context = replace(context, full_refresh=options.full_refresh, replace=options.replace)
        gate = Gate(environment, pipeline, route, context)
        parts = assemble(environment, pipeline, route, gate.context, options.engine)
        check_route(environment, pipeline, parts)
        check_options(parts, options)
        parts.destination.prepare(live=options.mode == "post")
        with open_run(environment, pipeline, parts, options, result) as run:
            source = RetrySource(run, retry) if retry else mended(parts.source, run.corrections)
            delivery = _delivery_for(run)
            with recorded(run, delivery, environment.references):
                if retry or not run.has_finished_a_load:
                    _deliver(run, source, delivery, gate)
                else:
                    delivery.abandon()
            if (chain := environment.services.rehearsed) is not None and options.mode == "dry_run":
                chain[route.run_name] = load_keys(run.ledger, run.unloaded, run.rehearsed)
            rule = project.on_rejects(pipeline)
            result.too_many_rejects = too_many_rejects(rule, result.rejected, partial(documents_of, run))
    return result


def _deliver(run: Run, source: Source, delivery: Delivery, gate: Gate) -> None:
    gate.check_ahead(run, source.fixes if isinstance(source, RetrySource) else {})
    run.parts.engine.drive(RunFlow(run, source, delivery))
    for warning in run.corrections.unmatched(lambda file: not run.is_elsewhere(file) if file else not run.resumes):
        run.parts.context.caution(warning)
    if not run.parts.key:
        for warning in outdated_fixes(run.ledger, run.tracer):
            run.parts.context.caution(warning)
    delivery.check_controls()
    delivery.finish()
    run.counts.begin(Phase("finishing"))
    save_state(run)


def _delivery_for(run: Run) -> Delivery:
    """Only the kind that is needed is imported, since start-up is most of a small run."""
    kind = run.parts.destination.capabilities.delivery
    if kind == "posting":
        from cartage_core.pipelines.delivery.first_rehearsal import FirstRehearsal
        from cartage_core.pipelines.delivery.posting import PostingDelivery

        return FirstRehearsal(run) if FirstRehearsal.fits(run) else PostingDelivery(run)
    if kind == "dlt_load":
        from cartage_core.pipelines.delivery.dlt_load import DltDelivery

        return DltDelivery(run)
    if run.parts.context.children:
        from cartage_core.pipelines.delivery.nested import NestedDelivery

        return NestedDelivery(run)
    return DirectDelivery(run)
