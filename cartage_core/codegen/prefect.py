"""Prefect flows."""

from __future__ import annotations

from typing import Any

from cartage_core.codegen.generate import TemplateOrchestrator
from cartage_core.config.project.discovery import ENV_VARIABLE
from cartage_core.config.project.names import identifier
from cartage_core.config.project.project import Project
from cartage_core.config.schedule.scheduled import Scheduled, label
from cartage_core.config.schedule.settings import PrefectSchedule


class PrefectOrchestrator(TemplateOrchestrator[PrefectSchedule]):
    """The generator of Prefect flow files."""

    model = PrefectSchedule
    base_template = override = "prefect.py.j2"

    def own_context(self, project: Project, scheduled: Scheduled, settings: PrefectSchedule) -> dict[str, Any]:
        return self.file_context(settings, settings.name or identifier(label(scheduled)))

    def file_context(self, settings: PrefectSchedule, name: str) -> dict[str, Any]:
        return {
            "target": settings.orchestrator,
            "name": name,
            "cartage_env_var": ENV_VARIABLE,
            "env": settings.env,
            "tags": list(settings.tags),
            "retries": settings.retries,
        }
