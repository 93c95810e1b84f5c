"""The step that runs one pipeline into one destination."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import dagster as dg

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.contracts.context import Services
from cartage_core.errors import CartageError, DecisionNeeded, FatalRunError
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.progress import OnProgress, Watcher
from cartage_core.results import RunResult
from cartage_dagster.automation import retry_policy, when_dependencies_ran
from cartage_dagster.columns import Sources, destination_columns
from cartage_dagster.metadata import ROWS_SHOWN, DltMetadata, rejects_metadata, run_metadata, table
from cartage_dagster.packages.file_transfer import download_sources
from cartage_dagster.pipelines.checks import LOAD_COMPLETE, NONE_IN_DOUBT, RouteChecks, check_specs
from cartage_dagster.pipelines.partitions import in_the_runs_partition
from cartage_dagster.pipelines.reconciled import RECONCILED, reconciled, reconciled_spec
from cartage_dagster.pipelines.specs import route_key, source_key
from cartage_dagster.project_view import ProjectView
from cartage_dagster.resources import resource_keys
from cartage_dagster.steps import PipelineConfig, StepRuntime, as_failure, of_every_step, progress_log
from cartage_dagster.translator import Specs

if TYPE_CHECKING:
    from cartage_core.pipelines.queries import Standing

_KeyOf = Callable[[Pipeline, Route], dg.AssetKey]
_CONFIG = PipelineConfig.to_fields_dict()  # once: inferring it for each asset would double the time to load


def route_asset(view: ProjectView, pipeline: Pipeline, route: Route, specs: Specs) -> dg.AssetsDefinition:
    spec = specs[route_key(view, pipeline, route)]
    sources = {table: specs[source_key(view, pipeline, table)].key for table in pipeline.source.tables}
    if view.settings(pipeline).automation and spec.automation_condition is None:  # a translator's own wins
        tables = pipeline.source.tables.items()
        outside = [sources[table] for table, source in tables if view.project.graph.resource(source) is None]
        spec = spec.replace_attributes(automation_condition=when_dependencies_ran(outside))
    name = view.claim("op or job", view.name(route.run_name), pipeline.at() if pipeline.table else pipeline.at("name"))
    can, connections = view.writes(route), view.connections_of(pipeline, route)

    def key_of(other: Pipeline, its_route: Route) -> dg.AssetKey:
        return specs[route_key(view, other, its_route)].key

    @dg.multi_asset(
        name=name,
        specs=[spec],
        check_specs=[
            *check_specs(spec, view.project.on_rejects(pipeline), can),
            *reconciled_spec(spec, pipeline, route, can),
        ],
        can_subset=True,
        config_schema=_CONFIG,
        required_resource_keys=resource_keys(view, connections),
        retry_policy=retry_policy(view.settings(pipeline)),
        pool=None if pipeline.partitions and can.delivery != "posting" else f"cartage_{name}",
    )
    def run(context: dg.AssetExecutionContext) -> Iterator[Any]:
        config = PipelineConfig(**context.op_execution_context.op_config | of_every_step(view, context))
        with as_failure(context, config, retries=not config.forgets):
            runtime = StepRuntime(view, context, connections, config)
            step = _PipelineStep(pipeline, in_the_runs_partition(context, pipeline, route), key_of, sources, runtime)
            yield from step.run(config) if context.selected_asset_keys else step.check_alone(config)

    return run


class _PipelineStep:
    """One run of a route's step: a load, a rehearsal, or its checks alone."""

    def __init__(
        self, pipeline: Pipeline, route: Route, key_of: _KeyOf, sources: Sources, runtime: StepRuntime
    ) -> None:
        self._pipeline, self._route, self._sources = pipeline, route, sources
        self._key, self._key_of = key_of(pipeline, route), key_of
        self._runtime, self._context = runtime, runtime.context
        self._selected_checks = {key.name for key in runtime.context.selected_asset_check_keys}
        self._checks = RouteChecks(self._key, self._selected_checks, pipeline, route, runtime)
        self._run = (runtime.project, pipeline, route)

    def run(self, config: PipelineConfig) -> Iterator[Any]:
        from cartage_core.pipelines.run.runner import run_route

        options, runtime, destination = self._options(config), self._runtime, self._route.destination
        connection = runtime.project.connection(destination.connection)
        loaded, progress = DltMetadata(self._context, destination.options, connection.envs), progress_log(self._context)
        download_sources(self._runtime, self._pipeline)
        services = replace(
            runtime.services,
            on_progress=progress.begin,
            on_dlt_load=loaded.record,
            on_warning=self._context.log.warning,
            rehearsed={} if options.mode == "dry_run" else None,
        )
        try:
            with progress:
                result = run_route(*self._run, options, services)
        except dg.DagsterExecutionInterruptedError:
            yield from self._stopped("The run was terminated.", _so_far(progress), options)
            raise
        except CartageError as error:
            if so_far := (error.result if isinstance(error, FatalRunError) else None) or _so_far(progress):
                yield from self._stopped("A fatal error ended the run.", so_far, options)
            raise
        self._log(result)
        if options.mode != "post":
            yield from self._rehearsed(result, options.mode)
            if options.mode == "dry_run":
                with progress_log(self._context) as later:
                    yield from self._rehearse_dependents(result, services, later.begin)
            return
        metadata = run_metadata(result, runtime.env)
        columns = destination_columns(self._pipeline, destination, self._sources, result.columns or None)
        yield dg.MaterializeResult(asset_key=self._key, metadata=metadata | columns | loaded.entries)
        standing = self._standing_if_readable()
        yield from self._checks.results(standing, result)
        if result.unresolved and NONE_IN_DOUBT not in self._selected_checks:
            doubt = self._checks.none_in_doubt(standing, result)
            raise dg.Failure(doubt.description, metadata=doubt.metadata, allow_retries=False)

    def check_alone(self, config: PipelineConfig) -> Iterator[dg.AssetCheckResult]:
        """From the state store, so that a check turns green once its records are settled."""
        self._require_lasting_state()
        if RECONCILED in self._selected_checks:  # first, as `load_complete` takes its word
            download_sources(self._runtime, self._pipeline)
            yield reconciled(self._key, self._pipeline, self._route, self._runtime, config)
        elif LOAD_COMPLETE in self._selected_checks:
            with suppress(CartageError):  # the account then says that the source cannot be reached
                download_sources(self._runtime, self._pipeline)
        yield from self._checks.results(self._standing(), None)

    def _rehearse_dependents(
        self, result: RunResult, services: Services, on_progress: OnProgress
    ) -> Iterator[dg.AssetObservation]:
        from cartage_dagster.pipelines.rehearsal import rehearse_dependents

        runtime, failed = self._runtime, []
        quiet = replace(runtime.services, rehearsed=services.rehearsed, on_progress=on_progress)
        for task, (other, error) in rehearse_dependents(runtime, self._route, result, quiet, self._options):
            name = task.route.run_name
            if other.held_back:
                runtime.log(logging.WARNING, f"{name} was not rehearsed: {'; '.join(other.held_back)}")
                continue
            self._log(other, f"{name} in ")
            yield _observation(self._key_of(task.pipeline, task.route), other, runtime.env, "dry_run")
            if error or other.too_many_rejects:
                failed.append(f"{name}: {error or other.too_many_rejects}")
        if failed:
            raise dg.Failure("\n".join(["The rehearsal of what depends on it failed.", *failed]), allow_retries=False)

    def _standing(self) -> "Standing":
        from cartage_core.pipelines.queries import standing

        return standing(*self._run, self._runtime.env, self._runtime.services)

    def _standing_if_readable(self) -> "Standing | None":
        """After a run, whose outcome must not depend on one more reading of the store."""
        try:
            return self._standing()
        except CartageError as error:
            self._runtime.log(logging.WARNING, f"The load's account could not be read: {error}")
            return None

    def _options(self, config: PipelineConfig) -> RunOptions:
        self._require_lasting_state()
        if config.forgets and (self._context.retry_number or "dagster/retry_number" in self._context.run.tags):
            problem = "an automatic retry of a run with full_refresh, replace or new_load would send its records again"
            raise DecisionNeeded(problem, "Launch a run without that run config: it sends what is missing.")
        if config.offline or config.accept or config.reason:
            problem = f"offline, accept and reason are for the check '{RECONCILED}', and this run loads"
            raise CartageError(problem, "Execute that check alone, or remove them.", code="invalid_option")
        flags = config.model_dump(exclude={"preview", "offline", "accept", "reason"})
        return RunOptions(
            env=self._runtime.env, sample=config.preview, rejects_in_store=not self._runtime.shared_disk, **flags
        )

    def _require_lasting_state(self) -> None:
        from cartage_core.pipelines.queries import needs_state

        if not self._runtime.state_is_lost:
            return
        env = self._runtime.env
        remedy = f"Point state.{env} at an s3 connection, or set CARTAGE_SHARED_DISK=1 if all steps share a disk."
        if needs_state(*self._run):
            problem = f"{self._pipeline.name} needs its state, and a local folder does not outlive this step"
            raise CartageError(problem, remedy, location=self._runtime.project.settings.at("state", env))
        self._context.log.warning(f"Rejects are written to a disk that may not outlive this step. {remedy}")

    def _stopped(self, why: str, result: RunResult | None, options: RunOptions) -> Iterator[Any]:
        """What was committed before the end is on record, and so is what it left in doubt."""
        is_real = options.mode == "post"
        if result:
            self._log(result)
            metadata = run_metadata(result, self._runtime.env) | ({} if is_real else {"mode": options.mode})
            yield dg.AssetObservation(self._key, why, metadata=metadata)
        yield from self._checks.still_failing(self._standing_if_readable(), result if is_real else None)

    def _rehearsed(self, result: RunResult, mode: str) -> Iterator[Any]:
        """Nothing was written, so the asset is not materialized, and no check that fails has been mended."""
        yield _observation(self._key, result, self._runtime.env, mode)
        yield from self._checks.still_failing(self._standing_if_readable(), None)
        if result.too_many_rejects:
            problem = f"{result.rejected} record(s) would be rejected, which 'on_rejects' does not tolerate."
            raise dg.Failure(problem, metadata=_first_rejects(result) | rejects_metadata(result), allow_retries=False)

    def _log(self, result: RunResult, whose: str = "") -> None:
        for note in result.notes:
            self._runtime.log(logging.INFO, note)
        for caution in result.cautions:
            self._runtime.log(logging.WARNING, caution)
        self._context.log.info(f"{whose}{self._runtime.env}: {_counts(result)}")


def _observation(key: dg.AssetKey, rehearsal: RunResult, env: str, mode: str) -> dg.AssetObservation:
    metadata = run_metadata(rehearsal, env) | {"mode": mode} | _first_rejects(rehearsal)
    return dg.AssetObservation(key, "A rehearsal: nothing was written.", metadata=metadata)


def _first_rejects(result: RunResult) -> dict[str, Any]:
    rows = [{"file:line": one.source, "cause": one.cause, "message": one.message} for one in result.errors]
    return {"rejects": table(rows[:ROWS_SHOWN])} if rows else {}


def _so_far(progress: Watcher) -> RunResult | None:
    """The counts of a run that returned none, if it has come as far as reading."""
    result = progress.phase.result if progress.phase else None
    return result if result and result.read else None


def _counts(result: RunResult) -> str:
    line = f"read {result.read}, loaded {result.ok}, skipped {result.skipped}, rejected {result.rejected}"
    rest = {"in doubt": result.in_doubt, "not sent": result.not_sent}
    return line + "".join(f", {label} {count}" for label, count in rest.items() if count)
