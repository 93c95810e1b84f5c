"""What an orchestrator runs: pipelines and data packages, their names, and their settings over the project's."""

from __future__ import annotations

import keyword
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from cartage_core import registry
from cartage_core.config.package.descriptor import Package, Phase
from cartage_core.config.project.names import identifier
from cartage_core.config.project.pipeline import Pipeline
from cartage_core.config.project.project import ProjectSettings
from cartage_core.config.schedule.settings import AirflowSchedule, DagsterSchedule, PrefectSchedule, Schedule
from cartage_core.config.yaml.blocks import Block, locate, overlay
from cartage_core.config.yaml.model import parse
from cartage_core.errors import CartageError, Collector, suggest

Scheduled = Pipeline | Package


def label(scheduled: Scheduled) -> str:
    return scheduled.label if isinstance(scheduled, Package) else scheduled.name


def active_phases(package: Package) -> list[Phase]:
    """The phases that the descriptor asks for. Nothing is published unless `dpetl_load` says so."""
    declared: dict[Phase, bool] = {
        "extract": any(resource.extract and resource.extract.fetches for resource in package.resources),
        "transform": any(resource.transform for resource in package.resources),
        "load": package.load is not None,
    }
    return [phase for phase, wanted in declared.items() if wanted and package.enabled(phase)]


_RESERVED_BY_DAGSTER = {
    "arg_dict", "bool", "conf", "config", "context", "dict", "float", "input",
    "input_arg_dict", "int", "meta", "output", "output_arg_dict", "str", "type",
}  # fmt: skip


def dagster_name(text: str) -> str:
    """For an op, job, group, input or output."""
    name = identifier(text)
    return f"{name}_" if name in _RESERVED_BY_DAGSTER or keyword.iskeyword(name) else name


S = TypeVar("S", bound=Schedule)
ORCHESTRATORS: dict[str, type[Schedule]] = {
    model.orchestrator: model for model in (AirflowSchedule, DagsterSchedule, PrefectSchedule)
}


def checked_settings(model: type[S], project: ProjectSettings, scheduled: Scheduled) -> S:
    """One orchestrator's settings for a pipeline or package, over the project's. Packages have no environments."""
    check_orchestrators(project.orchestrators, scheduled.schedule)
    settings = schedule_settings(model, project.orchestrators, scheduled.schedule)
    _check_environment(settings, project.environments if isinstance(scheduled, Pipeline) else ())
    return settings


def schedule_settings(model: type[S], *layers: Mapping[str, Any]) -> S:
    """The settings of one orchestrator. Each layer has a block for each; later ones win, and mappings merge by key."""
    merged = Block()
    for layer in layers:
        block = layer.get(model.orchestrator)
        if not isinstance(block, dict | None):
            hint = f"For example: {model.orchestrator}: {{schedule: '0 3 * * *'}}"
            raise CartageError(
                f"'{model.orchestrator}' must be a mapping",
                hint,
                location=locate(layer, model.orchestrator),
                code="invalid_option",
            )
        merged = overlay(merged, block or {}, depth=1)
    return parse(model, merged, f"the {model.orchestrator} settings")


def check_schedules(
    blocks: Mapping[str, Any], defaults: Mapping[str, Any] | None = None, environments: Collection[str] = ()
) -> None:
    """Raise for every mistake in `blocks`, laid over `defaults`. A plugin's block is left to the plugin."""
    found = Collector()
    with found.attempt():
        check_orchestrators(blocks)
    for orchestrator in (orchestrator for orchestrator in blocks if orchestrator in ORCHESTRATORS):
        with found.attempt():
            _check_environment(schedule_settings(ORCHESTRATORS[orchestrator], defaults or {}, blocks), environments)
    found.raise_any()


def check_orchestrators(*layers: Mapping[str, Any]) -> None:
    """A misspelt orchestrator would mean that nothing is scheduled, in silence."""
    found = Collector()
    for blocks in layers:
        for orchestrator in blocks:
            if orchestrator not in ORCHESTRATORS and orchestrator not in (known := registry.installed("orchestrator")):
                problem = f"unknown orchestrator '{orchestrator}'"
                found.add(
                    CartageError(
                        problem,
                        suggest(orchestrator, known),
                        location=locate(blocks, orchestrator),
                        code="unknown_name",
                    )
                )
    found.raise_any()


def _check_environment(settings: Schedule, environments: Collection[str]) -> None:
    env = settings.explicit_env
    if environments and env is not None and env not in environments:
        problem = f"unknown environment '{env}'"
        raise CartageError(problem, suggest(env, environments), location=settings.at("env"), code="unknown_name")
