"""What an orchestrator runs: pipelines and data packages."""

from __future__ import annotations

from cartage_core.config.descriptors import Package, Phase
from cartage_core.config.pipeline import Pipeline

Scheduled = Pipeline | Package


def label(scheduled: Scheduled) -> str:
    return scheduled.label if isinstance(scheduled, Package) else scheduled.name


def active_phases(package: Package) -> list[Phase]:
    """The phases that the descriptor asks for. Nothing is published unless `dpetl_load` says so."""
    declared: dict[Phase, bool] = {
        "extract": any(resource.extract for resource in package.resources),
        "transform": any(resource.transform for resource in package.resources),
        "load": package.load is not None,
    }
    return [phase for phase, wanted in declared.items() if wanted and package.enabled(phase)]
