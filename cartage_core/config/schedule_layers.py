"""A target's schedule settings, laid over the project's defaults and checked."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from cartage_core import registry
from cartage_core.config.blocks import Block, locate
from cartage_core.config.parsing import parse
from cartage_core.config.schedules import AirflowSchedule, DagsterSchedule, PrefectSchedule, Schedule
from cartage_core.errors import CartageError, Collector, suggest

S = TypeVar("S", bound=Schedule)
TARGETS: dict[str, type[Schedule]] = {
    model.target: model for model in (AirflowSchedule, DagsterSchedule, PrefectSchedule)
}


def schedule_settings(model: type[S], *layers: Mapping[str, Any]) -> S:
    """The settings of one target. Each layer holds blocks by target; later ones win, and mappings merge by key."""
    merged = Block()
    for layer in layers:
        block = layer.get(model.target)
        if not isinstance(block, dict | None):
            hint = f"For example: {model.target}: {{schedule: '0 3 * * *'}}"
            raise CartageError(f"'{model.target}' must be a mapping", hint, location=locate(layer, model.target))
        merged = _overlay(merged, block or {}, depth=1)
    return parse(model, merged, f"the {model.target} settings")


def _overlay(under: dict[str, Any], over: dict[str, Any], depth: int) -> Block:
    merged = Block(under | over)
    for block in (under, over):
        if isinstance(block, Block):
            merged.location = block.location or merged.location
            merged.lines.update(block.lines)
    for key in under.keys() & over.keys() if depth else ():
        if isinstance(under[key], dict) and isinstance(over[key], dict):
            merged[key] = _overlay(under[key], over[key], depth - 1)
    return merged


def check_schedules(
    blocks: Mapping[str, Any], defaults: Mapping[str, Any] | None = None, environments: Collection[str] = ()
) -> None:
    """Raise for every mistake in `blocks`, laid over `defaults`. A plugin's block is left to the plugin."""
    found = Collector()
    with found.attempt():
        check_targets(blocks)
    for target in (target for target in blocks if target in TARGETS):
        with found.attempt():
            check_environment(schedule_settings(TARGETS[target], defaults or {}, blocks), environments)
    found.raise_any()


def check_targets(*layers: Mapping[str, Any]) -> None:
    """A misspelt target would mean that nothing is scheduled, in silence."""
    found = Collector()
    for blocks in layers:
        for target in blocks:
            if target not in TARGETS and target not in (known := registry.installed("orchestrator")):
                problem = f"unknown orchestrator '{target}'"
                found.add(CartageError(problem, suggest(target, known), location=locate(blocks, target)))
    found.raise_any()


def check_environment(settings: Schedule, environments: Collection[str]) -> None:
    env = settings.explicit_env
    if environments and env is not None and env not in environments:
        raise CartageError(f"unknown environment '{env}'", suggest(env, environments), location=settings.at("env"))
