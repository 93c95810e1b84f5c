"""Decide what becomes of each resource, and find every mistake in the descriptor before any file is touched."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cartage_core.config.package.descriptor import Package, Resource
from cartage_core.config.package.globs import would_match
from cartage_core.datapackages.commands import check_commands
from cartage_core.datapackages.transform.command_result import CommandResult, clear_inputs
from cartage_core.datapackages.transform.rewrite import Rewrite, output_of
from cartage_core.datapackages.validate import referenced_names, referenced_resources
from cartage_core.errors import CartageError, Collector, Location
from cartage_core.tables.resources import is_table
from cartage_core.validation.checker import TableChecker


@dataclass(frozen=True)
class ResourcePlan:
    """What will become of one resource. With neither `rewrite` nor `commands`, the input is published as it is."""

    resource: Resource
    rewrite: Rewrite | None
    commands: CommandResult | None


def plan_resources(package: Package, resources: Sequence[Resource], environ: Mapping[str, str]) -> list[ResourcePlan]:
    """The package's globs are expanded."""
    claims, mistakes, plans = TakenPaths(package), Collector(), []
    with mistakes.attempt():
        hint = "Transform the descriptor that it was written from."
        claims.claim(package.written_path.name, "the written descriptor", hint, package.at())
    for resource in package.resources:
        with mistakes.attempt():
            _check_schema(package, resource)
        with mistakes.attempt():
            plan = _plan(package, resource, claims, environ if resource in resources else None)
            if resource in resources:
                plans.append(plan)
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
    if settings and settings.cli and environ is not None:
        check_commands(settings.cli)
    commands = CommandResult(resource, settings, package) if settings and settings.cli else None
    if settings is None or (settings.cli and not settings.cli.pre_process) or not is_table(resource):
        if resource.withholds:
            cause = "dpetl_transform: false" if settings is None else "pre_process: false"
            problem = (
                f"resource '{resource.name}' has anonymized or dropped fields, and '{cause}' would leave them in clear"
            )
            place = resource.at("dpetl_transform", "cli", "pre_process")
            raise CartageError(problem, f"Remove '{cause}'.", location=place)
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


class TakenPaths:
    """The paths that no output may take: those of inputs, and of other outputs.

    Letter case does not count, as it does not on macOS and Windows.
    """

    def __init__(self, package: Package) -> None:
        self._folder = package.folder
        self._owners = {self._key(name): role for name, role in input_files(package).items()}
        self._globs = [(pattern, resource.name) for resource in package.resources for pattern in resource.matched]

    def claim(self, path: str, owner: str, hint: str, location: Location | None) -> None:
        if self._key(path) in self._owners:
            problem = f"{owner} would overwrite {path}, which is {self._owners[self._key(path)]}"
            raise CartageError(problem, hint, location=location, code="output_clash")
        for pattern, name in self._globs:
            if would_match(pattern, path):
                problem = f"{owner} would be written to {path}, and the next run would read it as a part of '{name}'"
                raise CartageError(problem, hint, location=location, code="output_clash")
        if (self._folder / path).is_dir():
            problem = f"{owner} would be written to {path}, which is a folder"
            raise CartageError(problem, hint, location=location, code="output_clash")
        self._owners[self._key(path)] = owner

    def _key(self, path: str) -> str:
        return str((self._folder / path).resolve()).casefold()


def input_files(package: Package) -> dict[str, str]:
    """Every file that the package is read from, relative to it, and what that file is."""
    files = {package.path.name: "the descriptor itself"}
    for resource in package.resources:
        files |= dict.fromkeys(resource.parts, f"an input of resource '{resource.name}'")
        included = _included_files(package, resource) - {package.path.name}
        files |= dict.fromkeys(included, f"a schema or dialect of '{resource.name}'")
    return files


def _included_files(package: Package, resource: Resource) -> set[str]:
    """The files that its schema, fields and dialect came from, relative to the package."""
    fields = resource.table_schema.fields if resource.table_schema else ()
    places = [resource.dialect.at(), *(field.at(key) for field in fields for key in field.block)]
    home = posixpath.dirname(place.file) if (place := package.at()) else ""
    return {posixpath.relpath(place.file, home or ".") for place in places if place}
