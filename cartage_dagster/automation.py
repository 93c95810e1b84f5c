"""What starts runs by itself, from `schedule.dagster`: jobs, schedules, and sensors for files and for dependencies."""

import hashlib
import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from cartage_core.config.project.partitions import Partitions
from cartage_core.config.project.pipeline import Pipeline
from cartage_core.config.schedule.scheduled import Scheduled, label
from cartage_core.config.schedule.settings import DagsterSchedule
from cartage_dagster.deployment import ENV_TAG, automated_env, run_env
from cartage_dagster.project_view import ProjectView
from cartage_dagster.resources import resource_keys, services_of

_CURSOR_VERSION = 1
_ACTIVE = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")]

MOST_JOBS = 50
"""Dagster resolves each job against all assets. Beyond this many, schedules share one job and loading stays linear."""


@dataclass(frozen=True)
class Automation:
    """A pipeline or data package, with the assets that one automated run of it materializes."""

    view: ProjectView
    model: Scheduled
    keys: list[dg.AssetKey]

    @property
    def settings(self) -> DagsterSchedule:
        return self.view.settings(self.model)

    @property
    def pipelines(self) -> Sequence[Pipeline]:
        """One for each of the file's tables, and none for a package."""
        return self.model.expanded if isinstance(self.model, Pipeline) else ()

    @property
    def partitions(self) -> Partitions | None:
        return next((pipeline.partitions for pipeline in self.pipelines if pipeline.partitions), None)

    def name(self, kind: str) -> str:
        table = self.model.table if isinstance(self.model, Pipeline) else None
        name = self.view.name("_".join(filter(None, [self.settings.name or label(self.model), table, kind])))
        location = self.settings.at("name") or self.model.at("name")
        return self.view.claim("op or job" if kind == "job" else kind, name, location)

    def run_tags(self, env: str | None) -> dict[str, str]:
        return self.settings.tags | ({ENV_TAG: env} if env else {})


def freshness_policy(settings: DagsterSchedule) -> dg.FreshnessPolicy | None:
    window = settings.freshness
    return dg.FreshnessPolicy.time_window(fail_window=window.fail, warn_window=window.warn) if window else None


def retry_policy(settings: DagsterSchedule) -> dg.RetryPolicy | None:
    return dg.RetryPolicy(settings.retries, settings.retry_delay.total_seconds()) if settings.retries else None


def _describe(action: str, env: str | None) -> str:
    return f"{action} in environment '{env}'." if env else f"{action}. Its runs fail until CARTAGE_ENV is set."


def jobs_and_schedules(view: ProjectView, automations: Sequence[Automation]) -> tuple[list[Any], list[Any]]:
    wanted = [one for one in automations if "dagster" in one.model.schedule and one.keys]
    sharing = [one for one in wanted if not one.partitions] if len(wanted) > MOST_JOBS else []
    alone = [one for one in wanted if one.partitions or not sharing]  # a job has one kind of partitions
    jobs = [_job(one.name("job"), one.keys, one.settings.tags) for one in alone]
    schedules = [_schedule(one, job, None) for one, job in zip(alone, jobs, strict=True) if one.settings.schedule]
    if sharing:
        jobs.append(shared := _job(view.name("scheduled_job"), [key for one in sharing for key in one.keys], {}))
        schedules += [_schedule(one, shared, one.keys) for one in sharing if one.settings.schedule]
    return jobs, schedules


def _job(name: str, keys: list[dg.AssetKey], tags: dict[str, str]) -> Any:
    return dg.define_asset_job(name, dg.AssetSelection.assets(*keys), run_tags=tags)


def _schedule(automation: Automation, job: Any, subset: list[dg.AssetKey] | None) -> dg.ScheduleDefinition:
    env, action = automated_env(automation.view, automation.settings), f"Runs {label(automation.model)}"
    tags, partitions = automation.run_tags(env), automation.partitions

    def requests(context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        if partitions is None:
            yield dg.RunRequest(asset_selection=subset, tags=tags)
        elif due := partitions.due(context.scheduled_execution_time):
            yield from (dg.RunRequest(run_key=one.key, partition_key=one.key, tags=tags) for one in due)
        else:
            yield dg.SkipReason("No partition has ended yet.")

    return dg.ScheduleDefinition(
        name=automation.name("schedule"),
        description=_describe(action, env) if isinstance(automation.model, Pipeline) else f"{action}.",
        job=job,
        cron_schedule=automation.settings.schedule,
        execution_timezone=automation.settings.timezone,
        execution_fn=requests,
        tags=tags,
        default_status=dg.DefaultScheduleStatus["RUNNING" if automation.settings.running else "STOPPED"],
    )


def when_dependencies_ran(outside: Iterable[dg.AssetKey]) -> dg.AutomationCondition[Any]:
    """Dagster's `eager`, with two changes.

    A source that is `outside` Dagster is never materialized, so it is not waited for. And a run with rejects does
    materialize its asset, so the blocking checks have to hold back what depends on it, as they do within one run.
    """
    condition = dg.AutomationCondition
    missing = condition.any_deps_missing().ignore(dg.AssetSelection.assets(*outside))
    eager = condition.eager().replace("any_deps_missing", missing)
    return (eager & condition.all_deps_blocking_checks_passed()).with_label("eager, unless held back")


def eager_sensors(view: ProjectView, automations: Sequence[Automation]) -> Iterator[dg.SensorDefinition]:
    """Dagster's default sensor would not tag its runs with the environment."""
    for one in automations:
        if isinstance(one.model, Pipeline) and one.settings.automation:
            env = automated_env(view, one.settings)
            yield dg.AutomationConditionSensorDefinition(
                one.name("automation"),
                target=dg.AssetSelection.assets(*one.keys),
                description=_describe(f"Runs {one.model.name} after what it depends on", env),
                run_tags=one.run_tags(env),
                default_status=dg.DefaultSensorStatus["RUNNING" if one.settings.running else "STOPPED"],
            )


def file_sensors(view: ProjectView, automations: Sequence[Automation]) -> Iterator[dg.SensorDefinition]:
    for automation in automations:
        keys = iter(automation.keys)  # one key for each route, in their order
        for pipeline in automation.pipelines:
            own = [next(keys) for _ in pipeline.routes]
            if _watches_files(view, pipeline):
                yield _file_sensor(view, pipeline, Automation(view, pipeline, own))


def _watches_files(view: ProjectView, pipeline: Pipeline) -> bool:
    """The files of a source with no connection, such as a data package's, do not arrive: assets make them."""
    return pipeline.source.incremental and pipeline.source.connection is not None and view.reads(pipeline).lists_files


def _file_sensor(view: ProjectView, pipeline: Pipeline, automation: Automation) -> dg.SensorDefinition:
    connections = view.project.connections_used(pipeline, pipeline.routes)
    env = automated_env(view, automation.settings)

    def evaluate(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        from cartage_core.pipelines.queries import pending_files

        services, chosen = services_of(view, context.resources, connections), run_env(view, env)

        def pending() -> set[str]:
            found = (pending_files(view.project, pipeline, route, chosen, services) for route in pipeline.routes)
            return {_digest(file, fingerprint) for files in found for file, fingerprint in files}

        return _decide(context, automation, pending, chosen)

    return dg.SensorDefinition(
        name=automation.name("sensor"),
        description=_describe(f"Runs {pipeline.label} on new and changed files", env),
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
