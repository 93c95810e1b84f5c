"""Dagster jobs that call the command. Assets, which call the library, are in `cartage_dagster`."""

from __future__ import annotations

from typing import Any

from cartage_core.codegen.generate import TemplateOrchestrator
from cartage_core.config.project.discovery import ENV_VARIABLE
from cartage_core.config.project.project import Project
from cartage_core.config.schedule.scheduled import Scheduled, dagster_name, label
from cartage_core.config.schedule.settings import DagsterSchedule


class DagsterOrchestrator(TemplateOrchestrator[DagsterSchedule]):
    """The generator of Dagster job files."""

    model = DagsterSchedule
    base_template = override = "dagster.py.j2"

    def own_context(self, project: Project, scheduled: Scheduled, settings: DagsterSchedule) -> dict[str, Any]:
        return self.file_context(settings, dagster_name(settings.name or label(scheduled)))

    def file_context(self, settings: DagsterSchedule, name: str) -> dict[str, Any]:
        return {
            "target": settings.orchestrator,
            "name": name,
            "cartage_env_var": ENV_VARIABLE,
            "retry_delay": int(settings.retry_delay.total_seconds()),
            **settings.model_dump(include={"env", "tags", "timezone", "retries"}),
        }
