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
from cartage_dagster.project_view import ProjectView

MOST_JOBS = 50
"""Dagster resolves each job against all assets. Beyond this many, schedules share one job and loading stays linear."""


@dataclass(frozen=True)
class Automation:
    """A pipeline or data package, with the assets that one automated run of it materializes."""

    model: Scheduled
    settings: DagsterSchedule
    keys: list[dg.AssetKey]

    def name(self, view: ProjectView, kind: str) -> str:
        name = view.name(f"{self.settings.name or label(self.model)}_{kind}")
        return view.claim(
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


def jobs_and_schedules(
    view: ProjectView, automations: Sequence[Automation]
) -> tuple[list[Any], list[dg.ScheduleDefinition]]:
    automations = [
        automation for automation in automations if "dagster" in automation.model.schedule and automation.keys
    ]
    if len(automations) > MOST_JOBS:
        shared = _job(view.name("scheduled_job"), [key for automation in automations for key in automation.keys], {})
        return [shared], [
            _schedule(view, automation, shared, automation.keys)
            for automation in automations
            if automation.settings.schedule
        ]
    jobs = [_job(automation.name(view, "job"), automation.keys, automation.settings.tags) for automation in automations]
    pairs = zip(automations, jobs, strict=True)
    return jobs, [_schedule(view, automation, job, None) for automation, job in pairs if automation.settings.schedule]


def _job(name: str, keys: list[dg.AssetKey], tags: dict[str, str]) -> Any:
    return dg.define_asset_job(name, dg.AssetSelection.assets(*keys), run_tags=tags)


def _schedule(
    view: ProjectView, automation: Automation, job: Any, subset: list[dg.AssetKey] | None
) -> dg.ScheduleDefinition:
    env, action = automated_env(view, automation.settings), f"Runs {label(automation.model)}"
    tags = automation.run_tags(env)
    return dg.ScheduleDefinition(
        name=automation.name(view, "schedule"),
        description=describe(action, env) if isinstance(automation.model, Pipeline) else f"{action}.",
        job=job,
        cron_schedule=automation.settings.schedule,
        execution_timezone=automation.settings.timezone,
        execution_fn=lambda context: dg.RunRequest(asset_selection=subset, tags=tags),
        tags=tags,
        default_status=dg.DefaultScheduleStatus["RUNNING" if automation.settings.running else "STOPPED"],
    )
