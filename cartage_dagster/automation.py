"""Jobs, schedules, freshness and retries, from `schedule.dagster`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from cartage_core.config.project.pipeline import Pipeline
from cartage_core.config.schedule.scheduled import Scheduled, label
from cartage_core.config.schedule.settings import DagsterSchedule
from cartage_dagster.deployment import ENV_TAG, automated_env
from cartage_dagster.scope import Scope

MOST_JOBS = 50
"""Dagster resolves each job against all assets. Beyond this many, schedules share one job and loading stays linear."""


@dataclass(frozen=True)
class Unit:
    """A pipeline or data package, with the assets that one automated run of it materializes."""

    model: Scheduled
    settings: DagsterSchedule
    keys: list[dg.AssetKey]

    def name(self, scope: Scope, kind: str) -> str:
        name = scope.name(f"{self.settings.name or label(self.model)}_{kind}")
        return scope.claim(
            "op or job" if kind == "job" else kind, name, self.settings.at("name") or self.model.at("name")
        )

    def run_tags(self, env: str | None) -> dict[str, str]:
        return self.settings.tags | ({ENV_TAG: env} if env else {})


def freshness_policy(settings: DagsterSchedule) -> dg.FreshnessPolicy | None:
    window = settings.freshness
    return dg.FreshnessPolicy.time_window(fail_window=window.fail, warn_window=window.warn) if window else None


def retry_policy(settings: DagsterSchedule) -> dg.RetryPolicy | None:
    return dg.RetryPolicy(settings.retries, settings.retry_delay.total_seconds()) if settings.retries else None


def describe(action: str, env: str | None) -> str:
    return f"{action} in environment '{env}'." if env else f"{action}. Its runs fail until CARTAGE_ENV is set."


def jobs_and_schedules(scope: Scope, units: Sequence[Unit]) -> tuple[list[Any], list[dg.ScheduleDefinition]]:
    units = [unit for unit in units if "dagster" in unit.model.schedule and unit.keys]
    if len(units) > MOST_JOBS:
        shared = _job(scope.name("scheduled_job"), [key for unit in units for key in unit.keys], {})
        return [shared], [_schedule(scope, unit, shared, unit.keys) for unit in units if unit.settings.schedule]
    jobs = [_job(unit.name(scope, "job"), unit.keys, unit.settings.tags) for unit in units]
    pairs = zip(units, jobs, strict=True)
    return jobs, [_schedule(scope, unit, job, None) for unit, job in pairs if unit.settings.schedule]


def _job(name: str, keys: list[dg.AssetKey], tags: dict[str, str]) -> Any:
    return dg.define_asset_job(name, dg.AssetSelection.assets(*keys), run_tags=tags)


def _schedule(scope: Scope, unit: Unit, job: Any, subset: list[dg.AssetKey] | None) -> dg.ScheduleDefinition:
    env, action = automated_env(scope, unit.settings), f"Runs {label(unit.model)}"
    tags = unit.run_tags(env)
    return dg.ScheduleDefinition(
        name=unit.name(scope, "schedule"),
        description=describe(action, env) if isinstance(unit.model, Pipeline) else f"{action}.",
        job=job,
        cron_schedule=unit.settings.schedule,
        execution_timezone=unit.settings.timezone,
        execution_fn=lambda context: dg.RunRequest(asset_selection=subset, tags=tags),
        tags=tags,
        default_status=dg.DefaultScheduleStatus["RUNNING" if unit.settings.running else "STOPPED"],
    )
