"""The step that runs one pipeline into one destination."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import dagster as dg

from cartage_core.config.package.descriptor import Package, Resource
from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.errors import CartageError, DecisionNeeded, FatalRunError
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.results import RunResult
from cartage_dagster.automation import retry_policy
from cartage_dagster.checks import NO_REJECTS, NONE_IN_DOUBT, doubt_result, pipeline_checks, rejects_result
from cartage_dagster.columns import destination_columns
from cartage_dagster.failures import as_failure
from cartage_dagster.metadata import rejects_metadata, run_metadata
from cartage_dagster.packages.handover import collect
from cartage_dagster.pipelines.dlt_metadata import DltMetadata
from cartage_dagster.pipelines.specs import connections_of
from cartage_dagster.resources import resource_keys
from cartage_dagster.run_config import PipelineConfig
from cartage_dagster.scope import Scope
from cartage_dagster.surroundings import Surroundings

_PROGRESS_SECONDS = 30
_CONFIG = PipelineConfig.to_fields_dict()  # once: inferring it for each asset would double the time to load


@dataclass(frozen=True)
class Load:
    """One pipeline into one destination. `resource` is the package's resource that it reads, if any."""

    pipeline: Pipeline
    route: Route
    spec: dg.AssetSpec
    source: dg.AssetKey
    resource: tuple[Package, Resource] | None


def destination_asset(scope: Scope, load: Load) -> dg.AssetsDefinition:
    pipeline, route = load.pipeline, load.route
    name = scope.claim("op or job", scope.name(route.run_name), pipeline.at("name"))
    posts = scope.project.connection(route.destination.connection).type not in ("file", "dlt")
    connections = connections_of(scope, pipeline, [route])

    @dg.multi_asset(
        name=name,
        specs=[load.spec],
        check_specs=pipeline_checks(load.spec.key, pipeline, posts),
        can_subset=True,
        config_schema=_CONFIG,
        required_resource_keys=resource_keys(scope, connections),
        retry_policy=retry_policy(scope.settings(pipeline)),
        pool=f"cartage_{name}",
    )
    def run(context: dg.AssetExecutionContext) -> Iterator[Any]:
        config = PipelineConfig(**context.op_execution_context.op_config)
        with as_failure(retries=not config.forgets):
            step = _Step(load, context, Surroundings(scope, context, connections))
            yield from step.run(config) if context.selected_asset_keys else step.check_alone()

    return run


class _Step:
    def __init__(self, load: Load, context: dg.AssetExecutionContext, here: Surroundings) -> None:
        self._load, self._context, self._here = load, context, here
        self._pipeline, self._key = load.pipeline, load.spec.key
        self._run = (here.project, load.pipeline, load.route)

    def run(self, config: PipelineConfig) -> Iterator[Any]:
        from cartage_core.pipelines.run.runner import run_route

        options, here, destination = self._options(config), self._here, self._load.route.destination
        connection = here.project.connection(destination.connection)
        loaded = DltMetadata(self._context, destination.options, connection.envs)
        if self._load.resource and here.hands_files_over:
            package, resource = self._load.resource
            collect(here.project, package, resource.name, here.env, here.services)
        services = replace(here.services, on_progress=_progress(self._context), on_dlt_load=loaded.record)
        try:
            result = run_route(*self._run, options, services)
        except FatalRunError as error:
            if error.result:
                yield from self._interrupted(error.result)
                # dlt has taken these rows, and no ledger would keep a retry from appending them again.
                error.retryable &= not (error.result.ok and connection.type == "dlt")
            raise
        self._log(result)
        metadata = run_metadata(result, here.env)
        if options.mode != "post":
            yield from self._rehearsed(result, metadata | {"mode": options.mode})
            return
        columns = destination_columns(self._pipeline, destination, self._load.source, result.columns or None)
        yield dg.MaterializeResult(asset_key=self._key, metadata=metadata | columns | loaded.entries)
        yield from self._checks(result.rejected, result.unresolved, rejects_metadata(result))

    def check_alone(self) -> Iterator[dg.AssetCheckResult]:
        """From the state store, so that a check turns green once its records are settled."""
        from cartage_core.pipelines.commands.state import standing

        self._require_lasting_state()
        rejected, in_doubt = standing(*self._run, self._here.env, self._here.services)
        yield from self._checks(rejected, in_doubt, {})

    def _options(self, config: PipelineConfig) -> RunOptions:
        self._require_lasting_state()
        if config.forgets and "dagster/retry_number" in self._context.run.tags:
            problem = "an automatic retry of a run with full_refresh or new_load would send its records again"
            raise DecisionNeeded(problem, "Launch a run without that flag: it sends what is missing.")
        flags = config.model_dump(exclude={"preview"})
        return RunOptions(
            env=self._here.env, sample=config.preview, rejects_in_store=not self._here.shared_disk, **flags
        )

    def _require_lasting_state(self) -> None:
        from cartage_core.pipelines.commands.state import needs_state

        if not self._here.state_is_lost:
            return
        env = self._here.env
        remedy = f"Point state.{env} at an s3 connection, or set CARTAGE_SHARED_DISK=1 if all steps share a disk."
        if needs_state(*self._run):
            problem = f"{self._pipeline.name} needs its state, and a local folder does not outlive this step"
            raise CartageError(problem, remedy, location=self._here.project.settings.at("state", env))
        self._context.log.warning(f"Rejects are written to a disk that may not outlive this step. {remedy}")

    def _checks(self, rejected: int, in_doubt: int, metadata: dict[str, Any]) -> Iterator[dg.AssetCheckResult]:
        selected = {key.name for key in self._context.selected_asset_check_keys}
        if NO_REJECTS in selected:
            yield rejects_result(self._key, self._pipeline, self._here.env, rejected, metadata)
        doubt = doubt_result(self._key, self._pipeline, self._here.env, in_doubt)
        if NONE_IN_DOUBT in selected:
            yield doubt
        elif in_doubt and self._context.selected_asset_keys:
            raise dg.Failure(doubt.description, allow_retries=False)

    def _interrupted(self, result: RunResult) -> Iterator[Any]:
        """What was committed before a fatal error is on record, and so is what it left in doubt."""
        self._log(result)
        yield dg.AssetObservation(
            self._key, "A fatal error ended the run.", metadata=run_metadata(result, self._here.env)
        )
        if result.unresolved and any(key.name == NONE_IN_DOUBT for key in self._context.selected_asset_check_keys):
            yield doubt_result(self._key, self._pipeline, self._here.env, result.unresolved)

    def _rehearsed(self, result: RunResult, metadata: dict[str, Any]) -> Iterator[dg.AssetObservation]:
        """Nothing was written, so neither the asset nor its checks get a new result."""
        yield dg.AssetObservation(self._key, "A rehearsal: nothing was written.", metadata=metadata)
        if result.rejected and self._pipeline.on_rejects == "error":
            problem = f"{result.rejected} record(s) would be rejected."
            raise dg.Failure(problem, metadata=rejects_metadata(result), allow_retries=False)

    def _log(self, result: RunResult) -> None:
        for note in result.notes:
            self._context.log.info(note)
        for caution in result.cautions:
            self._context.log.warning(caution)
        self._context.log.info(f"{self._here.env}: {_counts(result)}")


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
