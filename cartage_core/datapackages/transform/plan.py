"""Decide what becomes of each resource, and find every mistake in the descriptor before any file is touched."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cartage_core.config.package.descriptor import Package, Resource
from cartage_core.datapackages.foreign_keys import referenced_names, referenced_resources
from cartage_core.datapackages.transform.command_result import CommandResult
from cartage_core.datapackages.transform.outputs import TakenPaths, clear_inputs, output_of
from cartage_core.datapackages.transform.rewrite import Rewrite
from cartage_core.errors import CartageError, Collector
from cartage_core.tables.resources import is_table
from cartage_core.validation.checker import TableChecker


@dataclass(frozen=True)
class ResourcePlan:
    """With neither `rewrite` nor `commands`, the input is published as it is."""

    resource: Resource
    rewrite: Rewrite | None
    commands: CommandResult | None


def plan_resources(package: Package, resources: Sequence[Resource], environ: Mapping[str, str]) -> list[ResourcePlan]:
    claims, mistakes, plans = TakenPaths(package), Collector(), []
    with mistakes.attempt():
        hint = "Transform the YAML descriptor, or give this one the extension .yaml."
        claims.claim(f"{package.path.stem}.json", "the written descriptor", hint, package.at())
    for resource in package.resources:
        with mistakes.attempt():
            _check_schema(package, resource)
        with mistakes.attempt():
            plan = _plan(package, resource, claims, environ if resource in resources else None)
            plans += [plan] if resource in resources else []
    mistakes.raise_any()
    return plans


def _check_schema(package: Package, resource: Resource) -> None:
    if schema := resource.table_schema:
        TableChecker(schema)
        for key, other in zip(schema.foreign_keys, referenced_resources(package, resource), strict=True):
            if other.table_schema:
                referenced_names(key, other.table_schema)


def _plan(package: Package, resource: Resource, claims: TakenPaths, environ: Mapping[str, str] | None) -> ResourcePlan:
    """Without `environ` the resource only claims its output, as this run leaves it alone."""
    settings = resource.transform
    commands = CommandResult(resource, settings, package) if settings and settings.cli else None
    if settings is None or (settings.cli and not settings.cli.pre_process) or not is_table(resource):
        if resource.anonymizes:
            cause = "dpetl_transform: false" if settings is None else "pre_process: false"
            problem = f"resource '{resource.name}' has anonymized fields, and '{cause}' would leave them in clear"
            raise CartageError(
                problem, f"Remove '{cause}'.", location=resource.at("dpetl_transform", "cli", "pre_process")
            )
        if commands is None:
            _refuse_clear_input(package, resource)
        return ResourcePlan(resource, None, commands)
    output = output_of(resource, settings)
    hint = "Set another 'path' or 'format' under 'dpetl_transform', or move the input."
    claims.claim(output.path, f"the output of '{resource.name}'", hint, resource.at("dpetl_transform"))
    return ResourcePlan(resource, None if environ is None else Rewrite(resource, output, environ), commands)


def _refuse_clear_input(package: Package, resource: Resource) -> None:
    clear = clear_inputs(package)
    for part in resource.parts:
        if other := clear.get((package.folder / part).resolve()):
            problem = f"resource '{resource.name}' would publish {part} as it is, and '{other}' anonymizes that file"
            raise CartageError(problem, "Transform this resource too, or remove it.", location=resource.at("path"))
