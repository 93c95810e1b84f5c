"""A sensor that runs an incremental pipeline when files arrive."""

import hashlib
import json
import time
from collections.abc import Callable

import dagster as dg

from cartage_core.config.project.pipeline import Pipeline
from cartage_dagster.automation import Automation, describe
from cartage_dagster.deployment import automated_env, run_env
from cartage_dagster.pipelines.specs import connections_of
from cartage_dagster.project_view import ProjectView
from cartage_dagster.resources import resource_keys, services_of

_CURSOR_VERSION = 1
_ACTIVE = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")]


def watches_files(view: ProjectView, pipeline: Pipeline) -> bool:
    return pipeline.source.incremental and view.project.source_type(pipeline) in ("filesystem", "s3")


def file_sensor(view: ProjectView, pipeline: Pipeline, automation: Automation) -> dg.SensorDefinition:
    connections, env = connections_of(view, pipeline, pipeline.routes), automated_env(view, automation.settings)

    def evaluate(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        from cartage_core.pipelines.commands.state import pending_files

        services, chosen = services_of(view, context.resources, connections), run_env(view, env)

        def pending() -> set[str]:
            found = (pending_files(view.project, pipeline, route, chosen, services) for route in pipeline.routes)
            return {_digest(file, fingerprint) for files in found for file, fingerprint in files}

        return _decide(context, automation, pending, chosen)

    return dg.SensorDefinition(
        name=automation.name(view, "sensor"),
        description=describe(f"Runs {pipeline.name} on new and changed files", env),
        evaluation_fn=evaluate,
        asset_selection=dg.AssetSelection.assets(*automation.keys),
        required_resource_keys=resource_keys(view, connections),
        minimum_interval_seconds=int(automation.settings.sensor.every.total_seconds()),
        default_status=dg.DefaultSensorStatus["RUNNING" if automation.settings.sensor.running else "STOPPED"],
        tags=automation.run_tags(env),
    )


def _decide(
    context: dg.SensorEvaluationContext, automation: Automation, pending: Callable[[], set[str]], env: str
) -> dg.SensorResult:
    """A file with rejects stays pending, so the cursor remembers what a run was already requested for."""
    if run := _active_run(context.instance, automation):
        return dg.SensorResult(skip_reason=f"Waiting for run {run.run_id[:8]}, which loads the same assets.")
    files, requested = pending(), set(json.loads(context.cursor or "{}").get("requested", ()))
    cursor = json.dumps({"version": _CURSOR_VERSION, "requested": sorted(files)})
    if files <= requested:
        reason = "The files that are not fully loaded have not changed since their run." if files else "No new files."
        return dg.SensorResult(skip_reason=reason, cursor=cursor)
    time.sleep(automation.settings.sensor.settle.total_seconds())
    if pending() != files:
        return dg.SensorResult(skip_reason="Files are still being written.")
    return dg.SensorResult([dg.RunRequest(tags=automation.run_tags(env))], cursor=cursor)


def _active_run(instance: dg.DagsterInstance, automation: Automation) -> dg.DagsterRun | None:
    """A second run would only fail on the lock, and its files would then count as requested."""
    for record in instance.get_run_records(dg.RunsFilter(statuses=_ACTIVE)):
        run = record.dagster_run
        planned = instance.get_records_for_run(run.run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED)
        if any(event.asset_key in automation.keys for event in planned.records):
            return run
    return None


def _digest(file: str, fingerprint: str) -> str:
    return hashlib.sha256(json.dumps([file, fingerprint]).encode()).hexdigest()[:16]
