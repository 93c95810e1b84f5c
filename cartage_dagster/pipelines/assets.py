"""The step that runs one pipeline into one destination."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import dagster as dg

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.contracts.destinations import DestinationCapabilities
from cartage_core.errors import CartageError, DecisionNeeded, FatalRunError
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.results import RunResult
from cartage_dagster.automation import retry_policy
from cartage_dagster.columns import destination_columns
from cartage_dagster.metadata import DltMetadata, rejects_metadata, run_metadata
from cartage_dagster.packages.file_transfer import download_resource
from cartage_dagster.pipelines.specs import route_key, source_key
from cartage_dagster.project_view import ProjectView
from cartage_dagster.resources import resource_keys
from cartage_dagster.steps import PipelineConfig, StepRuntime, as_failure
from cartage_dagster.translator import Specs

NO_REJECTS = "no_rejects"
NONE_IN_DOUBT = "none_in_doubt"
_PROGRESS_SECONDS = 30
_CONFIG = PipelineConfig.to_fields_dict()  # once: inferring it for each asset would double the time to load


def route_asset(view: ProjectView, pipeline: Pipeline, route: Route, specs: Specs) -> dg.AssetsDefinition:
    spec, source = specs[route_key(view, pipeline, route)], specs[source_key(view, pipeline)].key
    name = view.claim("op or job", view.name(route.run_name), pipeline.at("name"))
    can = view.writes(route)
    # A run makes sure that no other destination writes its file, so it needs their resources too.
    routes = [one for one in pipeline.routes if view.writes(one).replaces_file] if can.replaces_file else [route]
    connections = view.project.connections_used(pipeline, routes)

    @dg.multi_asset(
        name=name,
        specs=[spec],
        check_specs=_check_specs(spec.key, pipeline, can),
        can_subset=True,
        config_schema=_CONFIG,
        required_resource_keys=resource_keys(view, connections),
        retry_policy=retry_policy(view.settings(pipeline)),
        pool=f"cartage_{name}",
    )
    def run(context: dg.AssetExecutionContext) -> Iterator[Any]:
        config = PipelineConfig(**context.op_execution_context.op_config)
        with as_failure(context, config, retries=not config.forgets):
            step = _PipelineStep(pipeline, route, spec.key, source, StepRuntime(view, context, connections, config))
            yield from step.run(config) if context.selected_asset_keys else step.check_alone()

    return run


def _check_specs(key: dg.AssetKey, pipeline: Pipeline, can: DestinationCapabilities) -> list[dg.AssetCheckSpec]:
    """Only a destination that posts records one by one can leave any in doubt."""
    blocking = pipeline.on_rejects == "error"
    rejects = dg.AssetCheckSpec(NO_REJECTS, asset=key, description="Fails if a record is rejected.", blocking=blocking)
    doubt = dg.AssetCheckSpec(NONE_IN_DOUBT, asset=key, description="Fails while a record is in doubt.", blocking=True)
    return [rejects, doubt] if can.delivery == "posting" or can.optional_ledger else [rejects]


class _PipelineStep:
    def __init__(
        self, pipeline: Pipeline, route: Route, key: dg.AssetKey, source: dg.AssetKey, runtime: StepRuntime
    ) -> None:
        self._pipeline, self._route, self._key, self._source = pipeline, route, key, source
        self._runtime, self._context = runtime, runtime.context
        self._selected_checks = {key.name for key in runtime.context.selected_asset_check_keys}
        self._run = (runtime.project, pipeline, route)

    def run(self, config: PipelineConfig) -> Iterator[Any]:
        from cartage_core.pipelines.run.runner import run_route

        options, runtime, destination = self._options(config), self._runtime, self._route.destination
        connection = runtime.project.connection(destination.connection)
        loaded = DltMetadata(self._context, destination.options, connection.envs)
        if (read := runtime.project.graph.resource(self._pipeline)) and runtime.transfers_files:
            download_resource(runtime, *read)
        services = replace(runtime.services, on_progress=_progress(self._context), on_dlt_load=loaded.record)
        try:
            result = run_route(*self._run, options, services)
        except FatalRunError as error:
            if error.result:
                yield from self._interrupted(error.result)
            raise
        self._log(result)
        metadata = run_metadata(result, runtime.env)
        if options.mode != "post":
            yield from self._rehearsed(result, metadata | {"mode": options.mode})
            return
        columns = destination_columns(self._pipeline, destination, self._source, result.columns or None)
        yield dg.MaterializeResult(asset_key=self._key, metadata=metadata | columns | loaded.entries)
        yield from self._checks(result.rejected, result.unresolved, rejects_metadata(result))

    def check_alone(self) -> Iterator[dg.AssetCheckResult]:
        """From the state store, so that a check turns green once its records are settled."""
        from cartage_core.pipelines.commands.state import standing

        self._require_lasting_state()
        found = standing(*self._run, self._runtime.env, self._runtime.services)
        yield from self._checks(found.account.open, found.unresolved, {})

    def _options(self, config: PipelineConfig) -> RunOptions:
        self._require_lasting_state()
        if config.forgets and (self._context.retry_number or "dagster/retry_number" in self._context.run.tags):
            problem = "an automatic retry of a run with full_refresh or new_load would send its records again"
            raise DecisionNeeded(problem, "Launch a run without that run config: it sends what is missing.")
        flags = config.model_dump(exclude={"preview"})
        return RunOptions(
            env=self._runtime.env, sample=config.preview, rejects_in_store=not self._runtime.shared_disk, **flags
        )

    def _require_lasting_state(self) -> None:
        from cartage_core.pipelines.commands.state import needs_state

        if not self._runtime.state_is_lost:
            return
        env = self._runtime.env
        remedy = f"Point state.{env} at an s3 connection, or set CARTAGE_SHARED_DISK=1 if all steps share a disk."
        if needs_state(*self._run):
            problem = f"{self._pipeline.name} needs its state, and a local folder does not outlive this step"
            raise CartageError(problem, remedy, location=self._runtime.project.settings.at("state", env))
        self._context.log.warning(f"Rejects are written to a disk that may not outlive this step. {remedy}")

    def _checks(self, rejected: int, in_doubt: int, metadata: dict[str, Any]) -> Iterator[dg.AssetCheckResult]:
        if NO_REJECTS in self._selected_checks:
            export = f"cartage rejects export {self._pipeline.name} -e {self._runtime.env}"
            remedy = f"Fix them with '{export}' and 'cartage retry'."
            yield dg.AssetCheckResult(
                asset_key=self._key,
                check_name=NO_REJECTS,
                passed=not rejected,
                severity=dg.AssetCheckSeverity[self._pipeline.on_rejects.upper()],
                description=f"{rejected} record(s) rejected. {remedy}" if rejected else None,
                metadata={"rejected": rejected, **metadata},
            )
        if NONE_IN_DOUBT in self._selected_checks:
            yield self._doubt(in_doubt)
        elif in_doubt and self._context.selected_asset_keys:
            raise dg.Failure(self._doubt(in_doubt).description, allow_retries=False)

    def _doubt(self, in_doubt: int) -> dg.AssetCheckResult:
        listing = f"cartage ledger list {self._pipeline.name} -e {self._runtime.env}"
        remedy = f"Look up what '{listing}' shows, then 'cartage ledger resolve'."
        return dg.AssetCheckResult(
            asset_key=self._key,
            check_name=NONE_IN_DOUBT,
            passed=not in_doubt,
            description=f"{in_doubt} record(s) may or may not be committed. {remedy}" if in_doubt else None,
            metadata={"in_doubt": in_doubt},
        )

    def _interrupted(self, result: RunResult) -> Iterator[Any]:
        """What was committed before a fatal error is on record, and so is what it left in doubt."""
        self._log(result)
        metadata = run_metadata(result, self._runtime.env)
        yield dg.AssetObservation(self._key, "A fatal error ended the run.", metadata=metadata)
        if result.unresolved and NONE_IN_DOUBT in self._selected_checks:
            yield self._doubt(result.unresolved)

    def _rehearsed(self, result: RunResult, metadata: dict[str, Any]) -> Iterator[dg.AssetObservation]:
        """Nothing was written, so neither the asset nor its checks get a new result."""
        yield dg.AssetObservation(self._key, "A rehearsal: nothing was written.", metadata=metadata)
        if result.rejected and self._pipeline.on_rejects == "error":
            problem = f"{result.rejected} record(s) would be rejected."
            raise dg.Failure(problem, metadata=rejects_metadata(result), allow_retries=False)

    def _log(self, result: RunResult) -> None:
        for note in result.notes:
            self._runtime.log(logging.INFO, note)
        for caution in result.cautions:
            self._runtime.log(logging.WARNING, caution)
        self._context.log.info(f"{self._runtime.env}: {_counts(result)}")


def _progress(context: dg.AssetExecutionContext) -> Callable[[RunResult], None]:
    last = time.monotonic()

    def report(result: RunResult) -> None:
        nonlocal last
        if time.monotonic() - last >= _PROGRESS_SECONDS:
            last = time.monotonic()
            context.log.info(f"So far: {_counts(result)}")

    return report


def _counts(result: RunResult) -> str:
    return f"read {result.read}, loaded {result.ok}, skipped {result.skipped}, rejected {result.rejected}"
